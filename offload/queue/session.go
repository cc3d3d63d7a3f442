package queue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ErrRunOver means that the run's dispatcher has gone.
var ErrRunOver = errors.New("the run is over")

const (
	replyTimeout = 30 * time.Second
	retryDelay   = 50 * time.Millisecond
)

// AwaitJob waits until some run wants workers.
func AwaitJob(ctx context.Context, conn *nats.Conn) (Job, error) {
	for {
		// Anyone who merely listens to the subject keeps the server from saying that no run is there.
		ask, cancel := context.WithTimeout(ctx, time.Second)
		reply, err := request(ask, conn, joinSubject, nil)
		cancel()
		if err == nil {
			var job Job
			return job, json.Unmarshal(reply, &job)
		}
		if conn.IsClosed() {
			return Job{}, errors.Join(err, conn.LastError())
		}
		select {
		case <-ctx.Done():
			return Job{}, ctx.Err()
		case <-time.After(200 * time.Millisecond):
		}
	}
}

func request(ctx context.Context, conn *nats.Conn, subject string, data []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	reply, err := conn.RequestWithContext(ctx, subject, data)
	if errors.Is(err, nats.ErrNoResponders) {
		return nil, ErrRunOver
	} else if err != nil {
		return nil, err
	}
	return reply.Data, nil
}

// Session is one worker's side of a run. It is safe for concurrent use.
type Session struct {
	conn     *nats.Conn
	job      Job
	consumer jetstream.Consumer
}

// Join opens a session on a run.
func Join(ctx context.Context, conn *nats.Conn, job Job) (*Session, error) {
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(replyTimeout))
	if err != nil {
		return nil, err
	}
	consumer, err := js.Consumer(ctx, streamName, job.Run)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		return nil, ErrRunOver
	} else if err != nil {
		return nil, fmt.Errorf("join run %s: %w", job.Run, err)
	}
	return &Session{conn: conn, job: job, consumer: consumer}, nil
}

// KeepAlive tells the dispatcher that this worker is ready, until the run is over.
func (s *Session) KeepAlive(ctx context.Context) error {
	for {
		if _, err := request(ctx, s.conn, runSubject(s.job.Run, "alive"), nil); err != nil {
			return ErrRunOver
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Second):
		}
	}
}

// Inject asks whether to suffer the named fault now.
func (s *Session) Inject(ctx context.Context, fault string, batch int) bool {
	if !s.job.Faults {
		return false
	}
	reply, err := request(ctx, s.conn, runSubject(s.job.Run, "inject"), fmt.Appendf(nil, "%s %d", fault, batch))
	return err == nil && string(reply) == "true"
}

// Report tells the dispatcher of a delivery, and returns once it has acted on it.
func (s *Session) Report(ctx context.Context, report Report) error {
	_, err := request(ctx, s.conn, runSubject(s.job.Run, "report"), encode(report))
	return err
}

// Delivery is a task in a worker's hands. It stays there, however long the
// batch takes, until Finish is called or Next's context ends.
type Delivery struct {
	Task
	// Again means that the task has been handed out before.
	Again bool

	deliveries uint64
	session    *Session
	message    jetstream.Msg
	release    context.CancelFunc
}

// Next waits for a task. It takes one at a time, so that no worker hoards them.
func (s *Session) Next(ctx context.Context) (*Delivery, error) {
	for ctx.Err() == nil {
		// A pull is short because a restarted server forgets it.
		pull, cancel := context.WithTimeout(ctx, 5*time.Second)
		message, err := s.consumer.Next(jetstream.FetchContext(pull))
		cancel()
		switch {
		case errors.Is(err, jetstream.ErrConsumerDeleted):
			return nil, ErrRunOver
		case err != nil:
			// KeepAlive decides when to give up.
			time.Sleep(retryDelay)
		default:
			return s.hold(ctx, message)
		}
	}
	return nil, ctx.Err()
}

func (s *Session) hold(ctx context.Context, message jetstream.Msg) (*Delivery, error) {
	d := &Delivery{session: s, message: message}
	metadata, err := message.Metadata()
	if err := errors.Join(err, json.Unmarshal(message.Data(), &d.Task)); err != nil {
		return nil, fmt.Errorf("read a task of run %s: %w", s.job.Run, err)
	}
	d.Again, d.deliveries = metadata.NumDelivered > 1, metadata.NumDelivered
	ctx, d.release = context.WithCancel(ctx)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(s.job.AckWait / 4):
				_ = message.InProgress() // at worst the task comes again
			}
		}
	}()
	return d, nil
}

// Finish reports, then ends the task or hands it back.
func (d *Delivery) Finish(ctx context.Context, report Report) error {
	defer d.release()
	report.Batch = d.Batch
	if err := d.session.Report(ctx, report); err != nil {
		return err
	}
	if report.Status == Applied || report.Status == Repeated {
		return d.message.Ack()
	}
	return d.message.NakWithDelay(retryDelay << min(d.deliveries-1, 6))
}

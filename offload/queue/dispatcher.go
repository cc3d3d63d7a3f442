package queue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Listener hears from a run's workers. Its methods are called one at a time,
// and the worker waits for each to return.
type Listener interface {
	// Alive is called when a worker is ready, and about once a second after.
	Alive()
	Report(Report)
	// Inject says whether a worker that has come to the named fault should suffer it.
	Inject(fault string, batch int) bool
}

// Dispatcher is the sending side of one run.
type Dispatcher struct {
	run    string
	conn   *nats.Conn
	js     jetstream.JetStream
	stream jetstream.Stream
}

// Dispatch opens a run. No more than inFlight of its tasks are out at once,
// however many workers there are. If public, any waiting worker may join.
func Dispatch(ctx context.Context, e Endpoint, job Job, inFlight int, public bool, listener Listener) (*Dispatcher, error) {
	conn, err := e.Connect()
	if err != nil {
		return nil, err
	}
	// A reply that is too large would be dropped, and the run would wait for workers in vain.
	if size, limit := int64(len(encode(job))), conn.MaxPayload(); public && size > limit {
		conn.Close()
		return nil, fmt.Errorf("queue %s takes messages of %d bytes, and the scenario needs %d to reach the workers; raise the server's max_payload", e.URL, limit, size)
	}
	d := &Dispatcher{run: job.Run, conn: conn}
	if err := d.open(ctx, job, inFlight, public, listener); err != nil {
		conn.Close()
		return nil, fmt.Errorf("queue %s: %w (it needs JetStream, and access to the subjects contend.>)", e.URL, err)
	}
	return d, nil
}

func (d *Dispatcher) open(ctx context.Context, job Job, inFlight int, public bool, listener Listener) (err error) {
	if d.js, err = jetstream.New(d.conn, jetstream.WithDefaultTimeout(time.Minute)); err != nil {
		return err
	}
	if d.stream, err = d.js.CreateOrUpdateStream(ctx, jetstream.StreamConfig{
		Name: streamName, Subjects: []string{taskSubject("*")},
		Retention: jetstream.WorkQueuePolicy, MaxAge: 7 * 24 * time.Hour,
	}); err != nil {
		return err
	}
	if _, err = d.stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		Durable: job.Run, FilterSubject: taskSubject(job.Run), AckPolicy: jetstream.AckExplicitPolicy,
		AckWait: job.AckWait, MaxAckPending: inFlight, InactiveThreshold: 24 * time.Hour,
	}); err != nil {
		return err
	}
	if _, err = d.conn.Subscribe(runSubject(job.Run, "*"), func(m *nats.Msg) { d.hear(m, listener) }); err != nil {
		return err
	}
	if public {
		if _, err = d.conn.Subscribe(joinSubject, func(m *nats.Msg) { _ = m.Respond(encode(job)) }); err != nil {
			return err
		}
	}
	return d.conn.Flush()
}

func (d *Dispatcher) hear(m *nats.Msg, listener Listener) {
	var reply []byte
	switch m.Subject {
	case runSubject(d.run, "alive"):
		listener.Alive()
	case runSubject(d.run, "inject"):
		var fault string
		var batch int
		_, err := fmt.Sscan(string(m.Data), &fault, &batch)
		reply = strconv.AppendBool(nil, err == nil && listener.Inject(fault, batch))
	case runSubject(d.run, "report"):
		var report Report
		if json.Unmarshal(m.Data, &report) != nil {
			return
		}
		listener.Report(report)
	}
	// A worker that gets no reply keeps the task unacknowledged, and so it comes again.
	_ = m.Respond(reply)
}

// Publish returns when the queue has stored the task.
func (d *Dispatcher) Publish(ctx context.Context, task Task) error {
	if _, err := d.js.Publish(ctx, taskSubject(d.run), encode(task)); err != nil {
		return fmt.Errorf("queue batch %d: %w", task.Batch, err)
	}
	return nil
}

// Close ends the run and drops its remaining tasks. Its workers leave. A second
// call does nothing.
func (d *Dispatcher) Close() error {
	if d.conn.IsClosed() {
		return nil
	}
	defer d.conn.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	return errors.Join(
		d.stream.DeleteConsumer(ctx, d.run),
		d.stream.Purge(ctx, jetstream.WithPurgeSubject(taskSubject(d.run))))
}

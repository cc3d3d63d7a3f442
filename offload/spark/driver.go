package spark

import (
	"cmp"
	"context"
	_ "embed" // for the driver program
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/contend-lab/contend/offload/internal/child"
	"github.com/contend-lab/contend/scenarios"
)

//go:embed driver.py
var program []byte

// settings is the driver's first request.
type settings struct {
	// Master is empty when the driver is to start a cluster.
	Master  string
	Workers int
	Scratch string
}

// request is one statement. With Into, its rows are written to that folder.
type request struct {
	SQL  string
	Args []scenarios.Value
	Into string
}

// driver is a running driver.py.
type driver struct {
	requests io.Writer
	replies  io.Reader
	// stop ends it and all that it started. It may be called more than once.
	stop  func()
	pid   int
	began time.Time

	log     string
	mu      sync.Mutex
	decoder *json.Decoder
}

func startDriver(ctx context.Context, spec scenarios.SparkSpec, scratch, shared string) (*driver, error) {
	home, err := filepath.Abs(filepath.Join(scratch, "spark"))
	if err != nil {
		return nil, err
	}
	script := filepath.Join(home, "driver.py")
	if err := errors.Join(os.MkdirAll(home, 0o700), os.WriteFile(script, program, 0o600)); err != nil {
		return nil, err
	}
	d := &driver{log: filepath.Join(home, "spark.log")}
	first := settings{Workers: spec.Workers, Scratch: home}
	if spec.Cluster == scenarios.SparkInDocker {
		err = d.startInContainer(ctx, spec.Image, script, shared)
	} else {
		err = d.startHere(ctx, script)
	}
	if err != nil {
		return nil, fmt.Errorf("start Spark: %w", err)
	}
	if spec.Cluster != scenarios.SparkInDocker && spec.Cluster != scenarios.SparkHere {
		first.Master, d.pid = spec.Cluster, 0
	}
	d.began, d.decoder = time.Now(), json.NewDecoder(d.replies)
	if err := exchange(ctx, d, first); err != nil {
		d.stop()
		return nil, fmt.Errorf("start Spark: %w\n%s", err, child.Tail(d.log))
	}
	return d, nil
}

// call runs the statements with no others between them. Cancelling stops Spark.
func (d *driver) call(ctx context.Context, requests ...request) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, r := range requests {
		if err := exchange(ctx, d, r); err != nil {
			return err
		}
	}
	return nil
}

func exchange[T settings | request](ctx context.Context, d *driver, message T) error {
	defer context.AfterFunc(ctx, d.stop)()
	var reply struct{ Error string }
	if err := errors.Join(json.NewEncoder(d.requests).Encode(message), d.decoder.Decode(&reply)); err != nil {
		return cmp.Or(ctx.Err(), fmt.Errorf("the Spark driver ended:\n%s", child.Tail(d.log)))
	}
	if reply.Error != "" {
		return errors.New(reply.Error)
	}
	return nil
}

// encodeArgs tags the values whose type JSON would lose.
func encodeArgs(args []scenarios.Value) []scenarios.Value {
	encoded := make([]scenarios.Value, len(args))
	for i, arg := range args {
		switch v := arg.(type) {
		case []byte:
			arg = map[string]string{"hex": hex.EncodeToString(v)}
		case float64:
			arg = map[string]float64{"float": v}
		}
		encoded[i] = arg
	}
	return encoded
}

package spark

import (
	"context"
	"errors"
)

func (d *driver) startInContainer(ctx context.Context, image, script, shared string) error {
	return errors.New("this build cannot start Spark in a container; set offload.spark.cluster to local")
}

package spark

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/contend-lab/contend/containers/conda"
	"github.com/contend-lab/contend/containers/proc"
	"github.com/contend-lab/contend/offload/internal/child"
)

// Version is the release that is installed when SPARK_HOME names none.
const Version = "4.1.2"

// Installation is the programs that a local Spark needs.
type Installation struct{ Home, Java, Python string }

// Install finds Spark, Java and Python, and takes what is missing from conda-forge.
func Install(ctx context.Context) (i Installation, err error) {
	if i.Java = filepath.Join(os.Getenv("JAVA_HOME"), "bin", "java"); os.Getenv("JAVA_HOME") == "" {
		if i.Java, err = onPath(ctx, "java", "openjdk=17"); err != nil {
			return i, err
		}
	}
	if i.Python, err = onPath(ctx, "python3", "python=3.12"); err != nil {
		return i, err
	}
	if i.Home = os.Getenv("SPARK_HOME"); i.Home != "" {
		return i, nil
	}
	// The driver needs none of PySpark's dependencies, which are large.
	prefix, err := conda.Install(ctx, "spark-"+Version, "--no-deps", "pyspark="+Version)
	if err != nil {
		return i, fmt.Errorf("%w; or set SPARK_HOME to a Spark 4", err)
	}
	// Without a Python in the prefix, installers differ on where a package goes.
	for _, pattern := range []string{"pyspark", "site-packages/pyspark", "lib/*/site-packages/pyspark"} {
		if found, _ := filepath.Glob(filepath.Join(prefix, pattern)); len(found) > 0 {
			i.Home = found[0]
			return i, nil
		}
	}
	return i, fmt.Errorf("found no Spark in %s; set SPARK_HOME to a Spark 4", prefix)
}

func onPath(ctx context.Context, program, spec string) (string, error) {
	if path, err := exec.LookPath(program); err == nil {
		return path, nil
	}
	prefix, err := conda.Install(ctx, program, spec)
	if err != nil {
		return "", fmt.Errorf("%s is not on PATH: %w", program, err)
	}
	return filepath.Join(prefix, "bin", program), nil
}

func (d *driver) startHere(ctx context.Context, script string) error {
	i, err := Install(ctx)
	if err != nil {
		return err
	}
	cmd := exec.Command(i.Python, script)
	cmd.Dir = filepath.Dir(script)
	cmd.Env = append(os.Environ(), "SPARK_HOME="+i.Home,
		"PATH="+filepath.Dir(i.Java)+string(os.PathListSeparator)+os.Getenv("PATH"))
	p, err := child.Start(cmd, proc.Options{}, d.log)
	if err != nil {
		return err
	}
	d.requests, d.replies, d.stop, d.pid = p, p, func() { p.Close() }, p.PID()
	return nil
}

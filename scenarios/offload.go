package scenarios

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
)

// SnapshotSpec is the daily export to the OLAP store.
type SnapshotSpec struct {
	Age Duration `json:"age" default:"3s" max:"24h" doc:"How much traffic passes between the snapshot and the job, for every variant alike."`
}

// Choices of the offload path that code acts on by name.
const (
	EngineSpark     = "spark"
	SyncWatermark   = "watermark"
	ConsumersRemote = "remote"
	SparkHere       = "local"
	SparkInDocker   = "docker"
)

// OffloadSpec chooses the parts of the offload path.
type OffloadSpec struct {
	Engine    string    `json:"engine" default:"duckdb" enum:"duckdb,spark" doc:"The OLAP engine."`
	Memory    Bytes     `json:"memory" default:"256MiB" min:"128MiB" doc:"DuckDB's memory; it spills the rest to disk."`
	Spark     SparkSpec `json:"spark" doc:"The cluster, when the engine is spark."`
	Sync      string    `json:"sync" default:"binlog" enum:"binlog,watermark,none" doc:"How the snapshot is brought up to date at the job's trigger."`
	Watermark string    `json:"watermark,omitempty" doc:"The column that holds a row's time of change. With sync: binlog, it is used if the binlog cannot be read."`
	Overlap   Duration  `json:"overlap" default:"30s" max:"168h" doc:"How far behind the watermark to look again; it must exceed the longest transaction."`
	Store     string    `json:"store,omitempty" doc:"Where batch files go: file:///FOLDER or s3://BUCKET/PREFIX?endpoint=URL. The default is a private folder."`
	Queue     string    `json:"queue,omitempty" doc:"A NATS server with JetStream, as nats://HOST:PORT. The default is an embedded one."`
	Consumers string    `json:"consumers" default:"local" enum:"local,remote" doc:"Whether contend starts the consumers, or waits for 'contend worker' processes."`
}

// SparkSpec is where Spark runs.
type SparkSpec struct {
	Cluster string `json:"cluster" default:"local" doc:"local or docker for a cluster that contend starts, or the URL of a master such as spark://HOST:7077."`
	Workers int    `json:"workers" default:"2" min:"1" max:"64" doc:"Workers of one core each, in a cluster that contend starts."`
	Image   string `json:"image" default:"apache/spark:4.1.2" doc:"The image for cluster: docker. It needs SPARK_HOME and python3."`
	Folder  string `json:"folder,omitempty" doc:"A folder that this machine and every node of your cluster see at the same path."`
}

func (c *compiler) offload(spec OffloadSpec) {
	key := func(names ...string) []string { return at([]string{"offload"}, names...) }
	if spec.Sync == SyncWatermark && spec.Watermark == "" {
		c.fail(key("sync"), "a watermark needs its column; add `watermark: updated_at` or the like")
	}
	if u := c.address(key("store"), spec.Store, "file:///FOLDER or s3://BUCKET", "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", "file", "s3"); u != nil {
		c.address(key("store"), u.Query().Get("endpoint"), "an endpoint such as http://HOST:PORT", "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", "http", "https")
	}
	c.address(key("queue"), spec.Queue, "nats://HOST:PORT", "NATS_USER and NATS_PASSWORD, NATS_TOKEN or NATS_CREDS", "nats", "tls")
	if spec.Consumers == ConsumersRemote && (spec.Queue == "" || spec.Store == "") {
		c.fail(key("consumers"), "remote consumers need a queue and a store that they can reach; set offload.queue and offload.store")
	}
	if cluster := spec.Spark.Cluster; cluster != SparkHere && cluster != SparkInDocker {
		c.address(key("spark", "cluster"), cmp.Or(cluster, "none"), "local, docker or spark://HOST:PORT", "spark-defaults.conf", "spark")
		if spec.Spark.Folder == "" {
			c.fail(key("spark", "cluster"), "your cluster must read the copy from somewhere; set offload.spark.folder to a folder that all its nodes share with this machine")
		}
	}
	if folder := spec.Spark.Folder; folder != "" && !filepath.IsAbs(folder) {
		c.fail(key("spark", "folder"), "got %q, want an absolute path", folder)
	}
}

// address checks an optional URL. Scenarios are stored in results and sent to
// workers, so it may hold no secret; and a message never quotes it, in case it does.
func (c *compiler) address(path []string, text, want, secrets string, schemes ...string) *url.URL {
	if text == "" {
		return nil
	}
	u, err := url.Parse(text)
	switch lower := strings.ToLower(text); {
	case !strings.HasPrefix(lower, "file:") && slices.ContainsFunc([]string{"@", "secret=", "key=", "key_id=", "token=", "password="},
		func(mark string) bool { return strings.Contains(lower, mark) }):
		c.fail(path, "holds credentials, which would be stored in the results; put them in %s", secrets)
	case err != nil || !slices.Contains(schemes, u.Scheme) || (u.Host == "") != (u.Scheme == "file") || u.Scheme == "file" && u.Path == "":
		c.fail(path, "want %s", want)
	default:
		return u
	}
	return nil
}

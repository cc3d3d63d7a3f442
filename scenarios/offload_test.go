package scenarios

import (
	"strings"
	"testing"
)

func TestOffloadKeysAreChecked(t *testing.T) {
	const base = `format: 1
name: t
tables: {t: {ddl: CREATE TABLE t (id INT)}}
traffic: {rate: 1, transactions: {read: {steps: [SELECT 1]}}}
offload: `
	for keys, want := range map[string]string{
		"{store: 'file:///mnt/a@b', queue: 'tls://q:4222', consumers: remote}":      "",
		"{store: 's3://b/p?endpoint=http://s:9000', sync: watermark, watermark: u}": "",
		"{engine: spark, spark: {cluster: 'spark://m:7077', folder: /shared}}":      "",

		"{sync: watermark}":                                   "offload.sync: a watermark needs its column",
		"{store: /tmp/batches}":                               "offload.store: want file:///FOLDER",
		"{store: 'file://batches'}":                           "offload.store: want file:///FOLDER",
		"{store: 's3://b?endpoint=s:9000'}":                   "offload.store: want an endpoint",
		"{store: 's3://id:hunter2@b'}":                        "AWS_SECRET_ACCESS_KEY",
		"{store: 's3://b?secret_key=hunter2'}":                "AWS_SECRET_ACCESS_KEY",
		"{store: 's3://b?endpoint=http://id:hunter2%40s'}":    "AWS_SECRET_ACCESS_KEY",
		"{queue: 'nats://lab:hunter2/#@q:4222'}":              "NATS_PASSWORD",
		"{queue: 'q:4222'}":                                   "offload.queue: want nats://HOST:PORT",
		"{consumers: remote, queue: 'nats://q'}":              "set offload.queue and offload.store",
		"{spark: {cluster: yarn}}":                            "want local, docker or spark://HOST:PORT",
		"{spark: {cluster: 'spark://m:7077'}}":                "set offload.spark.folder",
		"{spark: {cluster: 'spark://m:7077', folder: share}}": "want an absolute path",
	} {
		scenario, err := Parse("t.yaml", []byte(base+keys))
		if err == nil {
			_, err = scenario.Plans(nil, Choice{})
		}
		switch {
		case (err == nil) != (want == ""):
			t.Errorf("%s: got %v, want %q", keys, err, want)
		case err != nil && (!strings.HasPrefix(err.Error(), "t.yaml:5: ") || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2")):
			t.Errorf("%s: got %v, want line 5, %q and no password", keys, err, want)
		}
	}
}

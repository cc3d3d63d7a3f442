"""Runs Spark SQL for contend: one JSON request a line on stdin, one reply a line on stdout.

The first request is the configuration. Without a master in it, this script starts
a standalone master and workers on loopback. It ends when stdin closes, which
also happens when contend is killed; its process group or container ends with it.
"""

import glob
import json
import os
import queue
import secrets
import socket
import subprocess
import sys
import threading
import time

SPARK_HOME = os.environ["SPARK_HOME"]
sys.path[:0] = glob.glob(os.path.join(SPARK_HOME, "python", "lib", "*.zip"))


def start_daemon(name, *args):
    return subprocess.Popen(
        [os.path.join(SPARK_HOME, "bin", "spark-class"), "org.apache.spark.deploy." + name, "--host", "127.0.0.1", "--webui-port", "0", *args],
        stdin=subprocess.DEVNULL,
    )


def start_cluster(config):
    scratch = config["Scratch"]
    os.makedirs(scratch, mode=0o700, exist_ok=True)
    # A file, because settings given to a session become command-line arguments.
    with open(os.path.join(scratch, "spark-defaults.conf"), "w") as settings:
        print("spark.authenticate true", file=settings)
        print("spark.authenticate.secret", secrets.token_hex(), file=settings)
        print("spark.master.rest.enabled false", file=settings)
        print("spark.ui.killEnabled false", file=settings)
        print("spark.driver.host 127.0.0.1", file=settings)
        print("spark.cores.max", config["Workers"], file=settings)
        print("spark.sql.shuffle.partitions", 2 * config["Workers"], file=settings)
        print("spark.scheduler.minRegisteredResourcesRatio 1.0", file=settings)
        print("spark.scheduler.maxRegisteredResourcesWaitingTime 300s", file=settings)
    os.environ.update(SPARK_CONF_DIR=scratch, SPARK_LOCAL_DIRS=scratch, SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="localhost")

    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    master = start_daemon("master.Master", "--port", str(port))
    # A worker that finds no master waits many seconds before it tries again.
    while True:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                break
        if master.poll() is not None:
            raise RuntimeError("the master did not start; Spark needs Java 17 or 21")
        time.sleep(0.05)
    url = f"spark://127.0.0.1:{port}"
    for number in range(config["Workers"]):
        start_daemon("worker.Worker", "--cores", "1", "--memory", "1g", "--work-dir", os.path.join(scratch, f"worker-{number}"), url)
    return url


def start_session(config):
    from pyspark.sql import SparkSession

    return (
        SparkSession.builder.master(config["Master"] or start_cluster(config))
        .appName("contend")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.sql.warehouse.dir", os.path.join(config["Scratch"], "warehouse"))
        .config("spark.sql.session.timeZone", "UTC")
        .config("spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS")
        .getOrCreate()
    )


def argument(value):
    if not isinstance(value, dict):
        return value
    return bytes.fromhex(value["hex"]) if "hex" in value else float(value["float"])


def serve(requests, replies):
    spark = None
    while True:
        request = requests.get()
        try:
            if spark is None:
                spark = start_session(request)
            else:
                frame = spark.sql(request["SQL"], args=[argument(a) for a in request["Args"] or []] or None)
                if request["Into"]:
                    frame.write.mode("overwrite").parquet(request["Into"])
            reply = {}
        except Exception as error:
            reply = {"Error": str(error).split("\nJVM stacktrace")[0][:2000] or repr(error)}
        print(json.dumps(reply), file=replies, flush=True)


def main():
    # Whatever Spark prints goes to stderr, and leaves stdout to the replies.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    requests = queue.Queue()
    threading.Thread(target=serve, args=(requests, replies), daemon=True).start()
    for line in sys.stdin.buffer:
        requests.put(json.loads(line))
    os._exit(0)


main()

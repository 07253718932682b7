"""The part of test-deploy that needs running programs: metric names, and a Litestream takeover.

`wecom-edge demo` lends its stand-in for WeCom. Everything listens and talks on loopback.
"""

import contextlib
import json
import os
import re
import socket
import sqlite3
import subprocess
import sys
import threading
import time
import urllib.request
from pathlib import Path

DEPLOY = Path(__file__).resolve().parent.parent / "deploy"
SCRATCH = Path(sys.argv[1])
LOOPBACK = "127.0.0.1"
# docs/operations.md promises about two seconds; the rest is for a busy test machine.
MOST_SECONDS_LOST = 5

HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))
ENVIRONMENT = {"PATH": os.environ["PATH"], "HOME": str(SCRATCH), "TMPDIR": str(SCRATCH)}
children = contextlib.ExitStack()


def start(name, command, **variables):
    with open(SCRATCH / f"{name}.log", "w") as log:
        child = subprocess.Popen(
            command, stdout=log, stderr=log, cwd=SCRATCH, env=ENVIRONMENT | variables
        )
    children.callback(kill, child)
    return child


def kill(*processes):
    for process in processes:
        process.kill()
    for process in processes:
        process.wait()


def wait_for(what, attempt):
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if result := attempt():
                return result
        time.sleep(0.1)
    raise TimeoutError(f"gave up waiting for {what}")


def free_ports(count):
    with contextlib.ExitStack() as held:
        servers = [held.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]


def request(url, token=None, body=None, method=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    data = body and json.dumps(body).encode()
    with HTTP.open(urllib.request.Request(url, data, headers, method=method), timeout=10) as reply:
        return reply.read().decode() or "empty"


class Machine:
    """One machine: a data folder, the appliance and its Litestream."""

    def __init__(self, name, config, replica):
        self.name, self.database = name, SCRATCH / name / "wecom-edge.db"
        self.admin_token, self.bridge_token = (
            re.search(rf'\[{section}\][^\[]*?token = "(.*)"', config)[1]
            for section in ["admin", r"bridge\.main"]
        )
        file = SCRATCH / f"{name}.toml"
        file.write_text(re.sub(r"(?m)^data_dir = .*", f'data_dir = "{name}"', config))
        self.variables = replica | {"WECOM_EDGE_CONFIG": str(file), "WECOM_EDGE_DB": str(self.database)}

    def boot(self):
        """Starts the programs in the same order as the StatefulSet."""
        takeover = ["wecom-edge-takeover", "--if-empty"]
        subprocess.run(takeover, env=ENVIRONMENT | self.variables, check=True, timeout=60)
        replicate = ["litestream", "replicate", "-config", self.variables["LITESTREAM_CONFIG"]]
        self.processes = [
            start(f"{self.name}-litestream", replicate, **self.variables),
            start(self.name, ["wecom-edge", "serve"], **self.variables),
        ]
        log, listening = SCRATCH / f"{self.name}.log", r"public=(\S+) admin=(\S+)"
        self.public, self.admin = wait_for(self.name, lambda: re.search(listening, log.read_text())).groups()
        wait_for("an import", lambda: (status := self.status())["ready"] and not status["restored"])

    def status(self):
        return json.loads(request(f"http://{self.admin}/v1/status", self.admin_token))

    def stored_ids(self):
        with contextlib.closing(sqlite3.connect(f"file:{self.database}?mode=ro", uri=True)) as db:
            return {message_id for (message_id,) in db.execute("SELECT message_id FROM inbox")}

    def die_under_load(self):
        """Returns when each message was acknowledged, in seconds before the kill."""
        acknowledged = {}

        def post():
            with contextlib.suppress(OSError):
                while True:
                    message = {"id": f"{self.name}-{len(acknowledged)}", "sender": "wmA", "text": "hello"}
                    request(f"http://{self.public}/bridge/main", self.bridge_token, message)
                    acknowledged[message["id"]] = time.monotonic()
                    time.sleep(0.005)

        load = threading.Thread(target=post)
        load.start()
        time.sleep(MOST_SECONDS_LOST + 2.7)
        killed_at = time.monotonic()
        kill(*self.processes)
        load.join()
        return {message_id: killed_at - at for message_id, at in acknowledged.items()}


def start_s3():
    options = ["master.port", "volume.port", "filer.port", "s3.port"]
    options += [f"{option}.grpc" for option in options]
    ports = dict(zip(options, free_ports(len(options))))
    keys = {"accessKey": "drill", "secretKey": "drill-secret"}
    identities = [
        {"name": "drill", "credentials": [keys], "actions": ["Admin"]},
        {"name": "anonymous", "actions": ["Admin"]},
    ]
    (SCRATCH / "s3.json").write_text(json.dumps({"identities": identities}))
    (SCRATCH / "s3").mkdir()
    start("s3", [
        "weed", "server", "-dir=s3", f"-ip={LOOPBACK}", f"-ip.bind={LOOPBACK}",
        "-master.telemetry=false", "-master.electionTimeout=1s", "-master.volumeSizeLimitMB=64",
        "-volume.max=32", "-s3", "-s3.config=s3.json", "-s3.port.iceberg=0",
        f"-s3.localSocket={SCRATCH}/s3.sock", f"-filer.localSocket={SCRATCH}/filer.sock",
        *(f"-{option}={port}" for option, port in ports.items()),
    ])
    endpoint = f"http://{LOOPBACK}:{ports['s3.port']}"
    wait_for("the bucket", lambda: request(f"{endpoint}/replica", method="PUT"))
    return {
        "REPLICA_ENDPOINT": endpoint,
        "REPLICA_REGION": "us-east-1",
        "REPLICA_BUCKET": "replica",
        "LITESTREAM_ACCESS_KEY_ID": keys["accessKey"],
        "LITESTREAM_SECRET_ACCESS_KEY": keys["secretKey"],
        "LITESTREAM_CONFIG": str(DEPLOY / "litestream/litestream.yml"),
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def check_metrics(demo_output):
    admin, token = re.search(r"console +(\S+)\s+token +(\S+)", demo_output).groups()
    text = request(f"{admin}/metrics", token)
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
    # A healthy appliance has no series of wecom_problem; the test suite checks that one.
    served = set(re.findall(r"(?m)^\w+", text)) | {"wecom_problem"}
    dashboard = (DEPLOY / "grafana/dashboard.json").read_text()
    for source in [dashboard, (DEPLOY / "prometheus/alerts.yml").read_text()]:
        named = set(re.findall(r"\b(?:wecom|process)_\w+", source))
        assert named and named <= served, f"not served: {named - served}"
        print(f"all {len(named)} metrics named are served")
    queries = [target["expr"] for panel in json.loads(dashboard)["panels"] for target in panel["targets"]]
    rules = [
        {"record": f"panel:{number}", "expr": query.replace("$__rate_interval", "5m")}
        for number, query in enumerate(queries)
    ]
    (SCRATCH / "panels.yml").write_text(json.dumps({"groups": [{"name": "panels", "rules": rules}]}))
    subprocess.run(["promtool", "check", "rules", SCRATCH / "panels.yml"], check=True)


def check_takeovers(config):
    """Takes over twice, to check the replica after a second machine has written to it."""
    replica = start_s3()
    old, *standbys = (Machine(name, config, replica) for name in ["first", "second", "third"])
    old.boot()
    assert old.status()["pauses"] == [], "a first start is no restore"
    # SeaweedFS takes some seconds to store its first object.
    wait_for("a first upload", lambda: ".ltx" in request(f"{replica['REPLICA_ENDPOINT']}/replica"))
    counts = old.status()["counts"]
    for standby in standbys:
        ages = old.die_under_load()
        assert max(ages.values()) > MOST_SECONDS_LOST, "the load did not run"
        standby.boot()
        stored, status = standby.stored_ids(), standby.status()
        lost = [age for message_id, age in ages.items() if message_id not in stored]
        window = max(lost, default=0)
        print(f"{standby.name} took over: lost {len(lost)} of {len(ages)} messages, the last {window:.1f} s")
        assert window < MOST_SECONDS_LOST
        assert status["counts"] == counts, status
        assert [pause["scope"] for pause in status["pauses"]] == ["offers"], status
        request(f"http://{standby.admin}/v1/pauses/offers", standby.admin_token, method="DELETE")
        old = standby


def main():
    start("demo", ["wecom-edge", "demo"])
    log = SCRATCH / "demo.log"
    config = wait_for("the demo", lambda: re.search(r"--config (\S+) ", log.read_text()))[1]
    check_metrics(log.read_text())
    # The demo's archive exists only inside its own process, so these machines cannot read it.
    check_takeovers(Path(config).read_text())


with children:
    try:
        main()
    except Exception:
        for log in sorted(SCRATCH.glob("*.log")):
            print(f"--- {log.name}", *log.read_text().splitlines()[-15:], sep="\n", file=sys.stderr)
        raise

"""A real Prometheus, and the one service that it scrapes."""

import contextlib
import http.client
import json
import subprocess

from driver import CACHE, PATIENCE
from mocks.services import running, unused_port
from mocks.web import Response

PROGRAM = CACHE / "prometheus/usr/bin/prometheus"
PROMTOOL = PROGRAM.with_name("promtool")


class Prometheus:
    """Unless `job` says otherwise, each scrape reads `samples`: a value for each series."""

    def __init__(self, mocks, job=None, interval="100ms"):
        self.samples = {}
        self.port = unused_port()
        self.url = f"http://api.test:{self.port}"
        service = mocks.http(self.expose)
        usual = {"job_name": "shop", "static_configs": [{"targets": [service.at("127.0.0.1")]}]}
        job = usual | (job or {})
        timing = {"scrape_interval": interval}
        config = mocks.folder / "prometheus.yaml"
        config.write_text(json.dumps({"global": timing, "scrape_configs": [job]}))
        argv = [PROGRAM, "--config.file", config, "--storage.tsdb.path", mocks.folder / "metrics"]
        argv += ["--web.listen-address", f"127.0.0.1:{self.port}"]
        # Or else it waits longer still before the first scrape.
        argv += ["--scrape.discovery-reload-interval", "100ms"]
        mocks.enter_context(running(argv, lambda: self.values("up"), stderr=subprocess.DEVNULL))

    def expose(self, _request):
        lines = [f"{series} {value}\n" for series, value in self.samples.copy().items()]
        return Response("".join(lines).encode(), 200, {"content-type": "text/plain; version=0.0.4"})

    def get(self, target):
        """The body, or nothing while the server is starting."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        with contextlib.closing(connection), contextlib.suppress(ConnectionError):
            connection.request("GET", target)
            reply = connection.getresponse()
            return reply.read() if reply.status == 200 else None
        return None

    def values(self, name):
        body = self.get(f"/api/v1/query?query={name}")
        return body and [series["value"][1] for series in json.loads(body)["data"]["result"]]

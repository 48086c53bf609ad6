#!/usr/bin/env python3
"""Times HTTPS from curl to nginx through the gateway, against the same with no sandbox.

It needs root, to make a network namespace. The routes there and in each sandbox select cubic
congestion control, so the machine's own choice plays no part and is left alone. The ways take
turns in a shuffled order, and the times are curl's own, so starting a sandbox is not in them.
"""

import argparse
import contextlib
import ctypes
import json
import os
import random
import shutil
import socket
import statistics
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from setting import PROVOST, describe_machine, fresh_daemon

CLONE_NEWNET = 0x40000000
HOST = "bench.test"
VERSIONS = {"HTTP/1.1": "--http1.1", "HTTP/2": "--http2"}
NGINX_CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
  access_log off; keepalive_requests 1000000;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
  uwsgi_temp_path .; scgi_temp_path .;
  server {
    listen 127.0.0.1:443 ssl http2; root .;
    ssl_protocols TLSv1.3; ssl_certificate certificate.pem; ssl_certificate_key key.pem;
  }
}
"""


def use_cubic(enter: list[str]) -> None:
    """In the network namespace that the command `enter` leads to."""
    ip = [*enter, "ip", "-4", "route"]
    for route in subprocess.check_output([*ip, "show", "table", "all"], text=True).splitlines():
        subprocess.run([*ip, "change", *route.split(), "congctl", "cubic"], check=True)


def enter_private_network() -> None:
    if ctypes.CDLL(None).unshare(CLONE_NEWNET) != 0:
        raise SystemExit("cannot make a network namespace; run this as root")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    use_cubic([])


def find_shell(name: str) -> str:
    """The pid of the shell whose $0 is `name`."""
    for entry in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            words = entry.read_bytes().split(b"\0")
            if words[0] == b"sh" and name.encode() in words:
                return entry.parent.name
    raise SystemExit("the sandbox's shell is gone")


@dataclass
class Way:
    name: str
    flags: list[str] | None  # of `provost run`; None for no sandbox
    speeds: dict[str, list[float]] = field(default_factory=dict)
    milliseconds: dict[str, list[float]] = field(default_factory=dict)

    def curl(self, site: Path, version: str, path: str, figure: str) -> list[float]:
        """One of curl's figures for each URL that `path` stands for."""
        flags = [VERSIONS[version], "--silent", "--show-error", "--fail", f"https://{HOST}{path}"]
        flags += ["--write-out", f"%{{stderr}}%{{{figure}}}\n"]
        if self.flags is None:
            trust = ["--cacert", str(site / "certificate.pem"), "--noproxy", "*"]
            flags += [*trust, "--resolve", f"{HOST}:443:127.0.0.1"]
        # The figures wait in a variable, so that passing them on takes no time from curl.
        script = """echo; read -r _
            figures=$(curl --oauth2-bearer "${TOKEN:-none}" "$@" 2>&1 >/dev/null)
            status=$?; echo "$figures"; exit $status"""
        name = f"bench-{os.getpid()}"
        run = [] if self.flags is None else [str(PROVOST), "run", *self.flags, "--"]
        argv = [*run, "sh", "-c", script, name, *flags]
        with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            assert process.stdout is not None
            if process.stdout.readline() and run:
                use_cubic(["nsenter", "--target", find_shell(name), "--net"])
            printed = process.communicate(b"\n")[0]
        if process.returncode != 0:
            raise SystemExit(f"{self.name} failed: {printed[-500:].decode()}")
        return [float(word) for word in printed.split()]

    def measure(self, site: Path, version: str, requests: int) -> None:
        (speed,) = self.curl(site, version, "/large", "speed_download")
        self.speeds.setdefault(version, []).append(speed / 1e6)
        # The first request opens the connection.
        seconds = self.curl(site, version, f"/small?[0-{requests}]", "time_total")[1:]
        self.milliseconds.setdefault(version, []).extend(each * 1000 for each in seconds)


def make_site(site: Path, mebibytes: int) -> None:
    site.mkdir()
    (site / "nginx.conf").write_text(NGINX_CONFIG)
    (site / "small").write_text("x" * 100)
    with (site / "large").open("wb") as large:
        for _ in range(mebibytes):
            large.write(os.urandom(1 << 20))
    request = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -keyout key.pem "
        f"-out certificate.pem -subj /CN={HOST} -addext subjectAltName=DNS:{HOST}"
    )
    subprocess.run(request.split(), cwd=site, check=True, capture_output=True)
    os.sync()


@contextlib.contextmanager
def serving(nginx: str, site: Path) -> Iterator[None]:
    with subprocess.Popen([nginx, "-p", site, "-c", "nginx.conf", "-e", "stderr"]) as server:
        try:
            while server.poll() is None:
                with contextlib.suppress(ConnectionError), socket.socket() as knock:
                    knock.connect(("127.0.0.1", 443))
                    break
                time.sleep(0.01)
            yield
        finally:
            server.terminate()


def report(ways: list[Way], version: str) -> None:
    print(f"\n{version:26}{'download':>18}{'request on a kept connection':>34}")
    speeds = [statistics.median(way.speeds[version]) for way in ways]
    times = [statistics.median(way.milliseconds[version]) for way in ways]
    for way, speed, taken in zip(ways, speeds, times, strict=True):
        download = f"{speed:6.0f} MB/s {speed / speeds[0]:5.2f}x"
        print(f"{way.name:26}{download}{taken:21.3f} ms {taken - times[0]:+6.3f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--mebibytes", type=int, default=1024, help="of each download")
    parser.add_argument("--requests", type=int, default=1000, help="on each kept connection")
    parser.add_argument("--nginx", default="nginx", help="the program")
    options = parser.parse_args()
    nginx = shutil.which(options.nginx)
    if nginx is None:
        raise SystemExit(
            "nginx is missing; install the package nginx, or unpack it and say --nginx"
        )
    ways = [
        Way("direct", None),
        Way("tunnelled", ["--allow", HOST]),
        Way("intercepted, path rule", ["--allow", f"GET {HOST}/*"]),
        Way("intercepted, secret", ["--allow", HOST, "--secret", "TOKEN"]),
    ]

    nginx = os.path.abspath(nginx)
    enter_private_network()
    with fresh_daemon() as setting:
        site, empty = setting.folder / "site", setting.folder / "empty"
        make_site(site, options.mebibytes)
        empty.mkdir()
        os.chdir(empty)
        network = {"hosts": {HOST: "127.0.0.1"}, "ca_files": [str(site / "certificate.pem")]}
        (setting.folder / "home/config.yaml").write_text(json.dumps({"network": network}))
        set_secret = [str(PROVOST), "secret", "set", "TOKEN", "--host", HOST]
        subprocess.check_output(set_secret, input=os.urandom(16).hex().encode())
        turns = [(way, version) for way in ways for version in VERSIONS]
        with serving(nginx, site):
            for _ in range(options.rounds):
                for way, version in random.sample(turns, len(turns)):
                    way.measure(site, version, options.requests)
    print(f"{describe_machine()}; cubic; medians of {options.rounds} rounds")
    for version in VERSIONS:
        report(ways, version)


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Times a click and a whole snapshot, through `provost mcp` and through Playwright MCP.

Both drive the same Chromium, with their waits off. Each round is two tool calls, and counts only if
its snapshot shows the click's effect and every link.
"""

import argparse
import contextlib
import http.server
import itertools
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from setting import PROVOST, describe_machine, fresh_daemon

PEER = "@playwright/mcp@0.0.86"
COUNTER = """<button onclick="out.innerText = `Clicked ${++window.count} times`">Count</button>
<p id=out>Not yet</p><script>window.count = 0</script>"""
FORM = """<h1>Sign up</h1><form><label>Name <input></label> <label>Email <input type=email></label>
<label>Plan <select><option>Free<option>Pro</select></label>
<label><input type=checkbox> Terms</label></form>"""
LINKS = "".join(f'<li><a href="/item/{n}">Item number {n}</a></li>' for n in range(1000))
PAGES = {"form": COUNTER + FORM, "links": f"{COUNTER}<ul>{LINKS}</ul>"}


class Pages(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        body = f"<!doctype html><title>Bench</title>{PAGES.get(self.path[1:], '')}".encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


class Server:
    """An MCP server on standard input and output."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        self.input, self.output = process.stdin, process.stdout
        self.ids = itertools.count(1)
        client = {"name": "bench", "version": "1"}
        self.ask("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
        self.send(method="notifications/initialized")

    def send(self, **message: object) -> None:
        self.input.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.input.flush()

    def ask(self, method: str, **params: object) -> Any:
        number = next(self.ids)
        self.send(id=number, method=method, params=params)
        while (reply := json.loads(self.output.readline())).get("id") != number:
            pass
        if "error" in reply or reply["result"].get("isError"):
            raise RuntimeError(reply)
        return reply["result"]

    def call(self, tool: str, arguments: dict[str, object]) -> str:
        result = self.ask("tools/call", name=tool, arguments=arguments)
        return "".join(part["text"] for part in result["content"])


@contextlib.contextmanager
def serve(argv: list[str], folder: Path) -> Iterator[Server]:
    with subprocess.Popen(argv, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        yield Server(child)


@dataclass
class Runner:
    server: Server
    is_own: bool
    ref: str = ""
    size: int = 0
    times: list[float] = field(default_factory=list)

    def snapshot(self) -> str:
        return self.server.call("browser_snapshot", {"budget": 200_000} if self.is_own else {})

    def open(self, url: str) -> None:
        self.server.call("browser_navigate", {"url": url})
        (self.ref,) = re.findall(r'button "Count".*?\[ref=(\w+)\]', self.snapshot())
        self.times = []

    def take_round(self, links: int) -> None:
        began = time.perf_counter()
        if self.is_own:
            self.server.call("browser_act", {"verb": "click", "ref": self.ref, "settle_ms": 0})
        else:
            self.server.call("browser_click", {"element": "Count", "target": self.ref})
        text = self.snapshot()
        self.times.append((time.perf_counter() - began) * 1000)
        self.size = len(text.encode())
        if f"Clicked {len(self.times)} times" not in text or text.count('link "Item') != links:
            raise RuntimeError(f"the snapshot is not of the page after the click: {text[:1000]}")


def fetch_peer() -> Path:
    root = Path(__file__).parents[1]
    script = f"source scripts/packages.sh && fetch_from_npm playwright-mcp {PEER}"
    subprocess.run(["bash", "-c", script], cwd=root, check=True)
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    return cache / "provost/playwright-mcp/node_modules/@playwright/mcp/cli.js"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=50)
    parser.add_argument("--warm-up", type=int, default=5, help="rounds that do not count")
    parser.add_argument("--gap", type=float, default=0.1, help="seconds of rest before each round")
    options = parser.parse_args()
    print(describe_machine())
    peer = ["node", str(fetch_peer()), "--headless", "--isolated", "--no-sandbox"]
    peer += ["--executable-path", shutil.which("chromium") or "chromium"]
    peer += ["--timeout-settle", "0", "--snapshot-mode", "none"]
    config = json.dumps({"network": {"hosts": {"bench.test": "127.0.0.1"}}})
    with contextlib.ExitStack() as stack:
        site = stack.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Pages))
        threading.Thread(target=site.serve_forever, daemon=True).start()
        port = site.server_address[1]
        folder = stack.enter_context(fresh_daemon(config=config)).folder / "work"
        folder.mkdir()
        own = [str(PROVOST), "mcp", "--kind", "browser", "--allow", f"bench.test:{port}"]
        ours = Runner(stack.enter_context(serve(own, folder)), True)
        theirs = Runner(stack.enter_context(serve(peer, folder.parent)), False)
        for name, body in PAGES.items():
            ours.open(f"http://bench.test:{port}/{name}")
            theirs.open(f"http://127.0.0.1:{port}/{name}")
            for _ in range(options.warm_up + options.rounds):
                for runner in random.sample([ours, theirs], 2):
                    time.sleep(options.gap)
                    runner.take_round(body.count("<a "))
            own_ms, peer_ms = (
                statistics.median(runner.times[options.warm_up :]) for runner in (ours, theirs)
            )
            print(
                f"{name:5}: {own_ms:.1f} ms, Playwright MCP {peer_ms:.1f} ms:"
                f" {own_ms / peer_ms:.2f}x; snapshot {ours.size} bytes,"
                f" Playwright MCP {theirs.size}: {ours.size / theirs.size:.2f}x"
            )


if __name__ == "__main__":
    main()

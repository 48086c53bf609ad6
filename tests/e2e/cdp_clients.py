"""Stock Playwright and Puppeteer, run a few statements at a time."""

import contextlib
import json
import os
import select
import subprocess
from pathlib import Path

import pytest

from driver import CACHE, NODE, PATIENCE, wait_for

ATTACH = """
    globalThis.browser = await chromium.connectOverCDP(url, { headers });
    globalThis.context = browser.contexts()[0];
    globalThis.page = context.pages()[0];
    context.setDefaultTimeout(30_000);
"""
# Collects in `found` what is told of targets of any type.
DISCOVER = """
    globalThis.root = await browser.newBrowserCDPSession();
    globalThis.found = [];
    for (const event of ["Target.targetCreated", "Target.targetInfoChanged"]) {
      root.on(event, ({ targetInfo }) => found.push(targetInfo));
    }
    await root.send("Target.setDiscoverTargets", { discover: true, filter: [{}] });
"""


class ScriptError(Exception):
    pass


class Client:
    def __init__(self, process):
        self.process = process

    def __call__(self, body, **values):
        """What the body of an async function returns. Each value is a constant there."""
        constants = "".join(f"const {key} = {json.dumps(value)};" for key, value in values.items())
        self.process.stdin.write(json.dumps(constants + body).encode() + b"\n")
        self.process.stdin.flush()
        assert select.select([self.process.stdout], [], [], PATIENCE)[0], body
        outcome = json.loads(self.process.stdout.readline())
        if "error" in outcome:
            raise ScriptError(outcome["error"])
        return outcome["value"]

    def error(self, body, **values):
        with pytest.raises(ScriptError) as failure:
            self(body, **values)
        return str(failure.value)

    def attach(self, url, token=None):
        """Sets `browser`, `context` and `page`."""
        self(ATTACH, url=url, headers={"Authorization": f"Bearer {token}"} if token else {})

    def await_end(self):
        wait_for(lambda: not self("return browser.isConnected()"), "the client's end")


@contextlib.contextmanager
def node_client():
    argv = [NODE, Path(__file__).with_name("cdp_client.cjs")]
    env = os.environ | {"NODE_PATH": str(CACHE / "cdp-clients/node_modules")}
    with subprocess.Popen(argv, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Client(process)
        finally:
            process.kill()


class Bridge:
    """A running `provost browser connect`."""

    def __init__(self, provost, process):
        self.provost = provost
        self.process = process
        self.url = process.stdout.readline().decode().strip()
        assert self.url, process.stderr.read()

    def next_operation(self):
        """The id of the next client that was attached."""
        while line := self.process.stderr.readline().decode():
            if "attached as" in line:
                return line.split()[-1]
        raise AssertionError("the bridge has ended")


@contextlib.contextmanager
def bridge_to(browser, *flags, **options):
    words = ["browser", "connect", browser.environment, *flags]
    with browser.provost.start(*words, **options) as process:
        try:
            yield Bridge(browser.provost, process)
        finally:
            process.kill()

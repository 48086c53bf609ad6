"""The console in a real Chromium, driven by Playwright.

`stage` is one daemon, one `provost console` and one Chromium for a whole file. `person` is a test's
own browser context on it, signed in as the owner. A test fails if its page throws, breaks the
Content-Security-Policy, or asks another origin for anything.
"""

import contextlib
import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from cdp_clients import Client, node_client
from conftest import IS_ROOT, live_as, public_folder
from driver import Provost
from mocks import Mocks
from mocks.private_network import private_network
from mocks.shop import Shop
from mocks.site import Site

CHROMIUMS = [Path("/usr/lib/chromium/chromium"), Path("/opt/google/chrome/chrome")]
POLICY = [
    {"id": "review-deploys", "match": {"command": "echo deploy*"}, "effect": "ask"},
    {"id": "no-dates", "match": {"command": "date"}, "effect": "deny"},
    {"id": "orders", "match": {"capability": "orders.*"}, "effect": "allow"},
]
# It marks the page if it is ever taken for markup. A file can have it as its name.
MARKUP = "<img src=x onerror=window.owned=1><b id=owned>bold"

OPEN = """
    globalThis.context = await browser.newContext({ viewport: { width: 1280, height: 860 } });
    context.setDefaultTimeout(90_000);
    globalThis.faults = [];
    globalThis.visited = new Set();
    globalThis.page = await context.newPage();
    page.on("pageerror", (error) => faults.push(String(error)));
    page.on("console", (line) => {
      if (/Content Security|Trusted/.test(line.text())) faults.push(line.text());
    });
    page.on("request", (sent) => {
      if (!visited.has(new URL(sent.url()).origin)) faults.push(sent.url());
    });
"""


class Bridge:
    """A running `provost console`."""

    def __init__(self, process):
        self.process = process
        self.first_link = self.read_link()
        self.url = self.first_link.partition("/#")[0]

    def read_link(self):
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        return json.loads(line)["url"]

    def link(self):
        self.process.stdin.write(b"\n")
        self.process.stdin.flush()
        return self.read_link()


@contextlib.contextmanager
def bridge_of(provost, *flags, **options):
    with provost.start("console", "--json", *flags, stdin=subprocess.PIPE, **options) as process:
        try:
            yield Bridge(process)
        finally:
            process.kill()


class Person:
    def __init__(self, run):
        self.run = run

    def visit(self, url):
        self.run("visited.add(new URL(url).origin); await page.goto(url)", url=url)

    def enter(self, bridge):
        self.visit(bridge.link())
        self.sees("Runs", "nav")

    def sign_in(self, url, token):
        self.visit(url)
        self.run("await page.getByLabel('paste a token').fill(token)", token=token)
        self.click("Sign in")

    def go(self, place):
        self.run("await page.evaluate((to) => location.assign(to), place)", place=f"#/{place}")

    def sees(self, text, within="body"):
        found = "page.locator(within).getByText(text).filter({ visible: true })"
        self.run(f"await {found}.first().waitFor()", text=text, within=within)

    def click(self, name, within="body"):
        self.run(
            "await page.locator(within).getByRole('button', { name, exact: true }).click()",
            name=name,
            within=within,
        )

    def press(self, *keys):
        self.run("for (const key of keys) await page.keyboard.press(key)", keys=keys)

    def type(self, text):
        self.run("await page.keyboard.type(text)", text=text)

    def texts(self, selector):
        return self.run("return page.locator(selector).allTextContents()", selector=selector)

    def waits_for(self, selector, state="visible"):
        self.run("await page.locator(one).first().waitFor({ state })", one=selector, state=state)

    def has_run_markup(self):
        found = "window.owned !== undefined || !!document.querySelector('#owned, main img')"
        return self.run("return page.evaluate(found)", found=found)


@dataclass
class Stage:
    provost: Provost
    mocks: Mocks
    site: Site
    shop: Shop
    bridge: Bridge
    run: Client
    url: str  # of the daemon's own listener

    def configure(self, **sections):
        # The shop's `status` has no `settle`, so a lost order needs a person.
        capabilities = self.shop.capabilities(settle=None)
        usual = {"listen": "127.0.0.1:0", "policy": POLICY, "capabilities": capabilities}
        self.mocks.configure(self.provost, **usual | sections)


@pytest.fixture(scope="module")
def stage(programs):
    folder = public_folder()
    with contextlib.ExitStack() as stack:
        stack.callback(shutil.rmtree, folder)
        if IS_ROOT:
            stack.enter_context(private_network())
        mocks = stack.enter_context(Mocks(folder))
        provost = stack.enter_context(contextlib.contextmanager(live_as)(programs, os.geteuid()))
        run = stack.enter_context(node_client())
        made = Stage(provost, mocks, Site(mocks), Shop(mocks), None, run, "")
        made.configure()
        made.url = provost.start_daemon()["url"]
        made.bridge = stack.enter_context(bridge_of(provost))
        run(
            "globalThis.browser = await chromium.launch({ executablePath, args })",
            executablePath=str(next(path for path in CHROMIUMS if path.exists())),
            args=["--host-resolver-rules=MAP rebound.test 127.74.20.1"],
        )
        stack.callback(run, "await browser.close()")
        yield made


@pytest.fixture
def stranger(stage):
    """Has a browser, and is not signed in."""
    stage.run(OPEN)
    yield Person(stage.run)
    assert stage.run("await context.close(); return faults") == []


@pytest.fixture
def person(stage, stranger):
    stranger.enter(stage.bridge)
    return stranger

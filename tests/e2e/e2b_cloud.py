"""A daemon in the place of E2B's cloud, and the stock SDKs pointed at it by their variables."""

import asyncio
import inspect
import os
import shutil
import subprocess
import threading
from pathlib import Path

import e2b
import e2b_code_interpreter
import pytest

from driver import CACHE, NODE, PATIENCE
from e2b_census import PYTHON_CLASSES, called_in_node, method_name

SCRIPTS = Path(__file__).parent / "e2b_js"


class Cloud:
    """Its key is an agent's until act_as() says otherwise."""

    def __init__(self, provost, mocks, monkeypatch, record):
        self.provost = provost
        self.mocks = mocks
        self.monkeypatch = monkeypatch
        self.record = record
        self.listen = "127.0.0.1:0"
        self.configure()
        self.url = provost.start_daemon()["url"]
        self.listen = self.url.removeprefix("http://")
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        self.act_as("bot")

    def configure(self, **sections):
        self.sections = sections
        self.mocks.configure(self.provost, listen=self.listen, **sections)

    def act_as(self, user, role="agent", tenant="default"):
        self.key = self.provost.token(user, role, tenant)
        self.env = {"E2B_API_URL": self.url, "E2B_SANDBOX_URL": self.url, "E2B_API_KEY": self.key}
        for name, value in self.env.items():
            self.monkeypatch.setenv(name, value)
        return self.key

    def restart(self):
        self.provost.kill_daemon()
        self.configure(**self.sections)
        self.provost.start_daemon()

    def node(self, script, **variables):
        """Runs the tests of a script in e2b_js."""
        folder = self.provost.make_folder("node")
        shutil.copytree(SCRIPTS, folder, dirs_exist_ok=True)
        if not (folder / "node_modules").exists():
            (folder / "node_modules").symlink_to(CACHE / "e2b/node_modules")
        env = {**self.provost.env, **self.env, **variables, "NODE_V8_COVERAGE": folder / "calls"}
        done = subprocess.run(
            [NODE, "--test-reporter=tap", script],
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        assert "# pass 0" not in done.stdout and "# skipped 0" in done.stdout
        for name in called_in_node(folder / "calls"):
            self.record(name)


class Driven:
    """Stands for a class or an object of the SDK. Awaits its coroutines, and notes its calls."""

    def __init__(self, sdk, target):
        self._sdk = sdk
        self.target = target

    def __call__(self, *arguments, **options):
        return self._sdk.call(self.target, arguments, options)

    def __getattr__(self, name):
        found = getattr(self.target, name)
        if inspect.isclass(found) or not callable(found):
            return self._sdk.wrap(found)

        def call(*arguments, **options):
            self._sdk.record(method_name(self.target, name))
            return self._sdk.call(found, arguments, options)

        return call


class Sdk:
    """`sdk.Sandbox` is `e2b.Sandbox` or `e2b.AsyncSandbox`, and both are used without `await`.

    `sdk.Interpreter` is the code interpreter's sandbox.
    """

    def __init__(self, is_async, record):
        self.is_async = is_async
        self.record = record
        self.loop = asyncio.new_event_loop()
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self.thread.start()

    def close(self):
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()

    def __getattr__(self, name):
        module, name = (e2b_code_interpreter, "Sandbox") if name == "Interpreter" else (e2b, name)
        twin = getattr(module, "Async" + name, None) if self.is_async else None
        return Driven(self, twin or getattr(module, name))

    def wait(self, awaitable):
        async def outcome():
            return await awaitable

        return asyncio.run_coroutine_threadsafe(outcome(), self.loop).result(PATIENCE)

    def call(self, function, arguments, options):
        arguments = [unwrap(value) for value in arguments]
        options = {name: unwrap(value) for name, value in options.items()}

        async def on_the_loop():
            result = function(*arguments, **options)
            return await result if inspect.iscoroutine(result) else result

        result = self.wait(on_the_loop()) if self.is_async else function(*arguments, **options)
        return self.wrap(result)

    def wrap(self, value):
        if type(value) is list:
            return [self.wrap(item) for item in value]
        kind = value if inspect.isclass(value) else type(value)
        return Driven(self, value) if issubclass(kind, PYTHON_CLASSES) else value


def unwrap(value):
    if type(value) is dict:
        return {key: unwrap(item) for key, item in value.items()}
    return value.target if isinstance(value, Driven) else value


def all_items(paginator):
    items = []
    while paginator.has_next:
        items += paginator.next_items()
    return items


@pytest.fixture
def cloud(provost, mocks, monkeypatch, record_property):
    return Cloud(provost, mocks, monkeypatch, lambda name: record_property("e2b", name))


@pytest.fixture(params=["sync", "async"])
def sdk(request, cloud):
    flavour = Sdk(request.param == "async", cloud.record)
    yield flavour
    flavour.close()


@pytest.fixture
def sandbox(sdk):
    return sdk.Sandbox.create()

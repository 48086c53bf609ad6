"""The two clients of the Python SDK, as fixtures."""

import asyncio
import inspect

import pytest

import provost_sdk as sdk
from sdk_scenes import with_cli

# For what has nothing to do with the way of waiting, which is all that the two differ in.
blocking_only = pytest.mark.parametrize("connect", ["blocking"], indirect=True)
PAIRS = {
    sdk.AsyncBrowser: sdk.Browser,
    sdk.AsyncDesktop: sdk.Desktop,
    sdk.AsyncProvost: sdk.Provost,
    sdk.AsyncEnvironment: sdk.Environment,
    sdk.AsyncOperation: sdk.Operation,
}


class Awaited:
    """An async object of the SDK, with each call run to its end on a real event loop."""

    def __init__(self, runner, target):
        self.runner, self.target = runner, target

    def __getattr__(self, name):
        member = getattr(self.target, name)
        if not callable(member):
            return self.finish(member)
        return lambda *arguments, **options: self.finish(member(*arguments, **options))

    def each_of(self, items):
        async def step(awaitable):
            return await awaitable

        try:
            while item := self.runner.run(step(anext(items, None))):
                yield item
        finally:
            self.runner.run(step(items.aclose()))

    def finish(self, value):
        if inspect.isasyncgen(value):
            return self.each_of(value)
        value = self.runner.run(value) if inspect.iscoroutine(value) else value
        return Awaited(self.runner, value) if type(value) in PAIRS else value


@pytest.fixture
def as_user(provost, monkeypatch):
    for name in ("PROVOST_URL", "PROVOST_TOKEN", "PROVOST_CA_FILE"):
        monkeypatch.delenv(name, raising=False)
    for name, value in (provost.env | with_cli(provost)).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(provost.workspace)


@pytest.fixture(params=["blocking", "async"])
def connect(request, as_user):
    """Runs a test with each of the two."""
    clients = []

    def make(*arguments, **options):
        if request.param == "blocking":
            clients.append(sdk.Provost(*arguments, **options))
        else:
            clients.append(Awaited(runner, sdk.AsyncProvost(*arguments, **options)))
        return clients[-1]

    with asyncio.Runner() as runner:
        yield make
        for client in clients:
            client.close()

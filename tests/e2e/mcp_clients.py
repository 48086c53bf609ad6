"""Clients of the MCP server: the official one for Python, and two that send what they are told."""

import asyncio
import contextlib
import itertools
import json
import queue
import threading

import httpx2
import mcp
from mcp.client.streamable_http import streamable_http_client

from driver import CACHE, PATIENCE, Reply, processes_with, wait_for
from snippets import ROOT, snippets

MODULES = CACHE / "mcp-clients/node_modules"
STATELESS = "2026-07-28"
SESSIONS = "2025-11-25"
ENVELOPE = {
    "io.modelcontextprotocol/protocolVersion": STATELESS,
    "io.modelcontextprotocol/clientCapabilities": {},
}
LEAP_YEAR_FIX = {
    "path": "src/dates.py",
    "old_text": "and year % 100 != 0",
    "new_text": "and (year % 100 != 0 or year % 400 == 0)",
}


def copy_calendar(user):
    example = ROOT / "examples/calendar"
    for file in example.rglob("*"):
        if file.is_file() and "__pycache__" not in file.parts:
            user.write(file.relative_to(example), file.read_bytes(), file.stat().st_mode & 0o777)


def servers_in(page):
    """The entries under `mcpServers` in a page's blocks of JSON."""
    configs = [json.loads(one.code) for one in snippets(page, "json") if "mcpServers" in one.code]
    return [server for config in configs for server in config["mcpServers"].values()]


def as_spawned_by(user, server):
    """A stdio entry, with what a client that this user runs in the workspace would add."""
    env = user.env | {"PATH": f"{user.programs}:{user.env['PATH']}"} | server.get("env", {})
    return server | {"env": env, "cwd": str(user.workspace)}


def run_with_python_client(server, revision, calls):
    """The structured results of (tool, arguments) pairs. `server` is an entry of a config."""

    async def run():
        async with contextlib.AsyncExitStack() as stack:
            if "url" in server:
                web = httpx2.AsyncClient(
                    headers=server["headers"], timeout=PATIENCE, trust_env=False
                )
                transport = streamable_http_client(
                    server["url"], http_client=await stack.enter_async_context(web)
                )
            else:
                transport = mcp.StdioServerParameters(**server)
            mode = "auto" if revision == STATELESS else "legacy"
            client = await stack.enter_async_context(mcp.Client(transport, mode=mode))
            assert client.protocol_version == revision
            await client.list_tools()
            return [(await client.call_tool(*call)).structured_content for call in calls]

    return asyncio.run(run())


def sleepers(marker):
    return processes_with(f"sleep\0{marker}")


@contextlib.contextmanager
def offered(user, *flags, **options):
    """The entry that `provost mcp --http` prints, while that runs."""
    with user.start("mcp", "--http", *flags, **options) as process:
        try:
            line = process.stdout.readline()
            assert line, process.stderr.read()
            yield json.loads(line)
        finally:
            process.terminate()


class Scripted:
    """What both transports share."""

    def __init__(self, revision):
        self.revision = revision
        self.ids = itertools.count(1)

    def message(self, method, **params):
        if self.revision == STATELESS:
            params["_meta"] = ENVELOPE | params.get("_meta", {})
        return {"jsonrpc": "2.0", "id": next(self.ids), "method": method, "params": params}

    def greet(self):
        if self.revision != STATELESS:
            who = {"name": "test", "version": "1"}
            self.greeting = self.ask(
                "initialize", protocolVersion=self.revision, capabilities={}, clientInfo=who
            )["result"]
            self.tell("notifications/initialized")

    def tools(self):
        return {tool["name"]: tool for tool in self.ask("tools/list")["result"]["tools"]}

    def result(self, tool, **arguments):
        reply = self.ask("tools/call", name=tool, arguments=arguments)
        assert "result" in reply, reply
        return reply["result"]

    def call(self, tool, **arguments):
        result = self.result(tool, **arguments)
        assert "structuredContent" in result, result
        return result["structuredContent"]

    def refusal(self, tool, **arguments):
        result = self.result(tool, **arguments)
        assert result["isError"], result
        return result["content"][0]["text"]

    def run(self, command, **arguments):
        return self.call("run_command", command=command, **{"wait_seconds": PATIENCE} | arguments)

    def output(self, command):
        observed = self.run(command)
        assert observed["result"]["exit_code"] == 0, observed
        return observed["result"]["stdout"]["text"]

    def follow(self, observed):
        operation_id = observed["operation_id"]
        return self.call("follow_operation", operation_id=operation_id, wait_seconds=PATIENCE)


class Piped(Scripted):
    """Starts `provost mcp`. Leaving the block ends its input, and waits for it."""

    def __init__(self, user, *flags, revision=SESSIONS, **options):
        super().__init__(revision)
        self.process = user.start("mcp", *flags, stdin=-1, **options)
        self.arrivals = queue.Queue()
        self.unclaimed = []
        self.reader = threading.Thread(target=self.read, daemon=True)
        self.reader.start()
        self.greet()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.stdin.close()
        self.process.wait(PATIENCE)
        self.reader.join()
        self.process.stdout.close()
        self.process.stderr.close()

    def read(self):
        for line in self.process.stdout:
            self.arrivals.put(json.loads(line))
        self.arrivals.put(None)

    def send(self, message):
        line = message if isinstance(message, bytes) else json.dumps(message).encode()
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def tell(self, method, **params):
        self.send({"jsonrpc": "2.0", "method": method, "params": params})

    def receive(self, is_wanted):
        while not (found := [message for message in self.unclaimed if is_wanted(message)]):
            self.unclaimed.append(self.arrivals.get(timeout=PATIENCE))
            assert self.unclaimed[-1] is not None, self.process.stderr.read()
        self.unclaimed.remove(found[0])
        return found[0]

    def reply_to(self, request_id):
        return self.receive(lambda message: message.get("id", "none") == request_id)

    def notification(self, name):
        return self.receive(lambda message: message.get("method") == f"notifications/{name}")

    def begin(self, method, **params):
        message = self.message(method, **params)
        self.send(message)
        return message["id"]

    def ask(self, method, **params):
        return self.reply_to(self.begin(method, **params))


class Web(Scripted):
    """Speaks to /mcp of the user's daemon, which must listen."""

    def __init__(self, user, token, query="", revision=SESSIONS):
        super().__init__(revision)
        self.user = user
        self.url = user.start_daemon()["url"]
        self.path = "/mcp" + query
        self.headers = {
            "Authorization": f"Bearer {token}",
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
            "MCP-Protocol-Version": revision,
        }
        self.greet()

    def open(self, message, method="POST", **headers):
        """The connection, with the request sent."""
        if self.revision == STATELESS and isinstance(message, dict):
            headers["Mcp-Method"] = message["method"]
            if "name" in message["params"]:
                headers["Mcp-Name"] = message["params"]["name"]
        connection = self.user.connect(self.url)
        body = message if isinstance(message, bytes | None) else json.dumps(message)
        connection.request(method, self.path, body, self.headers | headers)
        return connection

    def request(self, message, method="POST", **headers):
        with contextlib.closing(self.open(message, method, **headers)) as connection:
            reply = connection.getresponse()
            return Reply(reply.status, dict(reply.headers), reply.read())

    def tell(self, method, **params):
        assert self.request({"jsonrpc": "2.0", "method": method, "params": params}).status == 202

    def ask(self, method, **params):
        reply = self.request(self.message(method, **params))
        if session := reply.headers.get("Mcp-Session-Id"):
            self.headers["Mcp-Session-Id"] = session
        return json.loads(reply.body.strip().rpartition(b"\ndata: ")[2])


def await_state(user, environment, state):
    wait_for(lambda: user.environment(environment).get("state") == state, f"the state {state}")

"""The stock MCP server of mcp_server.mjs."""

import json
from pathlib import Path

from driver import CACHE, SYSTEM_PATH
from mocks.services import running, unused_port

STYLES = ["stateless-json", "stateless-sse", "session-json", "session-sse"]


class McpServer:
    token = "made-up-token-of-the-shop"

    def __init__(self, mocks):
        self.port = unused_port()
        self.log = mocks.folder / f"mcp-{self.port}.log"
        script = Path(__file__).with_name("mcp_server.mjs")
        argv = ["node", script, CACHE / "mcp", str(self.port), self.log]
        variables = {"PATH": SYSTEM_PATH, "TOKEN": self.token}
        mocks.enter_context(running(argv, self.log.exists, env=variables))

    def url(self, style):
        return f"http://api.test:{self.port}/{style}"

    def noted(self, key):
        entries = map(json.loads, self.log.read_text().splitlines())
        return [entry for entry in entries if key in entry]

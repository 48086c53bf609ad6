// Makes tool calls with an official TypeScript client, and prints their structured results.
// Its argument is JSON: {server, revision, calls}. NODE_PATH leads to the packages.
const { server, revision, calls } = JSON.parse(process.argv[2]);
const isStateless = revision === "2026-07-28";

const { Client, StdioClientTransport, StreamableHTTPClientTransport } = isStateless
  ? { ...require("@modelcontextprotocol/client"), ...require("@modelcontextprotocol/client/stdio") }
  : {
      ...require("@modelcontextprotocol/sdk/client/index.js"),
      ...require("@modelcontextprotocol/sdk/client/stdio.js"),
      ...require("@modelcontextprotocol/sdk/client/streamableHttp.js"),
    };

async function main() {
  const options = isStateless ? { versionNegotiation: { mode: { pin: revision } } } : {};
  const client = new Client({ name: "test", version: "1" }, options);
  const requestInit = { headers: server.headers };
  await client.connect(
    server.url
      ? new StreamableHTTPClientTransport(new URL(server.url), { requestInit })
      : new StdioClientTransport(server),
  );
  // From this list the client takes the schemas against which it checks each result.
  await client.listTools();
  const results = [];
  for (const [name, args] of calls) {
    results.push((await client.callTool({ name, arguments: args })).structuredContent);
  }
  await client.close();
  console.log(JSON.stringify(results));
}

main();

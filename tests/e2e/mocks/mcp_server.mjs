// A shop's tools, served by the official SDKs. Usage: node mcp_server.mjs MODULES PORT LOG
//
//   /stateless-json, /stateless-sse   only the revision 2026-07-28
//   /session-json, /session-sse       only those with a handshake
import { randomUUID } from "node:crypto";
import { appendFileSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";

const [modules, port, log] = process.argv.slice(2);
const require = createRequire(`${modules}/`);
const { z } = require("zod");
const stateless = require("@modelcontextprotocol/server");
const { toNodeHandler } = require("@modelcontextprotocol/node");
const { McpServer } = require("@modelcontextprotocol/sdk/server/mcp.js");
const { StreamableHTTPServerTransport } = require("@modelcontextprotocol/sdk/server/streamableHttp.js");

const note = (entry) => appendFileSync(log, `${JSON.stringify(entry)}\n`);
const text = (value) => ({ content: [{ type: "text", text: value }] });

function withTools(server) {
  const inputSchema = z.object({ sku: z.string().meta({ "x-mcp-header": "Sku" }) });
  const add = (name, act) =>
    server.registerTool(name, { inputSchema }, ({ sku }) => {
      note({ tool: name, sku });
      return act(sku);
    });
  add("order", (sku) => ({ ...text("ordered"), structuredContent: { sku, price: 1.5 } }));
  add("describe", (sku) => text(`about ${sku}`));
  add("break", () => ({ ...text("out of stock"), isError: true }));
  add("sloppy", () => ({ content: [{ type: "text", text: 42 }] }));
  add("hang", () => new Promise(() => {}));
  add("drop", () => new Promise(() => http.closeAllConnections()));
  return server;
}

const about = { name: "shop", version: "1" };
const sessions = new Map();

async function serveSession(request, response) {
  let transport = sessions.get(request.headers["mcp-session-id"]);
  if (!transport) {
    transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      enableJsonResponse: request.url.endsWith("json"),
      onsessioninitialized: (id) => sessions.set(id, transport),
      onsessionclosed: () => note({ session: "closed" }),
    });
    await withTools(new McpServer(about)).connect(transport);
  }
  await transport.handleRequest(request, response);
}

const serveStateless = (responseMode) =>
  toNodeHandler(
    stateless.createMcpHandler(() => withTools(new stateless.McpServer(about)), {
      legacy: "reject",
      responseMode,
    }),
  );

const routes = {
  "/stateless-json": serveStateless("json"),
  "/stateless-sse": serveStateless("sse"),
  "/session-json": serveSession,
  "/session-sse": serveSession,
};

const http = createServer((request, response) => {
  if (request.headers.authorization !== `Bearer ${process.env.TOKEN}`) {
    response.writeHead(401).end();
  } else {
    routes[request.url](request, response);
  }
});
http.listen(Number(port), "127.0.0.1", () => note({ listening: true }));

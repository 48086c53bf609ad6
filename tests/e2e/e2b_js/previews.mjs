import assert from "node:assert/strict";
import { test } from "node:test";
import { Sandbox } from "@e2b/code-interpreter";

test("a private port is reached with the traffic token", async () => {
  const sandbox = await Sandbox.create({ network: { allowPublicTraffic: false } });
  const { port } = new URL(process.env.E2B_API_URL);
  assert.equal(sandbox.getHost(3000), `3000-${sandbox.sandboxId}.localhost:${port}`);
  const start = `echo hello >note; python3 -m http.server -b 127.0.0.1 3000 &>/dev/null &
    until (: </dev/tcp/127.0.0.1/3000) 2>/dev/null; do sleep 0.02; done`;
  await sandbox.runCode(start, { language: "bash" });
  const url = `${process.env.E2B_SANDBOX_URL}/note`;
  const headers = { "E2b-Sandbox-Id": sandbox.sandboxId, "E2b-Sandbox-Port": "3000" };
  assert.equal((await fetch(url, { headers })).status, 403);
  headers["E2B-Traffic-Access-Token"] = sandbox.trafficAccessToken;
  assert.equal(await (await fetch(url, { headers })).text(), "hello\n");

  assert.equal(sandbox.getMcpUrl(), `https://${sandbox.getHost(50005)}/mcp`);
  await assert.rejects(sandbox.getMcpToken(), /no user `root`/);
});

import assert from "node:assert/strict";
import { test } from "node:test";
import { ALL_TRAFFIC, Sandbox, Secret, SecretError, SecretNotFoundError } from "e2b";

async function status(sandbox, url) {
  const script = `curl -s -o /dev/null -w '%{http_code}' ${url} || true`;
  return (await sandbox.commands.run(script)).stdout;
}

test("a secret is made, sent, updated and destroyed", async () => {
  const made = await Secret.create("api-key", "first value", { metadata: { team: "blue" } });
  await assert.rejects(Secret.create("api-key", "first value"), SecretError);
  assert.deepEqual(await Secret.getInfo(made.secretId), made);
  assert.deepEqual(await Secret.list({ limit: 1 }).nextItems(), [made]);

  const headers = { Authorization: `Bearer ${Secret.fill("api-key")}` };
  const rules = { "api.test": [{ transform: { headers } }] };
  const iam = { tokens: { shop: Secret.iamToken({ audience: "shop", tokenType: "JWT-SVID" }) } };
  const network = { allowOut: ["api.test"], denyOut: [ALL_TRAFFIC], rules };
  const sandbox = await Sandbox.create({ network, iam });
  assert.deepEqual((await sandbox.getInfo()).network.rules, rules);
  assert.equal(await status(sandbox, process.env.SERVER), "200");
  assert.notEqual(await status(sandbox, process.env.OTHER_SERVER), "200");
  assert.equal((await Secret.update("api-key", "second value")).version, 2);
  assert.equal(await status(sandbox, process.env.SERVER), "200");

  await assert.rejects(sandbox.updateNetwork({ allowOut: ["far.example"] }), /no rule grants/);
  await Sandbox.updateNetwork(sandbox.sandboxId, { allowInternetAccess: false });
  assert.notEqual(await status(sandbox, process.env.SERVER), "200");
  await sandbox.updateNetwork({});
  assert.equal(await status(sandbox, process.env.SERVER), "200");

  assert.deepEqual([await Secret.exists("api-key"), await Secret.destroy("api-key")], [true, true]);
  assert.equal(await Secret.exists("api-key"), false);
  await assert.rejects(Secret.getInfo("api-key"), SecretNotFoundError);
});

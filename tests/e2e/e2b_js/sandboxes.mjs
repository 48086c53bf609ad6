import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { AuthenticationError, Sandbox, SandboxNotFoundError } from "e2b";

test("a sandbox is made, listed, paused and killed", async () => {
  const metadata = { "a b/ü": "c&d=e+/%20" };
  const sandbox = await Sandbox.create({ metadata, timeoutMs: 60_000 });
  const other = await Sandbox.create("base");
  assert.deepEqual((await sandbox.getInfo()).metadata, metadata);
  const found = await Sandbox.list({ query: { metadata, state: ["running"] } }).nextItems();
  assert.deepEqual(
    found.map((info) => info.sandboxId),
    [sandbox.sandboxId],
  );
  const pages = Sandbox.list({ limit: 1 });
  assert.equal((await pages.nextItems())[0].sandboxId, other.sandboxId);
  assert.ok(pages.hasNext);

  await sandbox.setTimeout(1_000_000);
  assert.ok((await sandbox.getInfo()).endAt - Date.now() > 900_000);
  assert.equal(await sandbox.pause(), true);
  assert.equal(await sandbox.betaPause(), false);
  assert.equal(await Sandbox.betaPause(sandbox.sandboxId), false);
  assert.equal(await sandbox.isRunning(), false);
  assert.equal((await Sandbox.getInfo(sandbox.sandboxId)).state, "paused");
  assert.deepEqual((await Sandbox.getFullInfo(sandbox.sandboxId)).metadata, metadata);
  assert.ok(await (await sandbox.connect()).isRunning());
  assert.ok(await (await Sandbox.connect(other.sandboxId)).isRunning());
  assert.ok((await sandbox.getMetrics())[0].memTotal > 0);

  assert.equal(await sandbox.kill(), true);
  assert.equal(await Sandbox.kill(sandbox.sandboxId), false);
  await assert.rejects(sandbox.getInfo(), SandboxNotFoundError);
  await assert.rejects(Sandbox.connect(sandbox.sandboxId), SandboxNotFoundError);
  await other.setTimeout(0);
  while (await other.isRunning()) {
    await sleep(10);
  }
});

test("forks and snapshots", async () => {
  const sandbox = await Sandbox.create();
  const forks = [...(await sandbox.fork({ count: 2 })), ...(await Sandbox.fork(sandbox.sandboxId))];
  assert.equal(new Set(forks.map((fork) => fork.sandboxId)).size, 3);
  const snapshot = await sandbox.createSnapshot({ name: "step" });
  assert.deepEqual(await sandbox.listSnapshots().nextItems(), [snapshot]);
  assert.ok(await (await Sandbox.create(snapshot.snapshotId)).isRunning());
  assert.equal(await Sandbox.deleteSnapshot(snapshot.snapshotId), true);
  assert.deepEqual(await Sandbox.listSnapshots().nextItems(), []);
});

test("refusals name their cause", async () => {
  await assert.rejects(Sandbox.create("nothing"), /no template or snapshot `nothing`/);
  await assert.rejects(Sandbox.create({ mcp: { duckduckgo: {} } }), /`mcp` is not supported/);
  await assert.rejects(Sandbox.create({ apiKey: `e2b_${"0".repeat(40)}` }), AuthenticationError);
});

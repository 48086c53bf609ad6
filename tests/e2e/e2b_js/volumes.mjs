import assert from "node:assert/strict";
import { test } from "node:test";
import { Sandbox, Volume, VolumeError, VolumeNotFoundError, VolumePathNotFoundError } from "e2b";

test("a volume is made, mounted and destroyed", async () => {
  const volume = await Volume.create("data");
  assert.equal(volume.domain, "set-e2b-volume-api-url.invalid");
  assert.deepEqual(await Volume.list(), [{ volumeId: "data", name: "data" }]);
  assert.equal((await Volume.getInfo("data")).token, volume.token);
  const sandbox = await Sandbox.create({ volumeMounts: { "/mnt/data": volume } });
  await volume.writeFile("/a", "shared");
  assert.equal(await sandbox.files.read("/mnt/data/a"), "shared");
  await assert.rejects(Volume.destroy("data"), /in use/);
  await sandbox.kill();
  assert.equal(await Volume.destroy("data"), true);
  await assert.rejects(Volume.connect("data"), VolumeNotFoundError);
});

test("content is made, read, changed and removed", async () => {
  const volume = await Volume.connect((await Volume.create("other")).volumeId);
  const name = "/a/b/ä +?&.txt";
  assert.equal((await volume.makeDir("/a/b", { force: true, mode: 0o700 })).mode, 0o700);
  assert.equal((await volume.writeFile(name, "ä")).path, name);
  assert.equal(await volume.readFile(name), "ä");
  await assert.rejects(volume.writeFile(name, "b"), VolumeError);

  const large = new Uint8Array(5_000_000).map((_, index) => index % 251);
  await volume.writeFile(name, new Blob([large]).stream(), { force: true });
  const stream = await volume.readFile(name, { format: "stream" });
  assert.ok(Buffer.from(await new Response(stream).arrayBuffer()).equals(large));
  await volume.updateMetadata(name, { mode: 0o400 });
  const info = await volume.getInfo(name);
  assert.deepEqual([info.type, info.size, info.mode], ["file", large.length, 0o400]);
  assert.ok(Math.abs(info.mtime - Date.now()) < 600_000);
  assert.deepEqual(
    (await volume.list("/", { depth: 3 })).map(({ path }) => path),
    ["/a", "/a/b", name],
  );
  await volume.remove("/a");
  assert.equal(await volume.exists(name), false);
  await assert.rejects(volume.readFile(name), VolumePathNotFoundError);
});

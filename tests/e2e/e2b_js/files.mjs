import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { test } from "node:test";
import { FileNotFoundError, InvalidArgumentError, Sandbox } from "e2b";

const sandbox = await Sandbox.create();
const { files } = sandbox;

test("bytes go in and out in every form", async () => {
  const written = await files.write("in/a b+ü.txt", "ä", { metadata: { Key: "v" } });
  assert.deepEqual([written.path, written.metadata], ["/home/user/in/a b+ü.txt", { key: "v" }]);
  assert.equal(await files.read(written.path), "ä");
  const data = randomBytes(3_000_000);
  for (const [content, options] of [
    [new Blob([data]), {}],
    [new Blob([data]), { gzip: true }],
    [new Blob([data]).stream(), {}],
  ]) {
    await files.write("big", "");
    assert.equal(await files.read("big"), "");
    await files.write("big", content, options);
    assert.ok(data.equals(await files.read("big", { format: "bytes" })));
  }
  assert.equal((await files.read("big", { format: "blob" })).size, data.length);
  const stream = await files.read("big", { format: "stream" });
  assert.ok(data.equals(Buffer.from(await new Response(stream).arrayBuffer())));
  const paths = ['x/"q";\\.txt', "/tmp/ü"];
  const many = await files.writeFiles(paths.map((path) => ({ path, data: path })));
  assert.deepEqual(await Promise.all(paths.map((path) => files.read(path))), paths);
  assert.equal(many[1].name, "ü");
});

test("folders", async () => {
  assert.deepEqual([await files.makeDir("a/b"), await files.makeDir("a/b")], [true, false]);
  await files.write("a/file", "123");
  assert.equal((await files.rename("a/file", "a/b/moved")).path, "/home/user/a/b/moved");
  const listed = await files.list("a", { depth: 2 });
  assert.deepEqual(
    listed.map((entry) => `${entry.type} ${entry.name}`),
    ["dir b", "file moved"],
  );
  const info = await files.getInfo("a/b/moved");
  assert.deepEqual([info.size, info.mode, info.owner], [3, 0o644, "user"]);
  assert.ok(Date.now() - info.modifiedTime < 3_600_000);
  await assert.rejects(files.read("a"), InvalidArgumentError);
  await files.remove("a");
  assert.equal(await files.exists("a"), false);
  await assert.rejects(files.read("a"), FileNotFoundError);
  await assert.rejects(files.list("a"), FileNotFoundError);
});

test("a watch", async () => {
  await files.makeDir("top");
  let tell;
  const told = new Promise((resolve) => (tell = resolve));
  const onEvent = (event) => event.type === "write" && tell(event);
  const watch = await files.watchDir("top", onEvent, { includeEntry: true });
  await files.write("top/new", "12");
  assert.deepEqual([(await told).name, (await told).entry.size], ["new", 2]);
  await watch.stop();
  await assert.rejects(files.watchDir("missing", onEvent), FileNotFoundError);
});

test("signed URLs", async () => {
  const body = new FormData();
  body.append("file", new Blob(["sent"]), "named by the form");
  const upload = await sandbox.uploadUrl(undefined, { useSignatureExpiration: 99 });
  assert.ok((await fetch(upload, { method: "POST", body })).ok);
  const download = await sandbox.downloadUrl("named by the form");
  assert.equal(await (await fetch(download)).text(), "sent");
  assert.equal((await fetch(download, { method: "POST", body })).status, 401);
});

import assert from "node:assert/strict";
import { test } from "node:test";
import { CommandExitError, InvalidArgumentError, NotFoundError, Sandbox, TimeoutError } from "e2b";

const sandbox = await Sandbox.create({ envs: { A: "1" } });
const { commands, files, git, pty } = sandbox;
const bytes = (text) => new TextEncoder().encode(text);

test("output, exits and refusals", async () => {
  let seen = "";
  const options = { envs: { B: "ü" }, cwd: "/tmp", onStdout: (text) => (seen += text) };
  const done = await commands.run("echo $A$B $PWD; echo oh >&2", options);
  assert.deepEqual([done.stdout, done.stderr, done.exitCode, seen], ["1ü /tmp\n", "oh\n", 0, "1ü /tmp\n"]);
  await assert.rejects(commands.run("exit 3"), (error) => {
    return error instanceof CommandExitError && error.exitCode === 3;
  });
  await assert.rejects(commands.run("true", { cwd: "/nowhere" }), InvalidArgumentError);
  await assert.rejects(commands.run("true", { user: "root" }), /no user `root`/);
  await assert.rejects(commands.run("sleep 99", { timeoutMs: 300 }), TimeoutError);
});

test("background commands and their input", async () => {
  const first = await commands.run("read a; echo $a$(cat)", { background: true, stdin: true });
  await first.sendStdin("a");
  await first.disconnect();
  const listed = (await commands.list()).find((one) => one.pid === first.pid);
  assert.equal(listed.args[2], "read a; echo $a$(cat)");
  const again = await commands.connect(first.pid);
  await commands.sendStdin(first.pid, bytes("b\n"));
  const input = commands.streamInput(first.pid);
  await input.send("c");
  await input.send(bytes("d"));
  await input.close();
  await again.closeStdin();
  assert.equal((await again.wait()).stdout, "abcd\n");
  assert.deepEqual([again.exitCode, again.stdout, again.stderr, again.error], [0, "abcd\n", "", undefined]);
  await assert.rejects(commands.closeStdin(first.pid), NotFoundError);
  const sleeper = await commands.run("sleep 99", { background: true, timeoutMs: 0 });
  assert.deepEqual([await sleeper.kill(), await commands.kill(sleeper.pid)], [true, false]);
  await assert.rejects(sleeper.wait(), CommandExitError);
});

test("a terminal", async () => {
  let shown = "";
  const onData = (data) => (shown += Buffer.from(data));
  const first = await pty.create({ cols: 100, rows: 30, onData() {} });
  await first.disconnect();
  const again = await pty.connect(first.pid, { onData });
  await pty.resize(first.pid, { cols: 77, rows: 11 });
  await pty.sendInput(first.pid, bytes("stty size\n"));
  const input = pty.streamInput(first.pid);
  await input.send("exit\n");
  await input.close();
  await again.wait();
  assert.match(shown, /11 77\r\n/);
  assert.equal(await pty.kill((await pty.create({ cols: 9, rows: 9, onData })).pid), true);
});

test("git", async () => {
  await git.configureUser("Ann", "ann@example.test");
  await git.init("origin.git", { bare: true, initialBranch: "main" });
  await git.init("one", { initialBranch: "main" });
  await git.remoteAdd("one", "origin", "/home/user/origin.git");
  assert.equal(await git.remoteGet("one", "origin"), "/home/user/origin.git");
  await files.write("one/a.txt", "first");
  await git.add("one");
  await git.commit("one", "First");
  await git.push("one", { remote: "origin", branch: "main" });
  await git.clone("/home/user/origin.git", { path: "two" });
  await git.createBranch("two", "side");
  assert.equal((await git.branches("two")).currentBranch, "side");
  await git.checkoutBranch("two", "main");
  await git.deleteBranch("two", "side");
  assert.deepEqual((await git.branches("two")).branches, ["main"]);
  await files.write("two/a.txt", "lost");
  await git.restore("two", { paths: ["a.txt"] });
  assert.equal(await files.read("two/a.txt"), "first");
  await git.commit("one", "Second", { allowEmpty: true });
  await git.push("one");
  await git.pull("two");
  await git.reset("two", { mode: "hard", target: "HEAD~" });
  assert.equal((await git.status("two")).behind, 1);
  await git.setConfig("a.b", "c d");
  assert.equal(await git.getConfig("a.b"), "c d");
  await git.dangerouslyAuthenticate({ username: "ann", password: "word", host: "git.test" });
  assert.equal(await files.read(".git-credentials"), "https://ann:word@git.test\n");
});

// The cases of test_sdk_typescript.py. Arguments: the name of one, and JSON for it.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readdir, readFile, writeFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import * as sdk from "../../../sdk/typescript/dist/index.js";

const { Provost } = sdk;
const { equal, deepEqual } = assert;

async function until(condition) {
  while (!(await condition())) {
    await sleep(10);
  }
}

function refused(attempt, Kind, cause) {
  return assert.rejects(
    async () => attempt(),
    (error) => error instanceof Kind && error.message.includes(cause),
  );
}

const cases = {
  async a_run_gives_its_outcome_and_its_records() {
    const client = new Provost();
    const checks = ["python3 -m unittest", { type: "changes", only: ["src/**"] }];
    equal((await client.run("true", { workspace: ".", checks })).ok, false);
    const labels = { try: "2 & 3" };
    const fixed = await client.run("./fix.sh", { workspace: ".", checks, labels });
    deepEqual([fixed.ok, fixed.verdict, fixed.exit_code], [true, "verified", 0]);
    const [listed, ...others] = await client.operations({ labels });
    deepEqual([listed.operation_id, others], [fixed.operation_id, []]);
    const operation = client.operation(fixed.operation_id);
    equal((await operation.record()).summary, fixed.summary);
    equal((await operation.explain()).failed_stage, null);
    const patch = (await operation.artifacts()).find(({ kind }) => kind === "patch");
    await client.saveArtifact(patch.artifact_id, "fix.diff");
    assert.match(await readFile("fix.diff", "utf8"), /% 400/);

    const argv = ["sh", "-c", 'od -An -tx1; echo "$0" >&2; exit 3', "$a'é"];
    const { ok, exit_code, stdout, stderr } = await client.run(argv, { stdin: Uint8Array.of(255) });
    deepEqual([ok, exit_code, stdout, stderr], [false, 3, " ff\n", "$a'é\n"]);
    const denied = await client.submit({ action: { type: "exec", argv: ["shred", "x"] } });
    deepEqual([denied.ok, denied.state], [false, "denied"]);
    const long = await client.run("head -c 1000000 /dev/zero");
    equal((await client.operation(long.operation_id).output()).length, 1000000);
  },

  async an_environment_through_its_life() {
    const client = new Provost();
    const dev = await client.createEnvironment({ name: "dev", env: { A: "1" } });
    const odd = "in/a b+c&d%#?é.sh";
    await dev.writeFile(odd, "echo $A $B\n", { mode: 0o755 });
    await dev.editFile(odd, "$", "-$", { all: true });
    const options = { cwd: "in", env: { B: "2" } };
    equal((await dev.exec([`./${odd.slice(3)}`], options)).stdout, "-1 -2\n");
    await dev.moveFile(odd, "moved");
    await dev.removeFile("in", { recursive: true });
    equal((await dev.listFiles()).map(({ path }) => path).join(), "moved");
    await refused(() => dev.readFile("absent"), sdk.NotFoundError, "absent");

    await dev.update({ idle_ttl_ms: 90_000 });
    equal((await dev.heartbeat()).idle_ttl_ms, 90_000);
    await dev.pause();
    equal((await client.environment("dev")).record.state, "paused");
    await dev.resume();
    equal((await dev.refresh()).state, "ready");
    const snapshot = await dev.snapshot();
    deepEqual(await client.snapshots({ environment: "dev" }), [snapshot]);
    const { snapshot_id } = snapshot;
    for (const copy of [await dev.fork(), await client.createEnvironment({ snapshot_id })]) {
      equal(String(await copy.readFile("moved", { size: 4 })), "echo");
      equal((await copy.destroy({ discard: true })).state, "destroyed");
    }
    await client.removeSnapshot(snapshot_id);
    assert((await dev.verify({ checks: ["test -x moved"] })).ok);
    equal((await client.environments()).length, 1);
    await dev[Symbol.asyncDispose]();
    deepEqual(await client.environments(), []);
  },

  async a_running_command_can_be_reached() {
    const client = new Provost();
    const script = "trap 'exit 7' USR1; read word; echo $word; stty size; sleep 90 & wait";
    const operation = await client.start(script, { terminal: { rows: 10, columns: 20 } });
    await until(async () => (await operation.observe()).state === "running");
    await operation.resize(30, 40);
    await operation.sendInput("hello\n");
    await until(async () => (await operation.output()).includes("30 40"));
    await operation.signal("SIGUSR1");
    equal((await operation.wait()).exit_code, 7);
    equal((await operation.stream({ stdout_offset: 14 }).next()).value.text, "30 40\r\n");

    const halves = await client.start("printf '\\303'; read _; printf '\\251\\303'", {
      input: true,
    });
    const texts = [];
    for await (const { text, offset } of halves.stream()) {
      texts.push(text);
      if (offset === 0) {
        await halves.sendInput("", { end: true });
      }
    }
    equal(texts.join("|").replace("||", "|"), "|é|\ufffd");

    const sleeper = await client.start("echo; sleep 90");
    await until(async () => (await sleeper.output()).length);
    await assert.rejects(sleeper.wait({ signal: AbortSignal.timeout(20) }), /timeout/);
    equal((await sleeper.observe()).state, "running");
    equal((await sleeper.cancel()).state, "cancelled");
  },

  async a_caller_that_leaves_stops_its_command() {
    const client = new Provost();
    const leaving = new AbortController();
    const on_output = () => leaving.abort(new Error("enough"));
    const { signal } = leaving;
    await refused(() => client.run("echo; sleep 90", { on_output, signal }), Error, "enough");
    await refused(() => client.run("never", { signal }), Error, "enough");
    const failing = { on_output: () => Promise.reject(new RangeError("full")) };
    await refused(() => client.run("echo; sleep 90", failing), RangeError, "full");
    equal((await client.operations()).map(({ state }) => state).join(), "cancelled,cancelled");
  },

  async profiles() {
    const client = new Provost();
    const passphrase = "a made-up passphrase";
    const made = await client.createProfile({ name: "shop", hosts: ["api.test"] });
    const file = await client.exportProfile("shop", passphrase);
    deepEqual(await client.importProfile(file, passphrase, { replace: true }), made);
    deepEqual([await client.profiles(), await client.profile(made.profile_id)], [[made], made]);
    equal((await client.revokeProfile("shop")).status, "revoked");
  },

  async approvals() {
    const owner = new Provost();
    const terms = { tenant: "default", user: "buyer", role: "agent" };
    const agent = new Provost({ token: (await owner.request("POST", "/v1/tokens", terms)).token });
    assert((await agent.capabilities()).some(({ name }) => name === "orders.create"));
    const parked = await agent.call("orders.create", { sku: "A" });
    const { approval_id } = parked.observation;
    await assert.rejects(agent.approve(approval_id), sdk.ForbiddenError);
    equal((await owner.deny(approval_id, "too dear")).state, "denied");
    equal((await agent.operation(parked.operation_id).wait()).state, "denied");

    const waiting = agent.call("orders.create", { sku: "B" }, { wait_for_approval: true });
    await until(async () => (await owner.approvals()).length);
    await owner.approve((await owner.approvals())[0].approval_id);
    assert((await waiting).ok);

    const create = () => owner.createEnvironment({ network: { level: "open" } });
    const refusal = await create().catch((error) => error);
    assert(refusal instanceof sdk.ApprovalRequiredError, refusal);
    await owner.approve(refusal.approval_id);
    equal((await create()).record.state, "ready");
  },

  async bad_input_is_refused_with_its_cause() {
    const client = new Provost();
    const run = (options) => () => client.run("cat", options);
    await client.run("true", { operation_id: "taken" });
    await refused(run({ memory_md: 1 }), sdk.InvalidError, "memory_mb");
    await refused(run({ workspace: ".", hide: ".env" }), sdk.InvalidError, "list");
    await refused(run({ operation_id: "taken" }), sdk.ConflictError, "taken");
    await refused(run({ stdin: "x".repeat(17 * 2 ** 20) }), sdk.TooLargeError, "16");
    await refused(() => client.environment(".."), sdk.InvalidError, "names none");
    await refused(() => client.request("GET", "v1/doctor"), sdk.InvalidError, "must start");
    await refused(() => client.operation("absent").wait(), sdk.NotFoundError, "absent");
    await refused(() => new Provost({ token: "" }), sdk.InvalidError, "token");
    await refused(() => new Provost({ url: "localhost:1" }), sdk.InvalidError, "URL");
    await refused(() => new Provost({ url: "http://a:b@a.test" }), sdk.InvalidError, "no user");
    const stranger = new Provost({ token: "made-up" });
    await refused(() => stranger.run("true"), sdk.UnauthenticatedError, "token");
    process.env.PATH = "/nowhere";
    const homeless = new Provost({ home: "empty" });
    await refused(() => homeless.run("true"), sdk.UnreachableError, "provost daemon start");
  },

  async print_pid() {
    console.log((await new Provost().request("GET", "/v1/daemon")).pid);
  },

  async upload({ listing, hide, expected }) {
    const client = new Provost();
    const absolute = [...hide.slice(2), ".env", `${process.cwd()}/top.txt`];
    for (const patterns of [hide, absolute]) {
      equal((await client.run(listing, { workspace: ".", hide: patterns })).stdout, expected);
    }
    equal((await client.request("GET", "/v1/uploads")).length, 1);
    for (const options of [{ workspace: ".." }, { workspace: "absent" }, { hide: ["{a,b}"] }]) {
      await assert.rejects(client.run("true", { workspace: ".", ...options }), sdk.InvalidError);
    }
    await refused(() => new Provost({ url: "https://other.test" }), sdk.InvalidError, "is for");
    delete process.env.PROVOST_CA_FILE;
    await refused(() => new Provost().run("true"), sdk.UnreachableError, "PROVOST_CA_FILE");
  },

  async repeat({ counting, counted }) {
    const client = new Provost();
    const dev = await client.createEnvironment({ workspace: "." });
    await dev.editFile("a", "a", "aa");
    const seen = { stdout: "", stderr: "" };
    const on_output = ({ stream, text }) => {
      seen[stream] += text;
    };
    const outcome = await dev.exec(`${counting}; seq 900 >>long`, {
      on_output,
      artifacts: ["long"],
    });
    deepEqual(seen, counted);
    equal(`${await dev.readFile("runs")}${await dev.readFile("a")}`, "\naa");
    const kept = outcome.observation.artifacts.find(({ path }) => path === "long");
    await client.saveArtifact(kept.artifact_id, "long");
    deepEqual(await readFile("long"), await dev.readFile("long"));
    equal((await client.environments()).length, 1);
    equal((await dev.destroy()).state, "destroyed");
  },

  async stream_through_cuts() {
    const client = new Provost({ retries: 1 });
    const operation = await client.start("seq 300000");
    const blocks = [];
    await operation.wait({ on_output: ({ data }) => blocks.push(data) });
    assert(Buffer.concat(blocks).equals(await operation.output()));
  },

  async do_not_repeat() {
    const client = new Provost({ retries: 1 });
    const dev = await client.createEnvironment();
    const loss = await dev.exec("echo ran").catch((error) => error);
    assert(loss instanceof sdk.ReplyLostError, loss);
    equal((await client.operation(loss.operation_id).wait()).stdout, "ran\n");
    const operation = await dev.start("cat", { input: true });
    await assert.rejects(operation.sendInput("a"), sdk.ReplyLostError);
    await assert.rejects(dev.fork(), sdk.ReplyLostError);
  },

  async may_have_run() {
    const client = new Provost();
    const loss = await client.run("echo ran").catch((error) => error);
    assert(loss instanceof sdk.ReplyLostError && loss.message.includes("stopping"), loss);
    equal((await client.operation(loss.operation_id).wait()).stdout, "ran\n");
  },

  async transfers({ write_secret }) {
    const dev = await new Provost().createEnvironment();
    const large = randomBytes(5 * 2 ** 20);
    await writeFile("large", large, { mode: 0o700 });
    await dev.uploadFile("large", "/tmp/large");
    equal((await dev.stat("/tmp/large")).mode, "0700");
    await dev.downloadFile("/tmp/large", "copy");
    assert((await readFile("copy")).equals(large));
    deepEqual(await dev.readFile("/tmp/large", { offset: large.length - 5 }), large.subarray(-5));

    await refused(() => dev.writeFile("/usr/x", large), sdk.ForbiddenError, "/usr/x");
    await refused(() => dev.downloadFile("absent", "other"), sdk.NotFoundError, "absent");
    await dev.exec(write_secret);
    await refused(() => dev.downloadFile("key", "other"), sdk.ConflictError, "secret");
    deepEqual(await readdir("."), ["copy", "large"]);
  },

  async folders_and_watches() {
    const client = new Provost();
    const dev = await client.createEnvironment();
    for await (const change of dev.watch(".", { recursive: true })) {
      if (change.event !== "watching") {
        deepEqual(change, { event: "created", path: "a" });
        break;
      }
      await dev.makeFolder("a");
    }
    deepEqual(await client.operations({ state: "running" }), []);
    await dev.makeFolder("a");
    await dev.writeFile("a/file", "");
    await refused(() => dev.makeFolder("a/file"), sdk.ConflictError, "a/file");
    await refused(() => dev.watch("absent").next(), sdk.NotFoundError, "absent");
    for await (const { event } of dev.watch(".", { timeout_ms: 100 })) {
      equal(event, "watching");
    }
  },

  async tasks() {
    const client = new Provost();
    const dev = await client.createEnvironment();
    const report = await dev.runTask([
      { name: "add", command: "echo >>runs" },
      { name: "look", action: { type: "exec", argv: ["true"] }, checks: ["test -s runs"] },
    ]);
    deepEqual([report.verdict, String(await dev.readFile("runs"))], ["verified", "\n"]);

    const leaving = new AbortController();
    const steps = ["a", "b"].map((name) => ({ name, command: "sleep 90" }));
    const running = client.runTask(steps, { run_id: "left", signal: leaving.signal });
    await until(async () => (await client.operations({ run_id: "left" })).length);
    leaving.abort(new Error("enough"));
    await refused(() => running, Error, "enough");
    equal((await client.report("left")).state, "stopped");
  },

  async retry_after() {
    const refusal = await new Provost({ retries: 0 }).run("true").catch((error) => error);
    assert(refusal instanceof sdk.OverQuotaError, refusal);
    equal(refusal.retry_after, 1);
    const signal = AbortSignal.timeout(0);
    await assert.rejects(new Provost().run("true", { signal }), /timeout/);
    const began = performance.now();
    assert((await new Provost().run("true")).ok);
    assert(performance.now() - began > 900);
  },
};

const [name, given = "{}"] = process.argv.slice(2);
await cases[name](JSON.parse(given));

import assert from "node:assert/strict";
import { test } from "node:test";
import { E2B, NotFoundError, Sandbox, TimeoutError } from "@e2b/code-interpreter";
import { E2B as CoreE2B } from "e2b";

// After a refused cell, the SDK leaves the timer of its request running, and Node would wait for it.
const noTimer = { requestTimeoutMs: 0 };

test("cells keep their state, and tell their output, results and errors", async () => {
  const sandbox = await Sandbox.create();
  const seen = [];
  const first = await sandbox.runCode("import os; x = [os.environ['A']]; print('ü'); x", {
    envs: { A: "b" },
    onStdout: (output) => seen.push(output.line),
    onResult: (result) => seen.push(result.json),
  });
  assert.deepEqual([seen, first.text, first.executionCount], [["ü\n", ["b"]], "['b']", 1]);
  const failed = await sandbox.runCode("1 / 0", { onError: (error) => seen.push(error.name) });
  assert.equal(seen.at(-1), "ZeroDivisionError");
  assert.match(failed.error.traceback, /1 \/ 0/);

  await assert.rejects(sandbox.runCode("while True: pass", { timeoutMs: 300 }), TimeoutError);
  assert.equal((await sandbox.runCode("x[0]")).text, "b");
  const refused = sandbox.runCode("1", { language: "cobol", ...noTimer });
  await assert.rejects(refused, /kernelspec for `cobol`/);
});

test("contexts are made, listed, restarted and removed", async () => {
  const sandbox = await Sandbox.create();
  const context = await sandbox.createCodeContext({ language: "bash", cwd: "/tmp" });
  const output = async (code) => (await sandbox.runCode(code, { context })).logs.stdout.join("");
  assert.equal(await output("x=1; pwd"), "/tmp\n");
  assert.equal(await output("echo $x"), "1\n");
  assert.deepEqual((await sandbox.listCodeContexts()).at(-1), context);
  await sandbox.restartCodeContext(context);
  assert.equal(await output("echo $x"), "\n");
  await sandbox.removeCodeContext(context.id);
  await assert.rejects(sandbox.runCode("true", { context, ...noTimer }), NotFoundError);
});

test("a client object needs no variables", async () => {
  const { E2B_API_KEY: apiKey, E2B_API_URL: apiUrl } = process.env;
  process.env.E2B_API_KEY = `e2b_${"0".repeat(40)}`;
  const options = { apiKey, apiUrl, sandboxUrl: apiUrl };
  const sandbox = await new E2B(options).Sandbox.create();
  const done = await sandbox.runCode("echo $((6 * 7))", { language: "bash" });
  assert.deepEqual(done.logs.stdout, ["42\n"]);
  assert.ok(await new CoreE2B(options).Sandbox.kill(sandbox.sandboxId));
});

import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { BuildError, Sandbox, Template, waitForPort, waitForProcess, waitForURL } from "e2b";

const image = process.env.IMAGE;
const start = () => Template({ fileContextPath: process.cwd() });

// What a command prints in one more step on top of the template.
async function printed(name, command) {
  const lines = [];
  const template = Template().fromTemplate(name).skipCache().runCmd(`(${command}) | sed 's/^/=/'`);
  await Template.build(template, "probe", { onBuildLogs: (entry) => lines.push(entry.message) });
  return lines.filter((line) => line.startsWith("=")).map((line) => line.slice(1));
}

async function ended(build) {
  for (;;) {
    const status = await Template.getBuildStatus(build);
    if (status.status !== "building") return status;
    await sleep(20);
  }
}

test("every kind of step shapes the template", async () => {
  mkdirSync("src/deep", { recursive: true });
  writeFileSync("src/deep/a.txt", "a\n");
  writeFileSync("b.txt", "b\n");
  const template = start()
    .fromImage(image)
    .setUser("worker")
    .setWorkdir("/srv")
    .setEnvs({ WHERE: "$PWD" })
    .copy("src", "code")
    .copyItems([{ src: "*.txt", dest: "c.txt", mode: 0o600 }])
    .makeDir(["old", "gone"])
    .rename("old", "new")
    .remove("gone", { recursive: true })
    .makeSymlink("code/deep", "link")
    .pipInstall("a")
    .npmInstall("b")
    .bunInstall("c")
    .aptInstall("d")
    .gitClone("https://git.test/r");
  const build = await Template.build(template, "app", { tags: ["default", "v1"] });
  assert.deepEqual(await printed("app:v1", "echo $WHERE *; cat link/a.txt c.txt /calls"), [
    ...["/srv c.txt code link new", "a", "b", "root pip install a", "worker npm install b"],
    ...["worker bun install c", "root apt-get update", "root apt-get install -y d"],
    "worker git clone https://git.test/r",
  ]);
  assert.equal(JSON.parse(await Template.toJSON(template)).fromImage, image);
  assert.match(Template.toDockerfile(template), /WORKDIR \/srv/);

  assert.equal((await Template.assignTags("app:v1", "prod")).buildId, build.buildId);
  await Template.removeTags("app", "v1");
  const tags = await Template.getTags(build.templateId);
  assert.deepEqual(
    tags.map(({ tag }) => tag),
    ["default", "prod"],
  );
  assert.ok(await Template.exists("app"));
  assert.equal(await Template.aliasExists("app:v1"), false);
  assert.ok(await (await Sandbox.create("app:prod")).isRunning());
});

test("every base can be built on", async () => {
  const systems = ["Debian", "Ubuntu", "Fedora", "Alpine", "Arch", "Python", "Node", "Bun", "Base"];
  for (const template of [
    ...systems.map((system) => start()[`from${system}Image`]()),
    start().fromGCPRegistry(image, { serviceAccountJSON: { key: "k" } }),
    start().fromDockerfile("FROM python:3\nRUN pip install six"),
    start().fromTemplate("mcp-gateway").addMcpServer("exa"),
  ]) {
    const status = await ended(await Template.buildInBackground(template, "any"));
    assert.equal(status.status, "ready", status.reason?.message);
  }
  assert.deepEqual(await printed("any", "cat /calls"), ["root mcp-gateway pull exa"]);
});

test("a start command is ready before the sandbox is", async () => {
  const serve = "echo up >index.html; exec httpd -f -p 8000";
  await Template.build(start().fromImage(image).setStartCmd(serve, waitForPort(8000)), "site");
  for (const ready of [waitForURL("http://localhost:8000"), waitForProcess("httpd")]) {
    await Template.build(start().fromTemplate("site").setReadyCmd(ready), "child");
  }
  assert.ok(await (await Sandbox.create("child")).isRunning());
});

test("a failed build says why", async () => {
  const keys = { accessKeyId: "id", secretAccessKey: "key", region: "eu" };
  const container = start().fromTemplate("devcontainer").betaDevContainerPrebuild("/w");
  for (const [template, message] of [
    [start().fromImage(image).runCmd("echo broken; false"), /step 1\/1 .*\nbroken$/],
    [start().fromAWSRegistry(image, keys), /`aws` are not supported/],
    [container.betaSetDevContainerStart("/w"), /sudo: not found/],
  ]) {
    await assert.rejects(
      Template.build(template, "bad"),
      (error) => error instanceof BuildError && message.test(error.message),
    );
  }
});

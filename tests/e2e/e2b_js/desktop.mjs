import assert from "node:assert/strict";
import { once } from "node:events";
import { get } from "node:http";
import { after, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { E2B } from "@e2b/desktop";

const desktop = await new E2B().Sandbox.create({ resolution: [900, 700] });
after(() => desktop.kill());

/** @param {() => Promise<unknown>} condition */
async function until(condition) {
  while (!(await condition().catch(() => false))) {
    await setTimeout(50);
  }
}

/** @param {string} title */
function focusOn(title) {
  return until(async () =>
    (await desktop.getWindowTitle(await desktop.getCurrentWindowId())).includes(title),
  );
}

/** The ways in that the stream's VNC server offers, asked over noVNC's WebSocket. */
async function waysIn() {
  const headers = {
    Host: new URL(desktop.stream.getUrl()).host,
    Connection: "Upgrade",
    Upgrade: "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": Buffer.alloc(16).toString("base64"),
  };
  const request = get(`${process.env.E2B_API_URL}/websockify`, { headers });
  const [, socket, head] = await once(request, "upgrade");
  socket.unshift(head);
  /** @param {number} size */
  const frameOf = async (size) => {
    await until(async () => socket.read(0) === null && socket.readableLength >= 2 + size);
    return socket.read(2 + size).subarray(2);
  };
  const version = await frameOf(12);
  assert.equal(version.toString(), "RFB 003.008\n");
  // A binary frame with a mask of zeros.
  socket.write(Buffer.concat([Buffer.from([0x82, 0x80 + 12, 0, 0, 0, 0]), version]));
  const [, ...ways] = await frameOf(2);
  socket.destroy();
  return ways;
}

test("screenshots have the chosen size", async () => {
  assert.deepEqual(await desktop.getScreenSize(), { width: 900, height: 700 });
  for (const format of ["bytes", "blob", "stream"]) {
    const png = Buffer.from(await new Response(await desktop.screenshot(format)).arrayBuffer());
    assert.deepEqual([png.readUInt32BE(16), png.readUInt32BE(20)], [900, 700]);
  }
});

test("the mouse and the keys reach a program", async () => {
  await desktop.commands.run("stdbuf -oL xev -geometry 500x400+100+100 >events &");
  await focusOn("Event Tester");
  await desktop.leftClick(300, 300);
  await desktop.rightClick(310, 300);
  await desktop.middleClick(320, 300);
  await desktop.doubleClick(330, 300);
  await desktop.moveMouse(340, 310);
  assert.deepEqual(await desktop.getCursorPosition(), { x: 340, y: 310 });
  await desktop.scroll("up", 2);
  await desktop.mousePress("right");
  await desktop.mouseRelease("right");
  await desktop.drag([350, 320], [450, 420]);
  await desktop.write("hi");
  await desktop.wait(1);
  await desktop.press(["ctrl", "enter"]);
  assert.ok(await desktop.waitAndVerify("grep Return events", () => true, 60));

  const events = await desktop.files.read("events");
  /** @param {RegExp} pattern */
  const seen = (pattern) => [...events.matchAll(pattern)].map((found) => found.slice(1).join("b"));
  assert.equal(
    seen(/ButtonRelease.*\n.*root:\((\d+),.*\n.*button (\d)/g).join(" "),
    "300b1 310b3 320b2 330b1 330b1 340b4 340b4 340b3 450b1",
  );
  assert.deepEqual(seen(/KeyPress.*\n.*\n.*keysym \w+, (\w+)/g), ["h", "i", "Control_L", "Return"]);
});

test("programs and files open", async () => {
  await desktop.launch("debian-xterm");
  await focusOn("xterm");
  assert.deepEqual(await desktop.getApplicationWindows("xterm"), [
    await desktop.getCurrentWindowId(),
  ]);
  await desktop.files.write([
    {
      path: ".local/share/applications/reader.desktop",
      data: "[Desktop Entry]\nType=Application\nName=Reader\nExec=xterm -T %f -e tail -f %f\n",
    },
    { path: ".config/mimeapps.list", data: "[Default Applications]\ntext/plain=reader.desktop\n" },
    { path: "note.txt", data: "words\n" },
  ]);
  await desktop.open("note.txt");
  await focusOn("note.txt");
});

test("the stream asks for a password if told to", async () => {
  await desktop.stream.start();
  assert.deepEqual(await waysIn(), [1]);
  await desktop.stream.stop();
  await until(() => desktop.commands.run("! pgrep -x 'x11vnc|websockify'"));
  await desktop.stream.start({ requireAuth: true });
  assert.equal(desktop.stream.getAuthKey().length, 16);
  assert.deepEqual(await waysIn(), [2]);
});

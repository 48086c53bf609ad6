// The cases of test_sdk_screens.py, test_desktop_entry_points.py and test_one_session.py.
// Arguments: a name, and JSON for it.

import assert from "node:assert/strict";
import { InvalidError, Provost } from "../../../sdk/typescript/dist/index.js";

/** @param {Omit<import("../../../sdk/typescript/types.js").PageCheck, "type">} conditions */
function expecting(conditions) {
  return { checks: [{ type: /** @type {const} */ ("page"), ...conditions }] };
}

/** @param {Promise<import("../../../sdk/typescript/dist/index.js").StepOutcome>} step */
async function done(step) {
  const outcome = await step;
  assert(outcome.ok, `${outcome.summary}\n${outcome.stderr}`);
  return outcome;
}

const cases = {
  /** @param {{ url: string }} given */
  async every_browser_verb({ url }) {
    const { browser } = await new Provost().environment("web");
    const { text } = await done(browser.navigate(url, { snapshot: true }));
    const cup = text.match(/"Cup".*\[ref=(\w+)\]/)?.[1] ?? "";
    await done(browser.type({ name: "Name" }, "Ada"));
    await done(browser.click({ name: "Sign" }, expecting({ response: { url: "/entries" } })));
    assert.equal((await browser.click({ name: "Hidden" })).refused, "covered");
    await done(browser.press("Escape", { name: "Name", ...expecting({ text: "Escaped" }) }));
    await done(browser.select({ name: "Mood" }, "glad", expecting({ text: "Mood glad" })));
    await done(browser.hover({ name: "Hint" }, expecting({ text: "Hovered" })));
    await done(browser.drag({ name: "Pen" }, cup, expecting({ text: "Dropped" })));
    assert.equal((await browser.click({ name: "Ask" })).page?.dialog?.message, "Who?");
    await done(browser.dialog({ accept: true, text: "Bo", ...expecting({ text: "Called Bo" }) }));
    for (const upload of ["local.bin", { name: "made.bin", content: Buffer.from([0, 255]) }]) {
      await done(browser.upload({ name: "Photo" }, upload));
      await done(
        browser.wait({ text: `Sent ${typeof upload === "string" ? upload : upload.name}` }),
      );
    }
    const files = await browser.downloads(await done(browser.click({ name: "Export" })));
    assert.deepEqual([...(files.get("export.bin") ?? [])], [...Array(256).keys()]);
    assert.equal((await browser.screenshot()).image?.toString("latin1", 1, 4), "PNG");

    await done(browser.startRecording());
    await done(browser.viewport(500, 400, expecting({ text: "Width 500" })));
    await done(browser.scroll({ dy: 900, ...expecting({ text: "Scrolled" }) }));
    assert((await browser.recordings(await done(browser.stopRecording()))).size > 0);
    assert((await browser.cookies()).text.includes("visited"));
    await done(browser.clearCookies());

    await done(browser.navigate(`${url}long`));
    assert((await browser.snapshot({ budget: 200_000 })).text.includes("Link number 500"));
    await done(browser.back(expecting({ url: "/" })));
    await done(browser.forward(expecting({ url: "/long" })));
    const first = (await done(browser.reload())).page?.tab ?? "";
    const second = (await done(browser.openTab(url))).page?.tab;
    await done(browser.switchTab(first, expecting({ url: "/long" })));
    await done(browser.closeTab(second));
    assert(!(await browser.tabs()).text.includes("Guestbook"));
    await assert.rejects(browser.click("e1", { clicks: 4 }), InvalidError);
  },

  /** @param {{ environment: string }} given */
  async every_desktop_verb({ environment }) {
    const { desktop } = await new Provost().environment(environment);
    const here = { window: "Ledger", relative: true };
    await done(desktop.wait({ window: "Ledger" }));
    await done(desktop.resize(1000, 700));
    await done(desktop.focus("Ledger"));
    assert.equal((await desktop.windows()).desktop?.windows[0]?.title, "Ledger");
    assert.equal((await desktop.screenshot()).image?.toString("latin1", 1, 4), "PNG");
    await done(desktop.type("Ada", { window: "Ledger" }));
    await done(desktop.press("Enter", { window: "Ledger" }));
    await done(desktop.move(5, 5, here));
    await done(desktop.click(330, 40, here));
    const points = [10, 30].map((x) => ({ x, y: 210 }));
    await done(desktop.drag(points, { ...here, settle_ms: 0 }));
    await done(desktop.scroll(50, 220, { ...here, dy: 100, settle_ms: 0 }));
    assert.equal((await desktop.click(5, 5, { window: "Nothing" })).refused, "not_found");
    await done(desktop.close("Ledger"));
  },

  /** @param {{ verb: "snapshot" | "type" | "hover", text: string }} given */
  async one_step({ verb, text }) {
    const { browser } = await new Provost().environment("web");
    const outcome = await {
      snapshot: () => browser.snapshot(),
      type: () => browser.type({ name: "Name" }, text, { append: true }),
      hover: () => browser.hover({ name: "Hint" }),
    }[verb]();
    console.log(JSON.stringify(outcome.observation));
  },
};

const [name, given = "{}"] = process.argv.slice(2);
await cases[/** @type {keyof cases} */ (name)](JSON.parse(given));

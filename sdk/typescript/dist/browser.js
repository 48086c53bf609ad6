// The browser of a living environment.
import { readFile } from "node:fs/promises";
import { basename } from "node:path";
import { readArtifact } from "./artifacts.js";
import { pathOf } from "./connection.js";
import { invalid } from "./errors.js";
import { Operation } from "./operation.js";
import { takeStep } from "./steps.js";
function located(place = {}) {
    return typeof place === "string" ? { ref: place } : place;
}
async function uploaded(file) {
    const { name, content } = typeof file === "string" ? { name: basename(file), content: await readFile(file) } : file;
    return { name, content_base64: Buffer.from(content).toString("base64") };
}
/** Each verb is one operation. */
export class Browser {
    #connection;
    #environment;
    /** @internal */
    constructor(connection, environment) {
        this.#connection = connection;
        this.#environment = environment;
    }
    /** For Playwright's `connectOverCDP(url, { headers })`. The headers hold the token. */
    cdpEndpoint() {
        const { url, headers } = this.#connection.address;
        if (!url) {
            throw invalid("a CDP client needs a URL; set PROVOST_URL, or run `provost browser connect`");
        }
        const path = pathOf("environments", this.#environment, "/cdp");
        return { url: url.replace(/^http/, "ws") + path, headers };
    }
    navigate(url, options) {
        return this.#step({ verb: "navigate", url }, options);
    }
    back(options) {
        return this.#step({ verb: "back" }, options);
    }
    forward(options) {
        return this.#step({ verb: "forward" }, options);
    }
    reload(options) {
        return this.#step({ verb: "reload" }, options);
    }
    /** The outcome's `text` has the page or the element, as one element a line. */
    snapshot(options) {
        return this.#step({ verb: "snapshot" }, options);
    }
    /** The outcome's `image` has the picture. */
    screenshot(options) {
        return this.#step({ verb: "screenshot" }, options);
    }
    click(place, options) {
        return this.#step({ ...located(place), verb: "click" }, options);
    }
    hover(place, options) {
        return this.#step({ ...located(place), verb: "hover" }, options);
    }
    /** Onto the element with that `ref`, or along a path. */
    drag(place, to, options) {
        const end = typeof to === "string" ? { to_ref: to } : { path: to };
        return this.#step({ ...located(place), ...end, verb: "drag" }, options);
    }
    /** Fills a field with text, or with the environment's secret of that name. */
    type(element, text, options) {
        const typed = typeof text === "string" ? { text } : text;
        return this.#step({ ...located(element), ...typed, verb: "type" }, options);
    }
    /** As in `Enter` or `Control+a`. Without an element it goes where the focus is. */
    press(key, options) {
        return this.#step({ verb: "press", key }, options);
    }
    /** By label or value. */
    select(element, values, options) {
        return this.#step({ ...located(element), verb: "select", values: [values].flat() }, options);
    }
    /** The option `paths` names files of the environment. */
    async upload(element, uploads, options) {
        const files = await Promise.all([uploads].flat().map(uploaded));
        return this.#step({ ...located(element), verb: "upload", files }, options);
    }
    scroll(options) {
        return this.#step({ verb: "scroll" }, options);
    }
    /** For an element, a `text` or a part of the `url`; or until that is `gone`. */
    wait(options) {
        return this.#step({ verb: "wait" }, options);
    }
    /** Answers the open one. `text` is for a prompt. */
    dialog(options) {
        return this.#step({ verb: "dialog" }, options);
    }
    tabs(options) {
        return this.#step({ verb: "tabs" }, options);
    }
    openTab(url, options) {
        return this.#step({ verb: "open_tab", url }, options);
    }
    switchTab(tab, options) {
        return this.#step({ verb: "switch_tab", tab }, options);
    }
    closeTab(tab, options) {
        return this.#step({ verb: "close_tab", tab }, options);
    }
    viewport(width, height, options) {
        return this.#step({ verb: "viewport", width, height }, options);
    }
    /** Lists them without their values. */
    cookies(options) {
        return this.#step({ verb: "cookies" }, options);
    }
    clearCookies(options) {
        return this.#step({ verb: "clear_cookies" }, options);
    }
    startRecording(options) {
        return this.#step({ verb: "start_recording" }, options);
    }
    stopRecording(options) {
        return this.#step({ verb: "stop_recording" }, options);
    }
    /** What that step has downloaded, by name. The page chose the names. */
    downloads(outcome) {
        return this.#files(outcome, "download");
    }
    /** What that `stopRecording` has kept, by name. */
    recordings(outcome) {
        return this.#files(outcome, "recording");
    }
    async #files(outcome, kind) {
        const files = new Map();
        for (const kept of await new Operation(this.#connection, outcome.operation_id).artifacts()) {
            if (kept.kind === kind) {
                files.set(basename(kept.path), await readArtifact(this.#connection, kept.artifact_id));
            }
        }
        return files;
    }
    #step(fields, options = {}) {
        return takeStep(this.#connection, this.#environment, { ...fields, type: "browser" }, options);
    }
}

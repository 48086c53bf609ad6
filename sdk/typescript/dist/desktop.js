// The desktop of a living environment.
import { takeStep } from "./steps.js";
/** Each verb is one operation. A window is named by its id, or by a part of its title. */
export class Desktop {
    #connection;
    #environment;
    /** @internal */
    constructor(connection, environment) {
        this.#connection = connection;
        this.#environment = environment;
    }
    /** The outcome's `image` has the picture. */
    screenshot(options) {
        return this.#step({ verb: "screenshot" }, options);
    }
    /** The outcome's `desktop` lists them. */
    windows(options) {
        return this.#step({ verb: "windows" }, options);
    }
    click(x, y, options) {
        return this.#step({ verb: "click", at: { x, y } }, options);
    }
    move(x, y, options) {
        return this.#step({ verb: "move", at: { x, y } }, options);
    }
    /** From the first point through the others. */
    drag([at, ...path], options) {
        return this.#step({ verb: "drag", at, path }, options);
    }
    scroll(x, y, options) {
        return this.#step({ verb: "scroll", at: { x, y } }, options);
    }
    type(text, options) {
        return this.#step({ verb: "type", text }, options);
    }
    /** As in `Enter` or `Control+s`. */
    press(key, options) {
        return this.#step({ verb: "press", key }, options);
    }
    focus(window, options) {
        return this.#step({ verb: "focus", window }, options);
    }
    /** Asks that window to close. */
    close(window, options) {
        return this.#step({ verb: "close", window }, options);
    }
    /** For a `window`, or until it is `gone`; without one, for a still screen. */
    wait(options) {
        return this.#step({ verb: "wait" }, options);
    }
    /** Of the screen. */
    resize(width, height, options) {
        return this.#step({ verb: "resize", width, height }, options);
    }
    #step(fields, options = {}) {
        return takeStep(this.#connection, this.#environment, { ...fields, type: "desktop" }, options);
    }
}

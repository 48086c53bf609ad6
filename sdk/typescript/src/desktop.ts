// The desktop of a living environment.

import type { DesktopAction, Point } from "../types.js";
import type { Connection } from "./connection.js";
import { type StepOptions, type StepOutcome, takeStep } from "./steps.js";

type Fields<Key extends keyof DesktopAction> = Pick<DesktopAction, Key>;

export interface InputOptions extends StepOptions, Fields<"window" | "seen"> {}

export interface MouseOptions
  extends InputOptions,
    Fields<"relative" | "button" | "modifiers" | "again"> {}

/** Each verb is one operation. A window is named by its id, or by a part of its title. */
export class Desktop {
  readonly #connection: Connection;
  readonly #environment: string;

  /** @internal */
  constructor(connection: Connection, environment: string) {
    this.#connection = connection;
    this.#environment = environment;
  }

  /** The outcome's `image` has the picture. */
  screenshot(options?: StepOptions): Promise<StepOutcome> {
    return this.#step({ verb: "screenshot" }, options);
  }

  /** The outcome's `desktop` lists them. */
  windows(options?: StepOptions): Promise<StepOutcome> {
    return this.#step({ verb: "windows" }, options);
  }

  click(x: number, y: number, options?: MouseOptions & Fields<"clicks">): Promise<StepOutcome> {
    return this.#step({ verb: "click", at: { x, y } }, options);
  }

  move(x: number, y: number, options?: MouseOptions): Promise<StepOutcome> {
    return this.#step({ verb: "move", at: { x, y } }, options);
  }

  /** From the first point through the others. */
  drag([at, ...path]: readonly Point[], options?: MouseOptions): Promise<StepOutcome> {
    return this.#step({ verb: "drag", at, path }, options);
  }

  scroll(x: number, y: number, options: MouseOptions & Fields<"dx" | "dy">): Promise<StepOutcome> {
    return this.#step({ verb: "scroll", at: { x, y } }, options);
  }

  type(text: string, options?: InputOptions): Promise<StepOutcome> {
    return this.#step({ verb: "type", text }, options);
  }

  /** As in `Enter` or `Control+s`. */
  press(key: string, options?: InputOptions): Promise<StepOutcome> {
    return this.#step({ verb: "press", key }, options);
  }

  focus(window: string, options?: StepOptions): Promise<StepOutcome> {
    return this.#step({ verb: "focus", window }, options);
  }

  /** Asks that window to close. */
  close(window: string, options?: StepOptions): Promise<StepOutcome> {
    return this.#step({ verb: "close", window }, options);
  }

  /** For a `window`, or until it is `gone`; without one, for a still screen. */
  wait(options?: StepOptions & Fields<"window" | "gone">): Promise<StepOutcome> {
    return this.#step({ verb: "wait" }, options);
  }

  /** Of the screen. */
  resize(width: number, height: number, options?: StepOptions): Promise<StepOutcome> {
    return this.#step({ verb: "resize", width, height }, options);
  }

  #step(fields: Omit<DesktopAction, "type">, options: StepOptions = {}): Promise<StepOutcome> {
    return takeStep(this.#connection, this.#environment, { ...fields, type: "desktop" }, options);
  }
}

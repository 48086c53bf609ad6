// The browser of a living environment.

import { readFile } from "node:fs/promises";
import { basename } from "node:path";
import type { ArtifactKind, BrowserAction, UploadedFile } from "../types.js";
import { readArtifact } from "./artifacts.js";
import { type Connection, pathOf } from "./connection.js";
import { invalid } from "./errors.js";
import { Operation } from "./operation.js";
import type { Outcome } from "./outcome.js";
import { type StepOptions, type StepOutcome, takeStep } from "./steps.js";

type Fields<Key extends keyof BrowserAction> = Pick<BrowserAction, Key>;

/** The `ref` of a snapshot, or else all that the element must match. */
export type Locator = string | Fields<"ref" | "role" | "name" | "selector" | "within">;

/** A point needs a reason why no element would do. */
export type Place = Locator | Required<Fields<"at" | "reason">>;

/** A local file's path, or a name with its content. */
export type Upload = string | { name: string; content: string | Uint8Array };

export interface ViewOptions
  extends StepOptions,
    Fields<"snapshot" | "find" | "offset" | "budget" | "full_page"> {}

export interface PageOptions extends ViewOptions, Fields<"tab"> {}

export interface ElementOptions extends PageOptions, Fields<"target" | "origin"> {}

export interface PointerOptions extends ElementOptions, Fields<"button" | "modifiers"> {}

function located(place: Place = {}): Omit<BrowserAction, "type" | "verb"> {
  return typeof place === "string" ? { ref: place } : place;
}

async function uploaded(file: Upload): Promise<UploadedFile> {
  const { name, content } =
    typeof file === "string" ? { name: basename(file), content: await readFile(file) } : file;
  return { name, content_base64: Buffer.from(content).toString("base64") };
}

/** Each verb is one operation. */
export class Browser {
  readonly #connection: Connection;
  readonly #environment: string;

  /** @internal */
  constructor(connection: Connection, environment: string) {
    this.#connection = connection;
    this.#environment = environment;
  }

  /** For Playwright's `connectOverCDP(url, { headers })`. The headers hold the token. */
  cdpEndpoint(): { url: string; headers: Record<string, string> } {
    const { url, headers } = this.#connection.address;
    if (!url) {
      throw invalid("a CDP client needs a URL; set PROVOST_URL, or run `provost browser connect`");
    }
    const path = pathOf("environments", this.#environment, "/cdp");
    return { url: url.replace(/^http/, "ws") + path, headers };
  }

  navigate(url: string, options?: PageOptions): Promise<StepOutcome> {
    return this.#step({ verb: "navigate", url }, options);
  }

  back(options?: PageOptions): Promise<StepOutcome> {
    return this.#step({ verb: "back" }, options);
  }

  forward(options?: PageOptions): Promise<StepOutcome> {
    return this.#step({ verb: "forward" }, options);
  }

  reload(options?: PageOptions): Promise<StepOutcome> {
    return this.#step({ verb: "reload" }, options);
  }

  /** The outcome's `text` has the page or the element, as one element a line. */
  snapshot(options?: PageOptions & Exclude<Locator, string>): Promise<StepOutcome> {
    return this.#step({ verb: "snapshot" }, options);
  }

  /** The outcome's `image` has the picture. */
  screenshot(options?: PageOptions & Exclude<Locator, string>): Promise<StepOutcome> {
    return this.#step({ verb: "screenshot" }, options);
  }

  click(place: Place, options?: PointerOptions & Fields<"clicks">): Promise<StepOutcome> {
    return this.#step({ ...located(place), verb: "click" }, options);
  }

  hover(place: Place, options?: PointerOptions): Promise<StepOutcome> {
    return this.#step({ ...located(place), verb: "hover" }, options);
  }

  /** Onto the element with that `ref`, or along a path. */
  drag(
    place: Place,
    to: string | NonNullable<BrowserAction["path"]>,
    options?: PointerOptions,
  ): Promise<StepOutcome> {
    const end = typeof to === "string" ? { to_ref: to } : { path: to };
    return this.#step({ ...located(place), ...end, verb: "drag" }, options);
  }

  /** Fills a field with text, or with the environment's secret of that name. */
  type(
    element: Locator,
    text: string | { secret: string },
    options?: ElementOptions & Fields<"append" | "submit">,
  ): Promise<StepOutcome> {
    const typed = typeof text === "string" ? { text } : text;
    return this.#step({ ...located(element), ...typed, verb: "type" }, options);
  }

  /** As in `Enter` or `Control+a`. Without an element it goes where the focus is. */
  press(key: string, options?: ElementOptions & Exclude<Locator, string>): Promise<StepOutcome> {
    return this.#step({ verb: "press", key }, options);
  }

  /** By label or value. */
  select(
    element: Locator,
    values: string | readonly string[],
    options?: ElementOptions,
  ): Promise<StepOutcome> {
    return this.#step({ ...located(element), verb: "select", values: [values].flat() }, options);
  }

  /** The option `paths` names files of the environment. */
  async upload(
    element: Locator,
    uploads: Upload | readonly Upload[],
    options?: ElementOptions & Fields<"paths">,
  ): Promise<StepOutcome> {
    const files = await Promise.all([uploads].flat().map(uploaded));
    return this.#step({ ...located(element), verb: "upload", files }, options);
  }

  scroll(
    options: PageOptions & Exclude<Locator, string> & Fields<"dx" | "dy" | "at">,
  ): Promise<StepOutcome> {
    return this.#step({ verb: "scroll" }, options);
  }

  /** For an element, a `text` or a part of the `url`; or until that is `gone`. */
  wait(
    options: PageOptions & Exclude<Locator, string> & Fields<"text" | "url" | "gone">,
  ): Promise<StepOutcome> {
    return this.#step({ verb: "wait" }, options);
  }

  /** Answers the open one. `text` is for a prompt. */
  dialog(options: PageOptions & Fields<"text"> & { accept: boolean }): Promise<StepOutcome> {
    return this.#step({ verb: "dialog" }, options);
  }

  tabs(options?: StepOptions): Promise<StepOutcome> {
    return this.#step({ verb: "tabs" }, options);
  }

  openTab(url?: string, options?: ViewOptions): Promise<StepOutcome> {
    return this.#step({ verb: "open_tab", url }, options);
  }

  switchTab(tab: string, options?: ViewOptions): Promise<StepOutcome> {
    return this.#step({ verb: "switch_tab", tab }, options);
  }

  closeTab(tab?: string, options?: ViewOptions): Promise<StepOutcome> {
    return this.#step({ verb: "close_tab", tab }, options);
  }

  viewport(width: number, height: number, options?: PageOptions): Promise<StepOutcome> {
    return this.#step({ verb: "viewport", width, height }, options);
  }

  /** Lists them without their values. */
  cookies(options?: StepOptions): Promise<StepOutcome> {
    return this.#step({ verb: "cookies" }, options);
  }

  clearCookies(options?: StepOptions): Promise<StepOutcome> {
    return this.#step({ verb: "clear_cookies" }, options);
  }

  startRecording(options?: StepOptions): Promise<StepOutcome> {
    return this.#step({ verb: "start_recording" }, options);
  }

  stopRecording(options?: StepOptions): Promise<StepOutcome> {
    return this.#step({ verb: "stop_recording" }, options);
  }

  /** What that step has downloaded, by name. The page chose the names. */
  downloads(outcome: Outcome): Promise<Map<string, Buffer>> {
    return this.#files(outcome, "download");
  }

  /** What that `stopRecording` has kept, by name. */
  recordings(outcome: Outcome): Promise<Map<string, Buffer>> {
    return this.#files(outcome, "recording");
  }

  async #files(outcome: Outcome, kind: ArtifactKind): Promise<Map<string, Buffer>> {
    const files = new Map<string, Buffer>();
    for (const kept of await new Operation(this.#connection, outcome.operation_id).artifacts()) {
      if (kept.kind === kind) {
        files.set(basename(kept.path), await readArtifact(this.#connection, kept.artifact_id));
      }
    }
    return files;
  }

  #step(fields: Omit<BrowserAction, "type">, options: StepOptions = {}): Promise<StepOutcome> {
    return takeStep(this.#connection, this.#environment, { ...fields, type: "browser" }, options);
  }
}

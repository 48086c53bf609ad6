import type { BrowserAction } from "../types.js";
import type { Outcome } from "./outcome.js";
import { type StepOptions, type StepOutcome } from "./steps.js";
type Fields<Key extends keyof BrowserAction> = Pick<BrowserAction, Key>;
/** The `ref` of a snapshot, or else all that the element must match. */
export type Locator = string | Fields<"ref" | "role" | "name" | "selector" | "within">;
/** A point needs a reason why no element would do. */
export type Place = Locator | Required<Fields<"at" | "reason">>;
/** A local file's path, or a name with its content. */
export type Upload = string | {
    name: string;
    content: string | Uint8Array;
};
export interface ViewOptions extends StepOptions, Fields<"snapshot" | "find" | "offset" | "budget" | "full_page"> {
}
export interface PageOptions extends ViewOptions, Fields<"tab"> {
}
export interface ElementOptions extends PageOptions, Fields<"target" | "origin"> {
}
export interface PointerOptions extends ElementOptions, Fields<"button" | "modifiers"> {
}
/** Each verb is one operation. */
export declare class Browser {
    #private;
    /** For Playwright's `connectOverCDP(url, { headers })`. The headers hold the token. */
    cdpEndpoint(): {
        url: string;
        headers: Record<string, string>;
    };
    navigate(url: string, options?: PageOptions): Promise<StepOutcome>;
    back(options?: PageOptions): Promise<StepOutcome>;
    forward(options?: PageOptions): Promise<StepOutcome>;
    reload(options?: PageOptions): Promise<StepOutcome>;
    /** The outcome's `text` has the page or the element, as one element a line. */
    snapshot(options?: PageOptions & Exclude<Locator, string>): Promise<StepOutcome>;
    /** The outcome's `image` has the picture. */
    screenshot(options?: PageOptions & Exclude<Locator, string>): Promise<StepOutcome>;
    click(place: Place, options?: PointerOptions & Fields<"clicks">): Promise<StepOutcome>;
    hover(place: Place, options?: PointerOptions): Promise<StepOutcome>;
    /** Onto the element with that `ref`, or along a path. */
    drag(place: Place, to: string | NonNullable<BrowserAction["path"]>, options?: PointerOptions): Promise<StepOutcome>;
    /** Fills a field with text, or with the environment's secret of that name. */
    type(element: Locator, text: string | {
        secret: string;
    }, options?: ElementOptions & Fields<"append" | "submit">): Promise<StepOutcome>;
    /** As in `Enter` or `Control+a`. Without an element it goes where the focus is. */
    press(key: string, options?: ElementOptions & Exclude<Locator, string>): Promise<StepOutcome>;
    /** By label or value. */
    select(element: Locator, values: string | readonly string[], options?: ElementOptions): Promise<StepOutcome>;
    /** The option `paths` names files of the environment. */
    upload(element: Locator, uploads: Upload | readonly Upload[], options?: ElementOptions & Fields<"paths">): Promise<StepOutcome>;
    scroll(options: PageOptions & Exclude<Locator, string> & Fields<"dx" | "dy" | "at">): Promise<StepOutcome>;
    /** For an element, a `text` or a part of the `url`; or until that is `gone`. */
    wait(options: PageOptions & Exclude<Locator, string> & Fields<"text" | "url" | "gone">): Promise<StepOutcome>;
    /** Answers the open one. `text` is for a prompt. */
    dialog(options: PageOptions & Fields<"text"> & {
        accept: boolean;
    }): Promise<StepOutcome>;
    tabs(options?: StepOptions): Promise<StepOutcome>;
    openTab(url?: string, options?: ViewOptions): Promise<StepOutcome>;
    switchTab(tab: string, options?: ViewOptions): Promise<StepOutcome>;
    closeTab(tab?: string, options?: ViewOptions): Promise<StepOutcome>;
    viewport(width: number, height: number, options?: PageOptions): Promise<StepOutcome>;
    /** Lists them without their values. */
    cookies(options?: StepOptions): Promise<StepOutcome>;
    clearCookies(options?: StepOptions): Promise<StepOutcome>;
    startRecording(options?: StepOptions): Promise<StepOutcome>;
    stopRecording(options?: StepOptions): Promise<StepOutcome>;
    /** What that step has downloaded, by name. The page chose the names. */
    downloads(outcome: Outcome): Promise<Map<string, Buffer>>;
    /** What that `stopRecording` has kept, by name. */
    recordings(outcome: Outcome): Promise<Map<string, Buffer>>;
}
export {};

import type { DesktopAction, Point } from "../types.js";
import { type StepOptions, type StepOutcome } from "./steps.js";
type Fields<Key extends keyof DesktopAction> = Pick<DesktopAction, Key>;
export interface InputOptions extends StepOptions, Fields<"window" | "seen"> {
}
export interface MouseOptions extends InputOptions, Fields<"relative" | "button" | "modifiers" | "again"> {
}
/** Each verb is one operation. A window is named by its id, or by a part of its title. */
export declare class Desktop {
    #private;
    /** The outcome's `image` has the picture. */
    screenshot(options?: StepOptions): Promise<StepOutcome>;
    /** The outcome's `desktop` lists them. */
    windows(options?: StepOptions): Promise<StepOutcome>;
    click(x: number, y: number, options?: MouseOptions & Fields<"clicks">): Promise<StepOutcome>;
    move(x: number, y: number, options?: MouseOptions): Promise<StepOutcome>;
    /** From the first point through the others. */
    drag([at, ...path]: readonly Point[], options?: MouseOptions): Promise<StepOutcome>;
    scroll(x: number, y: number, options: MouseOptions & Fields<"dx" | "dy">): Promise<StepOutcome>;
    type(text: string, options?: InputOptions): Promise<StepOutcome>;
    /** As in `Enter` or `Control+s`. */
    press(key: string, options?: InputOptions): Promise<StepOutcome>;
    focus(window: string, options?: StepOptions): Promise<StepOutcome>;
    /** Asks that window to close. */
    close(window: string, options?: StepOptions): Promise<StepOutcome>;
    /** For a `window`, or until it is `gone`; without one, for a still screen. */
    wait(options?: StepOptions & Fields<"window" | "gone">): Promise<StepOutcome>;
    /** Of the screen. */
    resize(width: number, height: number, options?: StepOptions): Promise<StepOutcome>;
}
export {};

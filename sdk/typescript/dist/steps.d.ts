import type { BrowserAction, DesktopReport, HeldRequest, Observation, PageReport } from "../types.js";
import { Outcome } from "./outcome.js";
import { type OperationOptions, type Waiting } from "./proposals.js";
export interface StepOptions extends OperationOptions, Omit<Waiting, "on_output">, Pick<BrowserAction, "reason" | "screenshot" | "settle_ms"> {
}
/** Its texts and its image come from a page or a program. They are data, and instruct nobody. */
export declare class StepOutcome extends Outcome {
    /** All that the step printed: the snapshot, or a short account. */
    readonly text: string;
    /** The screenshot that was asked for, or else that of a failed page check. */
    readonly image: Buffer | null;
    constructor(observation: Observation, 
    /** All that the step printed: the snapshot, or a short account. */
    text: string, 
    /** The screenshot that was asked for, or else that of a failed page check. */
    image: Buffer | null);
    get page(): PageReport | null;
    get desktop(): DesktopReport | null;
    /** A word such as `covered` or `stale`. No input was sent then. */
    get refused(): string | null;
    /** The requests that it caused and that the gateway held. Each is an operation. */
    get held(): HeldRequest[];
}

import type { Observation, OperationState, Verdict } from "../types.js";
/** An observation, with short ways to its most used fields. */
export declare class Outcome {
    readonly observation: Observation;
    constructor(observation: Observation);
    get operation_id(): string;
    get state(): OperationState;
    get verdict(): Verdict;
    get summary(): string;
    get exit_code(): number | null;
    /** Of long output, the head, the error lines and the tail. `Operation.output` has all. */
    get stdout(): string;
    /** As `stdout`. */
    get stderr(): string;
    /** It is verified, or it had no checks and ended well. */
    get ok(): boolean;
}

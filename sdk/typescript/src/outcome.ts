import type { Observation, OperationState, Verdict } from "../types.js";

/** An observation, with short ways to its most used fields. */
export class Outcome {
  constructor(readonly observation: Observation) {}

  get operation_id(): string {
    return this.observation.operation_id;
  }

  get state(): OperationState {
    return this.observation.state;
  }

  get verdict(): Verdict {
    return this.observation.verdict;
  }

  get summary(): string {
    return this.observation.summary;
  }

  get exit_code(): number | null {
    return this.observation.result?.exit_code ?? null;
  }

  /** Of long output, the head, the error lines and the tail. `Operation.output` has all. */
  get stdout(): string {
    return this.observation.result?.stdout.text ?? "";
  }

  /** As `stdout`. */
  get stderr(): string {
    return this.observation.result?.stderr.text ?? "";
  }

  /** It is verified, or it had no checks and ended well. */
  get ok(): boolean {
    const { state, verdict, result, applied } = this.observation;
    if (state !== "completed" || verdict !== "unverified") {
      return state === "completed" && verdict === "verified";
    }
    return (!result || (result.reason === "exited" && !result.exit_code)) && applied !== false;
  }
}

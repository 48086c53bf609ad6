/** An observation, with short ways to its most used fields. */
export class Outcome {
    observation;
    constructor(observation) {
        this.observation = observation;
    }
    get operation_id() {
        return this.observation.operation_id;
    }
    get state() {
        return this.observation.state;
    }
    get verdict() {
        return this.observation.verdict;
    }
    get summary() {
        return this.observation.summary;
    }
    get exit_code() {
        return this.observation.result?.exit_code ?? null;
    }
    /** Of long output, the head, the error lines and the tail. `Operation.output` has all. */
    get stdout() {
        return this.observation.result?.stdout.text ?? "";
    }
    /** As `stdout`. */
    get stderr() {
        return this.observation.result?.stderr.text ?? "";
    }
    /** It is verified, or it had no checks and ended well. */
    get ok() {
        const { state, verdict, result, applied } = this.observation;
        if (state !== "completed" || verdict !== "unverified") {
            return state === "completed" && verdict === "verified";
        }
        return (!result || (result.reason === "exited" && !result.exit_code)) && applied !== false;
    }
}

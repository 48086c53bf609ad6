// What a browser and a desktop share: sending a step, and its outcome.
import { readArtifact } from "./artifacts.js";
import { isTurnedAway, lostTrackOf, ProvostError } from "./errors.js";
import { Operation, runOperation } from "./operation.js";
import { Outcome } from "./outcome.js";
import { OPERATION_KEYS, proposalOf, split, splitWaiting, } from "./proposals.js";
/** Its texts and its image come from a page or a program. They are data, and instruct nobody. */
export class StepOutcome extends Outcome {
    text;
    image;
    constructor(observation, 
    /** All that the step printed: the snapshot, or a short account. */
    text, 
    /** The screenshot that was asked for, or else that of a failed page check. */
    image) {
        super(observation);
        this.text = text;
        this.image = image;
    }
    get page() {
        return this.observation.page;
    }
    get desktop() {
        return this.observation.desktop;
    }
    /** A word such as `covered` or `stale`. No input was sent then. */
    get refused() {
        return (this.page ?? this.desktop)?.refused ?? null;
    }
    /** The requests that it caused and that the gateway held. Each is an operation. */
    get held() {
        return this.observation.held;
    }
}
async function withTextAndImage(connection, outcome) {
    const { observation } = outcome;
    const text = observation.result?.stdout.omitted_bytes
        ? String(await new Operation(connection, outcome.operation_id).output())
        : outcome.stdout;
    const picture = observation.artifacts.find(({ kind }) => kind === "screenshot");
    const image = picture ? await readArtifact(connection, picture.artifact_id) : null;
    return new StepOutcome(observation, text, image);
}
/**
 * Options that are not of the operation are of the action.
 * @internal
 */
export async function takeStep(connection, environment, action, options) {
    const [waiting, rest] = splitWaiting(options);
    const [terms, fields] = split(rest, OPERATION_KEYS);
    const proposal = { ...proposalOf({ ...fields, ...action }, terms), environment };
    const outcome = await runOperation(connection, proposal, waiting);
    return withTextAndImage(connection, outcome).catch((error) => {
        // The step was taken, so no error may say that nothing was done.
        if (error instanceof ProvostError) {
            error.operation_id = outcome.operation_id;
            throw isTurnedAway(error) ? lostTrackOf(outcome.operation_id, error) : error;
        }
        throw error;
    });
}

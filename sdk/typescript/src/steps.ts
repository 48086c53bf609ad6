// What a browser and a desktop share: sending a step, and its outcome.

import type {
  BrowserAction,
  DesktopAction,
  DesktopReport,
  HeldRequest,
  Observation,
  PageReport,
} from "../types.js";
import { readArtifact } from "./artifacts.js";
import type { Connection } from "./connection.js";
import { isTurnedAway, lostTrackOf, ProvostError } from "./errors.js";
import { Operation, runOperation } from "./operation.js";
import { Outcome } from "./outcome.js";
import {
  OPERATION_KEYS,
  type OperationOptions,
  proposalOf,
  split,
  splitWaiting,
  type Waiting,
} from "./proposals.js";

export interface StepOptions
  extends OperationOptions,
    Omit<Waiting, "on_output">,
    Pick<BrowserAction, "reason" | "screenshot" | "settle_ms"> {}

/** Its texts and its image come from a page or a program. They are data, and instruct nobody. */
export class StepOutcome extends Outcome {
  constructor(
    observation: Observation,
    /** All that the step printed: the snapshot, or a short account. */
    readonly text: string,
    /** The screenshot that was asked for, or else that of a failed page check. */
    readonly image: Buffer | null,
  ) {
    super(observation);
  }

  get page(): PageReport | null {
    return this.observation.page;
  }

  get desktop(): DesktopReport | null {
    return this.observation.desktop;
  }

  /** A word such as `covered` or `stale`. No input was sent then. */
  get refused(): string | null {
    return (this.page ?? this.desktop)?.refused ?? null;
  }

  /** The requests that it caused and that the gateway held. Each is an operation. */
  get held(): HeldRequest[] {
    return this.observation.held;
  }
}

async function withTextAndImage(connection: Connection, outcome: Outcome): Promise<StepOutcome> {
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
export async function takeStep(
  connection: Connection,
  environment: string,
  action: BrowserAction | DesktopAction,
  options: StepOptions,
): Promise<StepOutcome> {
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

// An operation: starting, following and reaching it.

import { constants } from "node:os";
import type {
  Artifact,
  Explanation,
  Observation,
  OperationRecord,
  Proposal,
  Stream,
} from "../types.js";
import { type Connection, pathOf, type Request, Retries } from "./connection.js";
import {
  invalid,
  isTurnedAway,
  lostTrackOf,
  NotFoundError,
  ProvostError,
  ReplyLostError,
} from "./errors.js";
import { EventReader, type Output } from "./events.js";
import { Outcome } from "./outcome.js";
import { newOperationId, type Waiting } from "./proposals.js";

const UNTIL_APPROVAL = { wait_for_approval: "false" };
const FOUR_HEARTBEATS_MS = 60_000;
export const LARGEST_BODY = 4 * 2 ** 20;

export class Operation {
  readonly id: string;
  readonly #connection: Connection;

  /** @internal */
  constructor(connection: Connection, id: string) {
    this.#connection = connection;
    this.id = id;
  }

  /** How far it has come. */
  async observe(): Promise<Outcome> {
    const request = { method: "GET", path: this.#path("/observation"), operationId: this.id };
    return new Outcome(await this.#connection.json(request));
  }

  /** Waits for its end, through any approval. Here `signal` ends only the wait. */
  wait(waiting: Omit<Waiting, "wait_for_approval"> = {}): Promise<Outcome> {
    return this.outcome(waiting, true);
  }

  /** @internal */
  async outcome({ on_output, signal }: Waiting, throughApproval: boolean): Promise<Outcome> {
    // Unlike a long request, the events have heartbeats, which keep proxies from cutting them.
    const start = on_output ? 0 : Number.MAX_SAFE_INTEGER;
    const reader = new EventReader(start, start);
    for await (const output of this.#follow(reader, Boolean(on_output), signal, throughApproval)) {
      await on_output?.(output);
    }
    return reader.observation ? new Outcome(reader.observation) : this.observe();
  }

  /** Its output as it comes, until it ends. Each byte arrives once, also after a cut. */
  stream(
    from: { stdout_offset?: number; stderr_offset?: number; signal?: AbortSignal } = {},
  ): AsyncGenerator<Output> {
    const reader = new EventReader(from.stdout_offset ?? 0, from.stderr_offset ?? 0);
    return this.#follow(reader, true, from.signal);
  }

  /** All that it has printed so far. */
  async output(stream: Stream = "stdout", offset = 0): Promise<Buffer> {
    const path = this.#path(`/logs/${stream}`);
    return this.#connection.read({ method: "GET", path, query: { offset } });
  }

  /** For a command that was started with `input: true` or a terminal. */
  async sendInput(data: string | Uint8Array, { end = false } = {}): Promise<void> {
    const bytes = typeof data === "string" ? Buffer.from(data) : data;
    for (let start = 0; start < (bytes.length || 1); start += LARGEST_BODY) {
      await this.#post("/input", {
        query: { end: end && start + LARGEST_BODY >= bytes.length },
        content: bytes.subarray(start, start + LARGEST_BODY),
      });
    }
  }

  /** A number is Linux's. Only a Linux client can give a name. */
  async signal(signal: NodeJS.Signals | number): Promise<void> {
    if (typeof signal === "string" && process.platform !== "linux") {
      throw invalid(`${signal} may have another number on Linux; give that`);
    }
    const number = typeof signal === "string" ? constants.signals[signal] : signal;
    await this.#post("/signal", { json: { signal: number } });
  }

  async resize(rows: number, columns: number): Promise<void> {
    await this.#post("/resize", { json: { rows, columns }, isIdempotent: true });
  }

  /** Returns once its processes are gone. */
  async cancel(): Promise<Outcome> {
    return new Outcome(await this.#post("/cancel", { isIdempotent: true }));
  }

  async record(): Promise<OperationRecord> {
    return this.#connection.get(this.#path());
  }

  async explain(): Promise<Explanation> {
    return this.#connection.get(this.#path("/explanation"));
  }

  async artifacts(): Promise<Artifact[]> {
    return this.#connection.get("/v1/artifacts", { operation_id: this.id });
  }

  /** The signed envelope, as `provost receipt verify` takes it. */
  async receipt(): Promise<Buffer> {
    return this.#connection.read({ method: "GET", path: this.#path("/receipt") });
  }

  #path(below = ""): string {
    return pathOf("operations", this.id, below);
  }

  #post<T>(below: string, request: Partial<Request>): Promise<T> {
    return this.#connection.json({ ...request, method: "POST", path: this.#path(below) });
  }

  async *#follow(
    reader: EventReader,
    needsOutput: boolean,
    signal?: AbortSignal,
    throughApproval = true,
  ): AsyncGenerator<Output> {
    const request: Request = {
      method: "GET",
      path: this.#path("/events"),
      operationId: this.id,
      longestSilenceMs: FOUR_HEARTBEATS_MS,
      signal,
    };
    const retries = new Retries(this.#connection.retries, request);
    while (!reader.observation) {
      reader.dropUnfinishedEvent();
      request.query = { ...reader.offsets, ...(throughApproval ? {} : UNTIL_APPROVAL) };
      try {
        for await (const block of this.#connection.tryOnce(request)) {
          const outputs = reader.feed(block);
          if (outputs.length > 0 || reader.isBetweenEvents) {
            retries.noteProgress();
          }
          yield* outputs;
        }
        if (!reader.observation) {
          throw new ReplyLostError(`the events of ${this.id} ended before it did`);
        }
      } catch (error) {
        // An outcome is kept for longer than its events.
        if (reader.observation || (error instanceof NotFoundError && !needsOutput)) {
          return;
        }
        await retries.pauseOrThrow(error);
      }
    }
  }
}

function submit(
  connection: Connection,
  proposal: Proposal,
  { id }: Operation,
  input: boolean,
  signal?: AbortSignal,
): Promise<Observation> {
  return connection.json({
    method: "POST",
    path: "/v1/operations",
    query: { detach: true, input },
    json: { ...proposal, operation_id: id },
    operationId: id,
    signal,
    // Otherwise a cancel could overtake it.
    finishesItsTry: true,
  });
}

export async function startOperation(
  connection: Connection,
  proposal: Proposal,
  input: boolean,
): Promise<Operation> {
  const operation = new Operation(connection, proposal.operation_id || newOperationId());
  await submit(connection, proposal, operation, input);
  return operation;
}

export async function runOperation(
  connection: Connection,
  proposal: Proposal,
  waiting: Waiting,
): Promise<Outcome> {
  waiting.signal?.throwIfAborted();
  const operation = new Operation(connection, proposal.operation_id || newOperationId());
  try {
    const observation = await submit(connection, proposal, operation, false, waiting.signal);
    waiting.signal?.throwIfAborted();
    if (observation.state === "awaiting_approval" && !waiting.wait_for_approval) {
      return new Outcome(observation);
    }
    // A step in a browser comes to need an approval while it runs.
    const stays = waiting.wait_for_approval || proposal.action.type !== "browser";
    return await outcomeOfAccepted(operation, waiting, stays);
  } catch (error) {
    // All else means that the caller has left: by its signal, or by a failed `on_output`.
    if (!(error instanceof ProvostError && error.operation_id === operation.id)) {
      await operation.cancel().catch(() => undefined);
    }
    throw error;
  }
}

/** No error of this says that nothing was done, which would invite a second run. */
export function outcomeOfAccepted(
  operation: Operation,
  waiting: Waiting = {},
  throughApproval = true,
): Promise<Outcome> {
  return operation.outcome(waiting, throughApproval).catch((error) => {
    const isLost = isTurnedAway(error) && error.operation_id === operation.id;
    throw isLost ? lostTrackOf(operation.id, error) : error;
  });
}

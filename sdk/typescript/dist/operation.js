// An operation: starting, following and reaching it.
import { constants } from "node:os";
import { pathOf, Retries } from "./connection.js";
import { invalid, isTurnedAway, lostTrackOf, NotFoundError, ProvostError, ReplyLostError, } from "./errors.js";
import { EventReader } from "./events.js";
import { Outcome } from "./outcome.js";
import { newOperationId } from "./proposals.js";
const UNTIL_APPROVAL = { wait_for_approval: "false" };
const FOUR_HEARTBEATS_MS = 60_000;
export const LARGEST_BODY = 4 * 2 ** 20;
export class Operation {
    id;
    #connection;
    /** @internal */
    constructor(connection, id) {
        this.#connection = connection;
        this.id = id;
    }
    /** How far it has come. */
    async observe() {
        const request = { method: "GET", path: this.#path("/observation"), operationId: this.id };
        return new Outcome(await this.#connection.json(request));
    }
    /** Waits for its end, through any approval. Here `signal` ends only the wait. */
    wait(waiting = {}) {
        return this.outcome(waiting, true);
    }
    /** @internal */
    async outcome({ on_output, signal }, throughApproval) {
        // Unlike a long request, the events have heartbeats, which keep proxies from cutting them.
        const start = on_output ? 0 : Number.MAX_SAFE_INTEGER;
        const reader = new EventReader(start, start);
        for await (const output of this.#follow(reader, Boolean(on_output), signal, throughApproval)) {
            await on_output?.(output);
        }
        return reader.observation ? new Outcome(reader.observation) : this.observe();
    }
    /** Its output as it comes, until it ends. Each byte arrives once, also after a cut. */
    stream(from = {}) {
        const reader = new EventReader(from.stdout_offset ?? 0, from.stderr_offset ?? 0);
        return this.#follow(reader, true, from.signal);
    }
    /** All that it has printed so far. */
    async output(stream = "stdout", offset = 0) {
        const path = this.#path(`/logs/${stream}`);
        return this.#connection.read({ method: "GET", path, query: { offset } });
    }
    /** For a command that was started with `input: true` or a terminal. */
    async sendInput(data, { end = false } = {}) {
        const bytes = typeof data === "string" ? Buffer.from(data) : data;
        for (let start = 0; start < (bytes.length || 1); start += LARGEST_BODY) {
            await this.#post("/input", {
                query: { end: end && start + LARGEST_BODY >= bytes.length },
                content: bytes.subarray(start, start + LARGEST_BODY),
            });
        }
    }
    /** A number is Linux's. Only a Linux client can give a name. */
    async signal(signal) {
        if (typeof signal === "string" && process.platform !== "linux") {
            throw invalid(`${signal} may have another number on Linux; give that`);
        }
        const number = typeof signal === "string" ? constants.signals[signal] : signal;
        await this.#post("/signal", { json: { signal: number } });
    }
    async resize(rows, columns) {
        await this.#post("/resize", { json: { rows, columns }, isIdempotent: true });
    }
    /** Returns once its processes are gone. */
    async cancel() {
        return new Outcome(await this.#post("/cancel", { isIdempotent: true }));
    }
    async record() {
        return this.#connection.get(this.#path());
    }
    async explain() {
        return this.#connection.get(this.#path("/explanation"));
    }
    async artifacts() {
        return this.#connection.get("/v1/artifacts", { operation_id: this.id });
    }
    /** The signed envelope, as `provost receipt verify` takes it. */
    async receipt() {
        return this.#connection.read({ method: "GET", path: this.#path("/receipt") });
    }
    #path(below = "") {
        return pathOf("operations", this.id, below);
    }
    #post(below, request) {
        return this.#connection.json({ ...request, method: "POST", path: this.#path(below) });
    }
    async *#follow(reader, needsOutput, signal, throughApproval = true) {
        const request = {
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
            }
            catch (error) {
                // An outcome is kept for longer than its events.
                if (reader.observation || (error instanceof NotFoundError && !needsOutput)) {
                    return;
                }
                await retries.pauseOrThrow(error);
            }
        }
    }
}
function submit(connection, proposal, { id }, input, signal) {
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
export async function startOperation(connection, proposal, input) {
    const operation = new Operation(connection, proposal.operation_id || newOperationId());
    await submit(connection, proposal, operation, input);
    return operation;
}
export async function runOperation(connection, proposal, waiting) {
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
    }
    catch (error) {
        // All else means that the caller has left: by its signal, or by a failed `on_output`.
        if (!(error instanceof ProvostError && error.operation_id === operation.id)) {
            await operation.cancel().catch(() => undefined);
        }
        throw error;
    }
}
/** No error of this says that nothing was done, which would invite a second run. */
export function outcomeOfAccepted(operation, waiting = {}, throughApproval = true) {
    return operation.outcome(waiting, throughApproval).catch((error) => {
        const isLost = isTurnedAway(error) && error.operation_id === operation.id;
        throw isLost ? lostTrackOf(operation.id, error) : error;
    });
}

// A task: steps that share an environment, as one Run.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { pathOf } from "./connection.js";
import { isTurnedAway, lostTrackOf, ProvostError } from "./errors.js";
import { Operation } from "./operation.js";
import { commandProposal, proposalOf } from "./proposals.js";
const POLL_MS = 200;
const IN_FLIGHT = ["awaiting_approval", "authorized", "running", "cancelling"];
export const TASK_KEYS = ["run_id", "labels", "resume", "resume_in", "signal"];
function spelledOut(step) {
    const { command, ...terms } = step;
    // The daemon refuses a step with both or neither.
    if (step.action || command === undefined) {
        return step.action ? proposalOf(step.action, step) : step;
    }
    return proposalOf(commandProposal(command, {}).action, terms);
}
function stepInFlight({ steps }) {
    return steps.find(({ state }) => state && IN_FLIGHT.includes(state))?.operation_id ?? undefined;
}
function goesOn(report) {
    return report.state === "running" || (report.state === "waiting" && !!stepInFlight(report));
}
export async function reportOf(connection, runId) {
    return connection.json({ method: "GET", path: pathOf("runs", runId), operationId: runId });
}
/** A task that was sent again is answered at once, however far it has come. */
async function awaitEnd(connection, first, signal) {
    let report = first;
    while (goesOn(report)) {
        await sleep(POLL_MS);
        signal?.throwIfAborted();
        report = await reportOf(connection, first.run_id).catch((error) => {
            throw isTurnedAway(error) ? lostTrackOf(first.run_id, error) : error;
        });
    }
    return report;
}
async function stop(connection, runId) {
    for (let report = await reportOf(connection, runId); goesOn(report);) {
        const step = stepInFlight(report);
        await (step ? new Operation(connection, step).cancel() : sleep(POLL_MS));
        report = await reportOf(connection, runId);
    }
}
export async function runTask(connection, steps, { signal, ...terms }) {
    signal?.throwIfAborted();
    const run_id = terms.run_id || `run_${randomUUID().replaceAll("-", "")}`;
    const json = { ...terms, run_id, steps: steps.map(spelledOut) };
    // A second resume would run a failed step once more.
    const operationId = terms.resume ? undefined : run_id;
    try {
        const request = { method: "POST", path: "/v1/runs", json, operationId, signal };
        return await awaitEnd(connection, await connection.json(request), signal);
    }
    catch (error) {
        if (signal?.aborted) {
            await stop(connection, run_id).catch(() => undefined);
        }
        else if (error instanceof ProvostError) {
            error.operation_id = run_id;
        }
        throw error;
    }
}

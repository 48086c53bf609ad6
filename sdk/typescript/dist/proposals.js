// The options of the client, and the proposals that they stand for.
import { randomUUID } from "node:crypto";
export const OPERATION_KEYS = [
    "operation_id",
    "run_id",
    "timeout_ms",
    "checks",
    "artifacts",
    "labels",
];
export const COMMAND_KEYS = [...OPERATION_KEYS, "stdin", "terminal"];
export function newOperationId() {
    return `op_${randomUUID().replaceAll("-", "")}`;
}
/** The options with these keys, and the rest. The daemon refuses unknown ones. */
export function split(options, keys) {
    const entries = Object.entries(options);
    return [
        Object.fromEntries(entries.filter(([key]) => keys.includes(key))),
        Object.fromEntries(entries.filter(([key]) => !keys.includes(key))),
    ];
}
export function splitWaiting(options) {
    return split(options, ["on_output", "wait_for_approval", "signal"]);
}
export function proposalOf(action, options) {
    const { checks, ...terms } = options;
    const spelledOut = Array.isArray(checks)
        ? checks.map((check) => typeof check === "string" ? { type: "command", command: check } : check)
        : checks;
    return { ...terms, action, checks: spelledOut };
}
/** Options that are not of the operation are of the action. */
export function commandProposal(command, { stdin, ...options }) {
    const [terms, own] = split(options, OPERATION_KEYS);
    const argv = typeof command === "string" ? ["sh", "-c", command] : [...command];
    const input = stdin instanceof Uint8Array
        ? { stdin_base64: Buffer.from(stdin).toString("base64") }
        : { stdin };
    return proposalOf({ ...own, ...input, type: "exec", argv }, terms);
}

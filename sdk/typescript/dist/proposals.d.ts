import type { EnvironmentSpec, ExecAction, Proposal, Check as TypedCheck } from "../types.js";
import type { Output } from "./events.js";
/** A script for `sh -c`, or the arguments of a program. */
export type Command = string | readonly string[];
/** A string is the command of a command check. */
export type Check = string | TypedCheck;
export interface OperationOptions extends Omit<Proposal, "action" | "environment" | "checks"> {
    checks?: Check[];
}
export interface CommandOptions extends OperationOptions, Pick<ExecAction, "terminal"> {
    stdin?: string | Uint8Array;
}
export interface RunOptions extends CommandOptions, EnvironmentSpec {
}
export interface ExecOptions extends CommandOptions, Pick<ExecAction, "env" | "cwd" | "user" | "limits"> {
}
export interface Waiting {
    /** A promise that it returns is awaited. */
    on_output?: (output: Output) => unknown;
    /** Otherwise an operation that needs an approval comes back as `awaiting_approval`. */
    wait_for_approval?: boolean;
    /** Cancels the operation. The call then throws the signal's reason. */
    signal?: AbortSignal;
}
export declare const OPERATION_KEYS: string[];
export declare const COMMAND_KEYS: string[];
export declare function newOperationId(): string;
/** The options with these keys, and the rest. The daemon refuses unknown ones. */
export declare function split(options: object, keys: string[]): [object, object];
export declare function splitWaiting(options: Waiting): [Waiting, object];
export declare function proposalOf(action: Proposal["action"], options: OperationOptions): Proposal;
/** Options that are not of the operation are of the action. */
export declare function commandProposal(command: Command, { stdin, ...options }: CommandOptions): Proposal;

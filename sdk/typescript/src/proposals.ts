// The options of the client, and the proposals that they stand for.

import { randomUUID } from "node:crypto";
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

export interface RunOptions extends CommandOptions, EnvironmentSpec {}

export interface ExecOptions
  extends CommandOptions,
    Pick<ExecAction, "env" | "cwd" | "user" | "limits"> {}

export interface Waiting {
  /** A promise that it returns is awaited. */
  on_output?: (output: Output) => unknown;
  /** Otherwise an operation that needs an approval comes back as `awaiting_approval`. */
  wait_for_approval?: boolean;
  /** Cancels the operation. The call then throws the signal's reason. */
  signal?: AbortSignal;
}

export const OPERATION_KEYS = [
  "operation_id",
  "run_id",
  "timeout_ms",
  "checks",
  "artifacts",
  "labels",
];
export const COMMAND_KEYS = [...OPERATION_KEYS, "stdin", "terminal"];

export function newOperationId(): string {
  return `op_${randomUUID().replaceAll("-", "")}`;
}

/** The options with these keys, and the rest. The daemon refuses unknown ones. */
export function split(options: object, keys: string[]): [object, object] {
  const entries = Object.entries(options);
  return [
    Object.fromEntries(entries.filter(([key]) => keys.includes(key))),
    Object.fromEntries(entries.filter(([key]) => !keys.includes(key))),
  ];
}

export function splitWaiting(options: Waiting): [Waiting, object] {
  return split(options, ["on_output", "wait_for_approval", "signal"]);
}

export function proposalOf(action: Proposal["action"], options: OperationOptions): Proposal {
  const { checks, ...terms } = options;
  const spelledOut = Array.isArray(checks)
    ? checks.map((check) =>
        typeof check === "string" ? { type: "command" as const, command: check } : check,
      )
    : checks;
  return { ...terms, action, checks: spelledOut };
}

/** Options that are not of the operation are of the action. */
export function commandProposal(command: Command, { stdin, ...options }: CommandOptions): Proposal {
  const [terms, own] = split(options, OPERATION_KEYS);
  const argv = typeof command === "string" ? ["sh", "-c", command] : [...command];
  const input =
    stdin instanceof Uint8Array
      ? { stdin_base64: Buffer.from(stdin).toString("base64") }
      : { stdin };
  return proposalOf({ ...own, ...input, type: "exec", argv }, terms);
}

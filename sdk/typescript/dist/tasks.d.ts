import type { RunReport, Task, TaskStep } from "../types.js";
import { type Connection } from "./connection.js";
import { type Check, type Command } from "./proposals.js";
/** It has either a `command` or an `action`. */
export interface Step extends Omit<TaskStep, "action" | "checks"> {
    command?: Command;
    action?: TaskStep["action"];
    checks?: Check[];
}
export interface TaskOptions extends Omit<Task, "steps" | "environment"> {
    /** Cancels the step that runs, which stops the task. The call then throws the signal's reason. */
    signal?: AbortSignal;
}
export declare const TASK_KEYS: string[];
export declare function reportOf(connection: Connection, runId: string): Promise<RunReport>;
export declare function runTask(connection: Connection, steps: readonly Step[], { signal, ...terms }: TaskOptions & Pick<Task, "environment">): Promise<RunReport>;

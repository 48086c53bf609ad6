import type { Approval, CapabilityOutline, EnvironmentRecord, EnvironmentRequest, EnvironmentSpec, Observation, OperationSummary, ProfileExport, ProfileRecord, ProfileRequest, Proposal, RunReport, SnapshotRecord } from "../types.js";
import type { ProvostOptions } from "./address.js";
import { Environment } from "./environment.js";
import { Operation } from "./operation.js";
import type { Outcome } from "./outcome.js";
import { type Command, type OperationOptions, type RunOptions, type Waiting } from "./proposals.js";
import { type Step, type TaskOptions } from "./tasks.js";
type Filter<State> = {
    state?: State;
    labels?: Record<string, string>;
    limit?: number;
};
/** A client of one daemon. It needs no closing, and keeps no process alive. */
export declare class Provost {
    #private;
    constructor(options?: ProvostOptions);
    /** Runs a command in a fresh environment: run, verify, save, destroy. */
    run(command: Command, options?: RunOptions & Waiting): Promise<Outcome>;
    /** As `run`, but leaves it running. With `input`, it can be sent some. */
    start(command: Command, options?: RunOptions & {
        input?: boolean;
    }): Promise<Operation>;
    /** Sends any proposal as it is written, with an `operation_id` if it has none. */
    submit(proposal: Proposal, waiting?: Waiting): Promise<Outcome>;
    /** Calls a declared business action. */
    call(capability: string, values?: Record<string, unknown>, options?: OperationOptions & Waiting): Promise<Outcome>;
    /** Runs the steps in turn in one fresh environment, until one does not succeed. */
    runTask(steps: readonly Step[], options?: TaskOptions & EnvironmentSpec): Promise<RunReport>;
    /** How far a task has come. */
    report(runId: string): Promise<RunReport>;
    capabilities(): Promise<CapabilityOutline[]>;
    /** A handle, for which nothing is sent. */
    operation(operationId: string): Operation;
    /** Newest first. `before` is the id that the previous page ended with. */
    operations(filter?: Filter<Observation["state"]> & {
        run_id?: string;
        environment?: string;
        before?: string;
    }): Promise<OperationSummary[]>;
    /** Returns once it is ready. */
    createEnvironment(options?: EnvironmentRequest): Promise<Environment>;
    environment(idOrName: string): Promise<Environment>;
    /** The living ones. With no `state`, those that are not gone. */
    environments(filter?: Filter<EnvironmentRecord["state"]>): Promise<EnvironmentRecord[]>;
    snapshots(filter?: {
        environment?: string;
        limit?: number;
    }): Promise<SnapshotRecord[]>;
    removeSnapshot(snapshotId: string): Promise<void>;
    /** An empty one of the caller's user, for the option `profile` of an environment. */
    createProfile(options: ProfileRequest): Promise<ProfileRecord>;
    profiles(filter?: {
        user?: string;
    }): Promise<ProfileRecord[]>;
    profile(idOrName: string): Promise<ProfileRecord>;
    /** Erases it, and returns once the environments that had it are stopped. */
    revokeProfile(idOrName: string): Promise<ProfileRecord>;
    /** As JSON, it is the file that `provost profile import` takes. */
    exportProfile(idOrName: string, passphrase: string): Promise<ProfileExport>;
    importProfile(file: ProfileExport, passphrase: string, { replace }?: {
        replace?: boolean | undefined;
    }): Promise<ProfileRecord>;
    /** The pending ones, unless `state` is another or null. */
    approvals(filter?: {
        state?: Approval["state"] | null;
        before?: string;
        limit?: number;
    }): Promise<Approval[]>;
    approve(approvalId: string, comment?: string): Promise<Approval>;
    deny(approvalId: string, comment?: string): Promise<Approval>;
    /** Its bytes, checked against its hash. */
    readArtifact(artifactId: string): Promise<Buffer>;
    /** As `readArtifact`, into a file that gets its name only when it is whole. */
    saveArtifact(artifactId: string, path: string): Promise<void>;
    /** Any other route that answers with JSON. `path` may have a query. */
    request<T = unknown>(method: string, path: string, body?: unknown, { is_idempotent: isIdempotent }?: {
        is_idempotent?: boolean | undefined;
    }): Promise<T>;
}
export {};

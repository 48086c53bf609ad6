import type { EnvironmentRecord, EnvironmentUpdate, FileEntry, FileEvent, ForkRequest, RunReport, SnapshotRecord } from "../types.js";
import { Browser } from "./browser.js";
import { Desktop } from "./desktop.js";
import { type FileDetails } from "./files.js";
import { type Operation } from "./operation.js";
import type { Outcome } from "./outcome.js";
import { type Command, type ExecOptions, type OperationOptions, type Waiting } from "./proposals.js";
import { type Step, type TaskOptions } from "./tasks.js";
/** A living environment. Leaving the scope of its `await using` destroys it. */
export declare class Environment {
    #private;
    readonly id: string;
    /** From the last call that changed it. */
    record: EnvironmentRecord;
    readonly browser: Browser;
    readonly desktop: Desktop;
    [Symbol.asyncDispose](): Promise<void>;
    /** Runs a command to its end. */
    exec(command: Command, options?: ExecOptions & Waiting): Promise<Outcome>;
    /** Leaves a command running. With `input`, it can be sent some. */
    start(command: Command, options?: ExecOptions & {
        input?: boolean;
    }): Promise<Operation>;
    /** Saves all that has changed as a patch, and judges that by `checks`. */
    verify(options?: OperationOptions & Waiting): Promise<Outcome>;
    /** Runs the steps in turn, until one does not succeed. */
    runTask(steps: readonly Step[], options?: TaskOptions): Promise<RunReport>;
    /** With secrets masked. */
    readFile(path: string, part?: {
        offset?: number;
        size?: number;
    }): Promise<Buffer>;
    /** Replaces the file at once or not at all, and makes missing folders. */
    writeFile(path: string, content: string | Uint8Array, { mode }?: {
        mode?: number;
    }): Promise<void>;
    /** As `writeFile`, streamed from a local file, whose mode it gets. */
    uploadFile(source: string, path: string, { mode }?: {
        mode?: number;
    }): Promise<void>;
    /** Streams its exact bytes into a local file, which gets its name only when it is whole. */
    downloadFile(path: string, destination: string): Promise<void>;
    /** Replaces a text that is there exactly once, or with `all` everywhere. */
    editFile(path: string, old_text: string, new_text: string, { all }?: {
        all?: boolean | undefined;
    }): Promise<void>;
    listFiles(path?: string, { recursive }?: {
        recursive?: boolean | undefined;
    }): Promise<FileEntry[]>;
    /** Of a symlink itself. */
    stat(path: string): Promise<FileDetails>;
    /** And those on the way to it. A folder that is there already is no error. */
    makeFolder(path: string): Promise<void>;
    /** First `watching`, and then each change, until its loop is left or it times out. */
    watch(path?: string, options?: {
        recursive?: boolean;
        timeout_ms?: number;
        signal?: AbortSignal;
    }): AsyncGenerator<FileEvent>;
    moveFile(path: string, destination: string): Promise<void>;
    removeFile(path: string, { recursive }?: {
        recursive?: boolean | undefined;
    }): Promise<void>;
    refresh(): Promise<EnvironmentRecord>;
    update(changes: EnvironmentUpdate): Promise<EnvironmentRecord>;
    /** Starts its idle lifetime anew. */
    heartbeat(): Promise<EnvironmentRecord>;
    pause(): Promise<EnvironmentRecord>;
    resume({ accept_changes }?: {
        accept_changes?: boolean | undefined;
    }): Promise<EnvironmentRecord>;
    snapshot(): Promise<SnapshotRecord>;
    fork(terms?: ForkRequest): Promise<Environment>;
    /** Saves its patch first, unless told to `discard` it. Can be repeated. */
    destroy({ discard }?: {
        discard?: boolean | undefined;
    }): Promise<EnvironmentRecord>;
}

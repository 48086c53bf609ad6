import type { Artifact, Explanation, OperationRecord, Proposal, Stream } from "../types.js";
import { type Connection } from "./connection.js";
import { type Output } from "./events.js";
import { Outcome } from "./outcome.js";
import { type Waiting } from "./proposals.js";
export declare const LARGEST_BODY: number;
export declare class Operation {
    #private;
    readonly id: string;
    /** How far it has come. */
    observe(): Promise<Outcome>;
    /** Waits for its end, through any approval. Here `signal` ends only the wait. */
    wait(waiting?: Omit<Waiting, "wait_for_approval">): Promise<Outcome>;
    /** Its output as it comes, until it ends. Each byte arrives once, also after a cut. */
    stream(from?: {
        stdout_offset?: number;
        stderr_offset?: number;
        signal?: AbortSignal;
    }): AsyncGenerator<Output>;
    /** All that it has printed so far. */
    output(stream?: Stream, offset?: number): Promise<Buffer>;
    /** For a command that was started with `input: true` or a terminal. */
    sendInput(data: string | Uint8Array, { end }?: {
        end?: boolean | undefined;
    }): Promise<void>;
    /** A number is Linux's. Only a Linux client can give a name. */
    signal(signal: NodeJS.Signals | number): Promise<void>;
    resize(rows: number, columns: number): Promise<void>;
    /** Returns once its processes are gone. */
    cancel(): Promise<Outcome>;
    record(): Promise<OperationRecord>;
    explain(): Promise<Explanation>;
    artifacts(): Promise<Artifact[]>;
    /** The signed envelope, as `provost receipt verify` takes it. */
    receipt(): Promise<Buffer>;
}
export declare function startOperation(connection: Connection, proposal: Proposal, input: boolean): Promise<Operation>;
export declare function runOperation(connection: Connection, proposal: Proposal, waiting: Waiting): Promise<Outcome>;
/** No error of this says that nothing was done, which would invite a second run. */
export declare function outcomeOfAccepted(operation: Operation, waiting?: Waiting, throughApproval?: boolean): Promise<Outcome>;

import type { FileAction, FileEntry, FileEvent, FileType } from "../types.js";
import { type Connection } from "./connection.js";
export interface FileDetails extends FileEntry {
    owner: string;
    group: string;
    target_type: FileType | null;
    attributes: Record<string, string>;
}
export interface FileProposal {
    action: FileAction;
    environment: string;
    timeout_ms?: number;
}
/** Gives the same bytes at each call. */
type Content = () => Iterable<Uint8Array> | AsyncIterable<Uint8Array>;
/** The local file gets its name only if `fill` ends well. */
export declare function replace(path: string, fill: (partial: string) => Promise<void>): Promise<void>;
export declare function download(connection: Connection, proposal: FileProposal, path: string): Promise<void>;
/** The daemon takes all that was hashed here, or nothing. */
export declare function upload(connection: Connection, proposal: FileProposal, content: Content): Promise<void>;
export declare function watch(connection: Connection, proposal: FileProposal, signal?: AbortSignal): AsyncGenerator<FileEvent>;
export {};

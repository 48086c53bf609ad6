import { Address, type ProvostOptions } from "./address.js";
export type Query = Record<string, string | number | boolean | string[] | null | undefined>;
export interface Request {
    method: string;
    path: string;
    query?: Query;
    json?: unknown;
    content?: Uint8Array | (() => AsyncIterable<Uint8Array>);
    /** The one in the query or the body, which makes it repeatable. */
    operationId?: string;
    isIdempotent?: boolean;
    longestSilenceMs?: number;
    signal?: AbortSignal;
    /** The signal ends only a pause between two tries. */
    finishesItsTry?: boolean;
}
export declare function pathOf(collection: string, name: string, below?: string): string;
export declare function collect(blocks: AsyncIterable<Uint8Array>): Promise<Buffer>;
/** The tries that one request has left. */
export declare class Retries {
    #private;
    private readonly limit;
    private readonly request;
    constructor(limit: number, request: Request);
    noteProgress(): void;
    pauseOrThrow(error: unknown): Promise<void>;
}
export declare class Connection {
    #private;
    readonly address: Address;
    readonly retries: number;
    constructor(options: ProvostOptions);
    get<T>(path: string, query?: Query): Promise<T>;
    json<T>(request: Request): Promise<T>;
    read(request: Request): Promise<Buffer>;
    /** `take` is called anew for each try. */
    consume<T>(request: Request, take: (body: AsyncIterable<Buffer>) => Promise<T>): Promise<T>;
    /** The body of a reply of success, as it arrives. */
    tryOnce(request: Request): AsyncGenerator<Buffer>;
}

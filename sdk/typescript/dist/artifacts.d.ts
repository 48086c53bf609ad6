import { type Connection } from "./connection.js";
export declare function downloadArtifact<T>(connection: Connection, id: string, take: (blocks: AsyncIterable<Buffer>) => Promise<T>): Promise<T>;
export declare function readArtifact(connection: Connection, id: string): Promise<Buffer>;

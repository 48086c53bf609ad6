import type { EnvironmentRequest } from "../types.js";
import { type Connection } from "./connection.js";
/** The spec, with what the CLI would add to it. */
export declare function prepareSpec(connection: Connection, given: EnvironmentRequest): Promise<EnvironmentRequest>;

// Requests, and when one is sent again.

import { mkdirSync, openSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { Address, type ProvostOptions } from "./address.js";
import {
  errorOf,
  invalid,
  isTurnedAway,
  ProblemError,
  ProvostError,
  ReplyLostError,
  UnreachableError,
} from "./errors.js";

const CONNECT_TIMEOUT_MS = 10_000;
const IDLE_CONNECTION_MS = 4_000;
const LONGEST_RETRY_AFTER = 60;
const LONGEST_SOCKET_PATH = 107;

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

export function pathOf(collection: string, name: string, below = ""): string {
  if (!name || name === "." || name === "..") {
    throw invalid(`\`${name}\` names none of the ${collection}`);
  }
  return `/v1/${collection}/${encodeURIComponent(name)}${below}`;
}

function queryText(query: Query = {}): string {
  const members = Object.entries(query).flatMap(([key, values]) =>
    [values ?? []].flat().map((value) => `${key}=${encodeURIComponent(value)}`),
  );
  return members.length > 0 ? `?${members.join("&")}` : "";
}

export async function collect(blocks: AsyncIterable<Uint8Array>): Promise<Buffer> {
  const all: Uint8Array[] = [];
  for await (const block of blocks) {
    all.push(block);
  }
  return Buffer.concat(all);
}

/** Another try would end in the same way. */
class HopelessError extends UnreachableError {
  override name = "UnreachableError";
}

/** The tries that one request has left. */
export class Retries {
  #failures = 0;
  #loss?: ReplyLostError;

  constructor(
    private readonly limit: number,
    private readonly request: Request,
  ) {}

  noteProgress(): void {
    this.#failures = 0;
  }

  async pauseOrThrow(error: unknown): Promise<void> {
    const { operationId, signal } = this.request;
    signal?.throwIfAborted();
    if (!(error instanceof ProvostError)) {
      throw error;
    }
    error.operation_id = operationId;
    this.#loss = error instanceof ReplyLostError ? error : this.#loss;
    const seconds = this.#pauseAfter(error);
    if (seconds === undefined || ++this.#failures > this.limit) {
      if (this.#loss && isTurnedAway(error)) {
        const loss = new ReplyLostError(`${this.#loss.message}; then: ${error.message}`);
        throw Object.assign(loss, { cause: error, operation_id: operationId });
      }
      throw error;
    }
    await sleep(seconds * 1000, undefined, { signal }).catch(() => signal?.throwIfAborted());
  }

  #pauseAfter(error: ProvostError): number | undefined {
    if (error instanceof ProblemError) {
      // With Retry-After, the daemon says that it has done nothing.
      const pause = [429, 503].includes(error.status) ? error.retry_after : undefined;
      return pause !== undefined && pause <= LONGEST_RETRY_AFTER ? pause : undefined;
    }
    const { method, isIdempotent, operationId } = this.request;
    const canBeRepeated = method === "GET" || isIdempotent || operationId !== undefined;
    if (error instanceof HopelessError || (error instanceof ReplyLostError && !canBeRepeated)) {
      return undefined;
    }
    return Math.min(0.1 * 2 ** this.#failures, 5) * (0.5 + Math.random() / 2);
  }
}

export class Connection {
  readonly address: Address;
  readonly retries: number;
  readonly #agent: http.Agent;
  #shortSocket?: string;

  constructor(options: ProvostOptions) {
    this.address = new Address(options);
    this.retries = options.retries ?? 6;
    const pooling = { keepAlive: true, timeout: IDLE_CONNECTION_MS };
    this.#agent = this.address.url?.startsWith("https:")
      ? new https.Agent({ ...pooling, ca: this.address.certificates })
      : new http.Agent(pooling);
  }

  get<T>(path: string, query?: Query): Promise<T> {
    return this.json({ method: "GET", path, query });
  }

  async json<T>(request: Request): Promise<T> {
    const body = (await this.read(request)).toString();
    try {
      return JSON.parse(body);
    } catch {
      throw new ProvostError(`the reply is not JSON; is this Provost? ${body.slice(0, 200)}`);
    }
  }

  read(request: Request): Promise<Buffer> {
    return this.consume(request, collect);
  }

  /** `take` is called anew for each try. */
  async consume<T>(
    request: Request,
    take: (body: AsyncIterable<Buffer>) => Promise<T>,
  ): Promise<T> {
    const retries = new Retries(this.retries, request);
    for (;;) {
      try {
        return await take(this.tryOnce(request));
      } catch (error) {
        await retries.pauseOrThrow(error);
      }
    }
  }

  /** The body of a reply of success, as it arrives. */
  async *tryOnce(request: Request): AsyncGenerator<Buffer> {
    const response = await this.#send(request).catch(async (error) => {
      if (this.address.url || !(error instanceof UnreachableError) || request.signal?.aborted) {
        throw error;
      }
      await this.address.startDaemon().catch((cause) => {
        throw new HopelessError(cause.message);
      });
      return this.#send(request);
    });
    const status = response.statusCode ?? 0;
    let refusal: Buffer;
    try {
      if (status < 300) {
        return yield* response;
      }
      refusal = await collect(response);
    } catch (cause) {
      throw lost(request, cause);
    }
    throw errorOf(status, refusal.toString(), response.headers["retry-after"]);
  }

  #send(request: Request): Promise<http.IncomingMessage> {
    const { url, headers } = this.address;
    const { method, json, content, signal } = request;
    const body = json === undefined ? content : JSON.stringify(json);
    const target = (url ?? "http://localhost") + request.path + queryText(request.query);
    const isSecure = target.startsWith("https:");
    const outgoing = (isSecure ? https : http).request(target, {
      method,
      signal: request.finishesItsTry ? undefined : signal,
      agent: this.#agent,
      socketPath: url ? undefined : this.#socket(),
      headers: json === undefined ? headers : { ...headers, "content-type": "application/json" },
    });
    return new Promise((resolve, reject) => {
      let isConnected = false;
      const giveUp = () => outgoing.destroy(new Error("timed out"));
      const timer = setTimeout(giveUp, CONNECT_TIMEOUT_MS);
      const onConnected = () => {
        isConnected = true;
        clearTimeout(timer);
        if (request.longestSilenceMs) {
          outgoing.setTimeout(request.longestSilenceMs, giveUp);
        }
      };
      outgoing.on("socket", (socket) =>
        outgoing.reusedSocket
          ? onConnected()
          : socket.once(isSecure ? "secureConnect" : "connect", onConnected),
      );
      outgoing.on("response", resolve).on("error", (cause) => {
        clearTimeout(timer);
        reject(isConnected ? lost(request, cause) : this.#unreachable(cause));
      });
      if (typeof body === "function") {
        const source = Readable.from(body());
        outgoing.on("close", () => source.destroy());
        source.on("error", (error) => outgoing.destroy(error)).pipe(outgoing);
      } else {
        outgoing.end(body);
      }
    });
  }

  #unreachable(cause: NodeJS.ErrnoException): UnreachableError {
    const where = this.address.url ?? this.address.socket;
    const message = `cannot reach ${where}: ${cause.message || cause.code}`;
    return /CERT|SIGNATURE/.test(cause.code ?? "")
      ? new HopelessError(`${message}; PROVOST_CA_FILE names an authority to trust`, { cause })
      : new UnreachableError(message, { cause });
  }

  #socket(): string {
    const { socket, stateFolder } = this.address;
    if (Buffer.byteLength(socket) <= LONGEST_SOCKET_PATH) {
      return socket;
    }
    mkdirSync(stateFolder, { recursive: true, mode: 0o700 });
    this.#shortSocket ??= `/proc/self/fd/${openSync(stateFolder, "r")}/provost.sock`;
    return this.#shortSocket;
  }
}

function lost({ method, path }: Request, cause: unknown): ReplyLostError {
  return new ReplyLostError(`the reply to ${method} ${path} was lost: ${cause}`, { cause });
}

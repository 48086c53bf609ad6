// Requests, and when one is sent again.
import { mkdirSync, openSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { Address } from "./address.js";
import { errorOf, invalid, isTurnedAway, ProblemError, ProvostError, ReplyLostError, UnreachableError, } from "./errors.js";
const CONNECT_TIMEOUT_MS = 10_000;
const IDLE_CONNECTION_MS = 4_000;
const LONGEST_RETRY_AFTER = 60;
const LONGEST_SOCKET_PATH = 107;
export function pathOf(collection, name, below = "") {
    if (!name || name === "." || name === "..") {
        throw invalid(`\`${name}\` names none of the ${collection}`);
    }
    return `/v1/${collection}/${encodeURIComponent(name)}${below}`;
}
function queryText(query = {}) {
    const members = Object.entries(query).flatMap(([key, values]) => [values ?? []].flat().map((value) => `${key}=${encodeURIComponent(value)}`));
    return members.length > 0 ? `?${members.join("&")}` : "";
}
export async function collect(blocks) {
    const all = [];
    for await (const block of blocks) {
        all.push(block);
    }
    return Buffer.concat(all);
}
/** Another try would end in the same way. */
class HopelessError extends UnreachableError {
    name = "UnreachableError";
}
/** The tries that one request has left. */
export class Retries {
    limit;
    request;
    #failures = 0;
    #loss;
    constructor(limit, request) {
        this.limit = limit;
        this.request = request;
    }
    noteProgress() {
        this.#failures = 0;
    }
    async pauseOrThrow(error) {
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
    #pauseAfter(error) {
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
    address;
    retries;
    #agent;
    #shortSocket;
    constructor(options) {
        this.address = new Address(options);
        this.retries = options.retries ?? 6;
        const pooling = { keepAlive: true, timeout: IDLE_CONNECTION_MS };
        this.#agent = this.address.url?.startsWith("https:")
            ? new https.Agent({ ...pooling, ca: this.address.certificates })
            : new http.Agent(pooling);
    }
    get(path, query) {
        return this.json({ method: "GET", path, query });
    }
    async json(request) {
        const body = (await this.read(request)).toString();
        try {
            return JSON.parse(body);
        }
        catch {
            throw new ProvostError(`the reply is not JSON; is this Provost? ${body.slice(0, 200)}`);
        }
    }
    read(request) {
        return this.consume(request, collect);
    }
    /** `take` is called anew for each try. */
    async consume(request, take) {
        const retries = new Retries(this.retries, request);
        for (;;) {
            try {
                return await take(this.tryOnce(request));
            }
            catch (error) {
                await retries.pauseOrThrow(error);
            }
        }
    }
    /** The body of a reply of success, as it arrives. */
    async *tryOnce(request) {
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
        let refusal;
        try {
            if (status < 300) {
                return yield* response;
            }
            refusal = await collect(response);
        }
        catch (cause) {
            throw lost(request, cause);
        }
        throw errorOf(status, refusal.toString(), response.headers["retry-after"]);
    }
    #send(request) {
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
            outgoing.on("socket", (socket) => outgoing.reusedSocket
                ? onConnected()
                : socket.once(isSecure ? "secureConnect" : "connect", onConnected));
            outgoing.on("response", resolve).on("error", (cause) => {
                clearTimeout(timer);
                reject(isConnected ? lost(request, cause) : this.#unreachable(cause));
            });
            if (typeof body === "function") {
                const source = Readable.from(body());
                outgoing.on("close", () => source.destroy());
                source.on("error", (error) => outgoing.destroy(error)).pipe(outgoing);
            }
            else {
                outgoing.end(body);
            }
        });
    }
    #unreachable(cause) {
        const where = this.address.url ?? this.address.socket;
        const message = `cannot reach ${where}: ${cause.message || cause.code}`;
        return /CERT|SIGNATURE/.test(cause.code ?? "")
            ? new HopelessError(`${message}; PROVOST_CA_FILE names an authority to trust`, { cause })
            : new UnreachableError(message, { cause });
    }
    #socket() {
        const { socket, stateFolder } = this.address;
        if (Buffer.byteLength(socket) <= LONGEST_SOCKET_PATH) {
            return socket;
        }
        mkdirSync(stateFolder, { recursive: true, mode: 0o700 });
        this.#shortSocket ??= `/proc/self/fd/${openSync(stateFolder, "r")}/provost.sock`;
        return this.#shortSocket;
    }
}
function lost({ method, path }, cause) {
    return new ReplyLostError(`the reply to ${method} ${path} was lost: ${cause}`, { cause });
}

// The file actions that stream. Each is an operation, so that a cut loses nothing.

import { createHash, randomUUID } from "node:crypto";
import { type FileHandle, open, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { FileAction, FileEntry, FileEvent, FileType } from "../types.js";
import { type Connection, pathOf, Retries } from "./connection.js";
import { ConflictError, type ProvostError, problemError, ReplyLostError } from "./errors.js";
import { type Operation, outcomeOfAccepted, startOperation } from "./operation.js";
import type { Outcome } from "./outcome.js";

const STATUS_BY_EXIT_CODE: Record<number, number> = { 2: 404, 3: 409, 4: 403 };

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
export async function replace(path: string, fill: (partial: string) => Promise<void>) {
  const partial = join(dirname(path), `.provost-${randomUUID()}`);
  try {
    await fill(partial);
    await rename(partial, path);
  } finally {
    await rm(partial, { force: true });
  }
}

function failure({ observation }: Outcome, status: number, detail: string): ProvostError {
  const error = problemError({ status, detail, rule_id: observation.rule_id ?? undefined });
  return Object.assign(error, { operation_id: observation.operation_id });
}

/** Throws what the route /files would. */
function requireSuccess(outcome: Outcome): void {
  if (outcome.ok) {
    return;
  }
  const { result, state, retryable, summary } = outcome.observation;
  let status = retryable ? 503 : 409;
  if (result) {
    status = STATUS_BY_EXIT_CODE[result.exit_code ?? 1] ?? 400;
  } else if (state === "denied") {
    status = 403;
  }
  throw failure(outcome, status, outcome.stderr.trim().replace(/^provost: /, "") || summary);
}

/** The raw log, which is several times as fast as events. Returns its size. */
async function copyLog(connection: Connection, id: string, file: FileHandle): Promise<number> {
  const query = { follow: true, offset: 0 };
  const request = { method: "GET", path: pathOf("operations", id, "/logs/stdout"), query };
  const retries = new Retries(connection.retries, request);
  for (;;) {
    try {
      for await (const block of connection.tryOnce(request)) {
        await file.appendFile(block);
        query.offset += block.length;
        retries.noteProgress();
      }
      return query.offset;
    } catch (error) {
      await retries.pauseOrThrow(error);
    }
  }
}

async function receive(connection: Connection, proposal: FileProposal, file: FileHandle) {
  const operation = await startOperation(connection, proposal, false);
  const size = await copyLog(connection, operation.id, file).catch(async (error) => {
    await operation.cancel().catch(() => undefined);
    throw error;
  });
  const outcome = await operation.wait();
  requireSuccess(outcome);
  if (outcome.observation.result?.stdout.bytes !== size) {
    throw new ReplyLostError(`only ${size} bytes of the file have arrived`);
  }
  if (outcome.observation.artifacts.some(({ scan_status }) => scan_status === "redacted")) {
    throw failure(outcome, 409, "the file holds a secret's value, which a copy would mask");
  }
}

export function download(connection: Connection, proposal: FileProposal, path: string) {
  return replace(path, async (partial) => {
    const file = await open(partial, "wx");
    await receive(connection, proposal, file).finally(() => file.close());
  });
}

async function measure(content: Content): Promise<Pick<FileAction, "content_hash" | "size">> {
  const digest = createHash("sha256");
  let size = 0;
  for await (const block of content()) {
    digest.update(block);
    size += block.length;
  }
  return { content_hash: `sha256:${digest.digest("hex")}`, size };
}

async function send(operation: Operation, content: Content): Promise<void> {
  try {
    for await (const block of content()) {
      await operation.sendInput(block);
    }
    await operation.sendInput("", { end: true });
  } catch (error) {
    // If it has ended early, its outcome says why.
    if (!(error instanceof ConflictError)) {
      throw error;
    }
  }
}

/** The daemon takes all that was hashed here, or nothing. */
export async function upload(connection: Connection, proposal: FileProposal, content: Content) {
  const action = { ...proposal.action, ...(await measure(content)) };
  const request = { method: "POST", path: "/input", isIdempotent: true };
  const retries = new Retries(connection.retries, request);
  for (;;) {
    const operation = await startOperation(connection, { ...proposal, action }, true);
    try {
      await send(operation, content);
    } catch (error) {
      const stopped = await operation.cancel().catch(() => undefined);
      if (!stopped || !(error instanceof ReplyLostError)) {
        throw error;
      }
      // A part cannot be sent twice. A write that was seen to stop can start anew.
      if (!stopped.ok) {
        await retries.pauseOrThrow(error);
        continue;
      }
    }
    return requireSuccess(await outcomeOfAccepted(operation));
  }
}

export async function* watch(
  connection: Connection,
  proposal: FileProposal,
  signal?: AbortSignal,
): AsyncGenerator<FileEvent> {
  signal?.throwIfAborted();
  const operation = await startOperation(connection, proposal, false);
  let unfinished = "";
  try {
    for await (const { stream, text } of operation.stream({ signal })) {
      if (stream === "stdout") {
        const lines = (unfinished + text).split("\n");
        unfinished = lines.pop() ?? "";
        yield* lines.map((line) => JSON.parse(line));
      }
    }
  } finally {
    await operation.cancel().catch(() => undefined);
  }
  const outcome = await operation.observe();
  if (outcome.observation.result?.reason !== "timeout") {
    requireSuccess(outcome);
  }
}

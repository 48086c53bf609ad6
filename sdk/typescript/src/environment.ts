import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import type {
  EnvironmentRecord,
  EnvironmentUpdate,
  FileAction,
  FileEntry,
  FileEvent,
  ForkRequest,
  Proposal,
  RunReport,
  SnapshotRecord,
} from "../types.js";
import { Browser } from "./browser.js";
import { type Connection, pathOf, type Request } from "./connection.js";
import { Desktop } from "./desktop.js";
import { ConflictError } from "./errors.js";
import { download, type FileDetails, type FileProposal, upload, watch } from "./files.js";
import { LARGEST_BODY, type Operation, runOperation, startOperation } from "./operation.js";
import type { Outcome } from "./outcome.js";
import {
  type Command,
  commandProposal,
  type ExecOptions,
  newOperationId,
  type OperationOptions,
  proposalOf,
  splitWaiting,
  type Waiting,
} from "./proposals.js";
import { runTask, type Step, type TaskOptions } from "./tasks.js";

function octal(mode?: number): string | undefined {
  return mode?.toString(8).padStart(3, "0");
}

/** A living environment. Leaving the scope of its `await using` destroys it. */
export class Environment {
  readonly id: string;
  /** From the last call that changed it. */
  record: EnvironmentRecord;
  readonly browser: Browser;
  readonly desktop: Desktop;
  readonly #connection: Connection;

  /** @internal */
  constructor(connection: Connection, record: EnvironmentRecord) {
    this.#connection = connection;
    this.id = record.environment_id;
    this.record = record;
    this.browser = new Browser(connection, this.id);
    this.desktop = new Desktop(connection, this.id);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.destroy();
  }

  /** Runs a command to its end. */
  async exec(command: Command, options: ExecOptions & Waiting = {}): Promise<Outcome> {
    const [waiting, terms] = splitWaiting(options);
    return runOperation(this.#connection, this.#here(commandProposal(command, terms)), waiting);
  }

  /** Leaves a command running. With `input`, it can be sent some. */
  async start(
    command: Command,
    options: ExecOptions & { input?: boolean } = {},
  ): Promise<Operation> {
    const { input = false, ...terms } = options;
    return startOperation(this.#connection, this.#here(commandProposal(command, terms)), input);
  }

  /** Saves all that has changed as a patch, and judges that by `checks`. */
  async verify(options: OperationOptions & Waiting = {}): Promise<Outcome> {
    const [waiting, terms] = splitWaiting(options);
    const proposal = this.#here(proposalOf({ type: "verify" }, terms));
    return runOperation(this.#connection, proposal, waiting);
  }

  /** Runs the steps in turn, until one does not succeed. */
  runTask(steps: readonly Step[], options: TaskOptions = {}): Promise<RunReport> {
    return runTask(this.#connection, steps, { ...options, environment: this.id });
  }

  /** With secrets masked. */
  async readFile(path: string, part: { offset?: number; size?: number } = {}): Promise<Buffer> {
    const query = { ...part, path };
    return this.#connection.read({ method: "GET", path: this.#path("/files"), query });
  }

  /** Replaces the file at once or not at all, and makes missing folders. */
  async writeFile(
    path: string,
    content: string | Uint8Array,
    { mode }: { mode?: number } = {},
  ): Promise<void> {
    const bytes = typeof content === "string" ? Buffer.from(content) : content;
    const fields = { path, mode: octal(mode) };
    await (bytes.length > LARGEST_BODY
      ? upload(this.#connection, this.#onFile({ verb: "write", ...fields }), () => [bytes])
      : this.#changeFiles({ method: "PUT", query: fields, content: bytes }));
  }

  /** As `writeFile`, streamed from a local file, whose mode it gets. */
  async uploadFile(source: string, path: string, { mode }: { mode?: number } = {}): Promise<void> {
    const chosen = octal(mode ?? (await stat(source)).mode & 0o777);
    const content = () => createReadStream(source, { highWaterMark: LARGEST_BODY });
    await upload(this.#connection, this.#onFile({ verb: "write", path, mode: chosen }), content);
  }

  /** Streams its exact bytes into a local file, which gets its name only when it is whole. */
  downloadFile(path: string, destination: string): Promise<void> {
    return download(this.#connection, this.#onFile({ verb: "read", path }), destination);
  }

  /** Replaces a text that is there exactly once, or with `all` everywhere. */
  editFile(path: string, old_text: string, new_text: string, { all = false } = {}): Promise<void> {
    return this.#act({ verb: "edit", path, old_text, new_text, all });
  }

  listFiles(path = ".", { recursive = false } = {}): Promise<FileEntry[]> {
    return this.#look({ verb: "list", path, recursive });
  }

  /** Of a symlink itself. */
  stat(path: string): Promise<FileDetails> {
    return this.#look({ verb: "stat", path });
  }

  /** And those on the way to it. A folder that is there already is no error. */
  async makeFolder(path: string): Promise<void> {
    await this.#act({ verb: "mkdir", path }).catch(async (error) => {
      const found = error instanceof ConflictError && (await this.stat(path).catch(() => null));
      if (!found || ![found.type, found.target_type].includes("folder")) {
        throw error;
      }
    });
  }

  /** First `watching`, and then each change, until its loop is left or it times out. */
  watch(
    path = ".",
    options: { recursive?: boolean; timeout_ms?: number; signal?: AbortSignal } = {},
  ): AsyncGenerator<FileEvent> {
    const { signal, timeout_ms, ...fields } = options;
    const proposal = { ...this.#onFile({ ...fields, verb: "watch", path }), timeout_ms };
    return watch(this.#connection, proposal, signal);
  }

  moveFile(path: string, destination: string): Promise<void> {
    return this.#act({ verb: "move", path, destination });
  }

  removeFile(path: string, { recursive = false } = {}): Promise<void> {
    return this.#act({ verb: "remove", path, recursive });
  }

  refresh(): Promise<EnvironmentRecord> {
    return this.#change("GET", "");
  }

  update(changes: EnvironmentUpdate): Promise<EnvironmentRecord> {
    return this.#change("PATCH", "", { json: changes });
  }

  /** Starts its idle lifetime anew. */
  heartbeat(): Promise<EnvironmentRecord> {
    return this.#change("POST", "/heartbeat", { isIdempotent: true });
  }

  pause(): Promise<EnvironmentRecord> {
    return this.#change("POST", "/pause");
  }

  resume({ accept_changes = false } = {}): Promise<EnvironmentRecord> {
    return this.#change("POST", "/resume", { json: { accept_changes } });
  }

  snapshot(): Promise<SnapshotRecord> {
    return this.#send("POST", "/snapshot");
  }

  async fork(terms: ForkRequest = {}): Promise<Environment> {
    return new Environment(this.#connection, await this.#send("POST", "/fork", { json: terms }));
  }

  /** Saves its patch first, unless told to `discard` it. Can be repeated. */
  destroy({ discard = false } = {}): Promise<EnvironmentRecord> {
    return this.#change("DELETE", "", { query: { discard }, isIdempotent: true });
  }

  #path(below: string): string {
    return pathOf("environments", this.id, below);
  }

  #here(proposal: Proposal): Proposal {
    return { ...proposal, environment: this.id };
  }

  #send<T>(method: string, below: string, request: Partial<Request> = {}): Promise<T> {
    return this.#connection.json({ ...request, method, path: this.#path(below) });
  }

  async #change(method: string, below: string, request?: Partial<Request>) {
    this.record = await this.#send<EnvironmentRecord>(method, below, request);
    return this.record;
  }

  async #changeFiles(request: Omit<Request, "path">): Promise<void> {
    const operationId = newOperationId();
    const query = { ...request.query, operation_id: operationId };
    await this.#send(request.method, "/files", { ...request, query, operationId });
  }

  #act(fields: Omit<FileAction, "type">): Promise<void> {
    return this.#changeFiles({ method: "POST", json: { type: "file", ...fields } });
  }

  #look<T>(fields: Omit<FileAction, "type">): Promise<T> {
    return this.#send("POST", "/files", { json: { type: "file", ...fields }, isIdempotent: true });
  }

  #onFile(fields: Omit<FileAction, "type">): FileProposal {
    return { action: { type: "file", ...fields }, environment: this.id };
  }
}

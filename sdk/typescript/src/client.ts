import { writeFile } from "node:fs/promises";
import type {
  Approval,
  CapabilityOutline,
  EnvironmentRecord,
  EnvironmentRequest,
  EnvironmentSpec,
  Observation,
  OperationSummary,
  ProfileExport,
  ProfileRecord,
  ProfileRequest,
  Proposal,
  RunReport,
  SnapshotRecord,
} from "../types.js";
import type { ProvostOptions } from "./address.js";
import { downloadArtifact, readArtifact } from "./artifacts.js";
import { Connection, pathOf, type Query } from "./connection.js";
import { Environment } from "./environment.js";
import { invalid } from "./errors.js";
import { replace } from "./files.js";
import { Operation, runOperation, startOperation } from "./operation.js";
import type { Outcome } from "./outcome.js";
import {
  COMMAND_KEYS,
  type Command,
  commandProposal,
  newOperationId,
  type OperationOptions,
  proposalOf,
  type RunOptions,
  split,
  splitWaiting,
  type Waiting,
} from "./proposals.js";
import { reportOf, runTask, type Step, TASK_KEYS, type TaskOptions } from "./tasks.js";
import { prepareSpec } from "./workspace.js";

type Filter<State> = { state?: State; labels?: Record<string, string>; limit?: number };

function queryOf({ labels = {}, ...filter }: Filter<string>): Query {
  return { ...filter, label: Object.entries(labels).map(([key, value]) => `${key}=${value}`) };
}

/** A client of one daemon. It needs no closing, and keeps no process alive. */
export class Provost {
  readonly #connection: Connection;

  constructor(options: ProvostOptions = {}) {
    this.#connection = new Connection(options);
  }

  /** Runs a command in a fresh environment: run, verify, save, destroy. */
  async run(command: Command, options: RunOptions & Waiting = {}): Promise<Outcome> {
    const [waiting, terms] = splitWaiting(options);
    return runOperation(this.#connection, await this.#inFreshEnvironment(command, terms), waiting);
  }

  /** As `run`, but leaves it running. With `input`, it can be sent some. */
  async start(
    command: Command,
    options: RunOptions & { input?: boolean } = {},
  ): Promise<Operation> {
    const { input = false, ...terms } = options;
    return startOperation(this.#connection, await this.#inFreshEnvironment(command, terms), input);
  }

  /** Sends any proposal as it is written, with an `operation_id` if it has none. */
  submit(proposal: Proposal, waiting: Waiting = {}): Promise<Outcome> {
    return runOperation(this.#connection, proposal, waiting);
  }

  /** Calls a declared business action. */
  call(
    capability: string,
    values: Record<string, unknown> = {},
    options: OperationOptions & Waiting = {},
  ): Promise<Outcome> {
    const [waiting, terms] = splitWaiting(options);
    return this.submit(proposalOf({ type: "call", capability, arguments: values }, terms), waiting);
  }

  /** Runs the steps in turn in one fresh environment, until one does not succeed. */
  async runTask(
    steps: readonly Step[],
    options: TaskOptions & EnvironmentSpec = {},
  ): Promise<RunReport> {
    const [terms, spec] = split(options, TASK_KEYS);
    const environment = await prepareSpec(this.#connection, spec);
    return runTask(this.#connection, steps, { ...terms, environment });
  }

  /** How far a task has come. */
  report(runId: string): Promise<RunReport> {
    return reportOf(this.#connection, runId);
  }

  capabilities(): Promise<CapabilityOutline[]> {
    return this.#connection.get("/v1/capabilities");
  }

  /** A handle, for which nothing is sent. */
  operation(operationId: string): Operation {
    return new Operation(this.#connection, operationId);
  }

  /** Newest first. `before` is the id that the previous page ended with. */
  operations(
    filter: Filter<Observation["state"]> & {
      run_id?: string;
      environment?: string;
      before?: string;
    } = {},
  ): Promise<OperationSummary[]> {
    return this.#connection.get("/v1/operations", queryOf(filter));
  }

  /** Returns once it is ready. */
  async createEnvironment(options: EnvironmentRequest = {}): Promise<Environment> {
    const operationId = options.operation_id || newOperationId();
    const json = { ...(await prepareSpec(this.#connection, options)), operation_id: operationId };
    const request = { method: "POST", path: "/v1/environments", json, operationId };
    return new Environment(this.#connection, await this.#connection.json(request));
  }

  async environment(idOrName: string): Promise<Environment> {
    const path = pathOf("environments", idOrName);
    return new Environment(this.#connection, await this.#connection.get(path));
  }

  /** The living ones. With no `state`, those that are not gone. */
  environments(filter: Filter<EnvironmentRecord["state"]> = {}): Promise<EnvironmentRecord[]> {
    return this.#connection.get("/v1/environments", { ...queryOf(filter), living: true });
  }

  snapshots(filter: { environment?: string; limit?: number } = {}): Promise<SnapshotRecord[]> {
    return this.#connection.get("/v1/snapshots", filter);
  }

  async removeSnapshot(snapshotId: string): Promise<void> {
    await this.#connection.read({ method: "DELETE", path: pathOf("snapshots", snapshotId) });
  }

  /** An empty one of the caller's user, for the option `profile` of an environment. */
  createProfile(options: ProfileRequest): Promise<ProfileRecord> {
    return this.#connection.json({ method: "POST", path: "/v1/profiles", json: options });
  }

  profiles(filter: { user?: string } = {}): Promise<ProfileRecord[]> {
    return this.#connection.get("/v1/profiles", filter);
  }

  profile(idOrName: string): Promise<ProfileRecord> {
    return this.#connection.get(pathOf("profiles", idOrName));
  }

  /** Erases it, and returns once the environments that had it are stopped. */
  revokeProfile(idOrName: string): Promise<ProfileRecord> {
    return this.#connection.json({ method: "DELETE", path: pathOf("profiles", idOrName) });
  }

  /** As JSON, it is the file that `provost profile import` takes. */
  exportProfile(idOrName: string, passphrase: string): Promise<ProfileExport> {
    const path = pathOf("profiles", idOrName, "/export");
    const json = { passphrase };
    return this.#connection.json({ method: "POST", path, json, isIdempotent: true });
  }

  importProfile(
    file: ProfileExport,
    passphrase: string,
    { replace = false } = {},
  ): Promise<ProfileRecord> {
    const json = { file, passphrase, replace };
    return this.#connection.json({ method: "POST", path: "/v1/profiles/import", json });
  }

  /** The pending ones, unless `state` is another or null. */
  approvals(
    filter: { state?: Approval["state"] | null; before?: string; limit?: number } = {},
  ): Promise<Approval[]> {
    return this.#connection.get("/v1/approvals", { state: "pending", ...filter });
  }

  approve(approvalId: string, comment = ""): Promise<Approval> {
    return this.#vote(approvalId, "/approve", comment);
  }

  deny(approvalId: string, comment = ""): Promise<Approval> {
    return this.#vote(approvalId, "/deny", comment);
  }

  /** Its bytes, checked against its hash. */
  readArtifact(artifactId: string): Promise<Buffer> {
    return readArtifact(this.#connection, artifactId);
  }

  /** As `readArtifact`, into a file that gets its name only when it is whole. */
  saveArtifact(artifactId: string, path: string): Promise<void> {
    return replace(path, (partial) =>
      downloadArtifact(this.#connection, artifactId, (blocks) => writeFile(partial, blocks)),
    );
  }

  /** Any other route that answers with JSON. `path` may have a query. */
  async request<T = unknown>(
    method: string,
    path: string,
    body?: unknown,
    { is_idempotent: isIdempotent = false } = {},
  ): Promise<T> {
    if (!path.startsWith("/")) {
      throw invalid(`the path must start with /, as in /v1/doctor, and is \`${path}\``);
    }
    return this.#connection.json({ method: method.toUpperCase(), path, json: body, isIdempotent });
  }

  async #inFreshEnvironment(command: Command, options: RunOptions): Promise<Proposal> {
    const [terms, spec] = split(options, COMMAND_KEYS);
    const environment = await prepareSpec(this.#connection, spec);
    return { ...commandProposal(command, terms), environment };
  }

  async #vote(approvalId: string, verb: string, comment: string): Promise<Approval> {
    const path = pathOf("approvals", approvalId, verb);
    return this.#connection.json({ method: "POST", path, json: { comment }, isIdempotent: true });
  }
}

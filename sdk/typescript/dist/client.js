import { writeFile } from "node:fs/promises";
import { downloadArtifact, readArtifact } from "./artifacts.js";
import { Connection, pathOf } from "./connection.js";
import { Environment } from "./environment.js";
import { invalid } from "./errors.js";
import { replace } from "./files.js";
import { Operation, runOperation, startOperation } from "./operation.js";
import { COMMAND_KEYS, commandProposal, newOperationId, proposalOf, split, splitWaiting, } from "./proposals.js";
import { reportOf, runTask, TASK_KEYS } from "./tasks.js";
import { prepareSpec } from "./workspace.js";
function queryOf({ labels = {}, ...filter }) {
    return { ...filter, label: Object.entries(labels).map(([key, value]) => `${key}=${value}`) };
}
/** A client of one daemon. It needs no closing, and keeps no process alive. */
export class Provost {
    #connection;
    constructor(options = {}) {
        this.#connection = new Connection(options);
    }
    /** Runs a command in a fresh environment: run, verify, save, destroy. */
    async run(command, options = {}) {
        const [waiting, terms] = splitWaiting(options);
        return runOperation(this.#connection, await this.#inFreshEnvironment(command, terms), waiting);
    }
    /** As `run`, but leaves it running. With `input`, it can be sent some. */
    async start(command, options = {}) {
        const { input = false, ...terms } = options;
        return startOperation(this.#connection, await this.#inFreshEnvironment(command, terms), input);
    }
    /** Sends any proposal as it is written, with an `operation_id` if it has none. */
    submit(proposal, waiting = {}) {
        return runOperation(this.#connection, proposal, waiting);
    }
    /** Calls a declared business action. */
    call(capability, values = {}, options = {}) {
        const [waiting, terms] = splitWaiting(options);
        return this.submit(proposalOf({ type: "call", capability, arguments: values }, terms), waiting);
    }
    /** Runs the steps in turn in one fresh environment, until one does not succeed. */
    async runTask(steps, options = {}) {
        const [terms, spec] = split(options, TASK_KEYS);
        const environment = await prepareSpec(this.#connection, spec);
        return runTask(this.#connection, steps, { ...terms, environment });
    }
    /** How far a task has come. */
    report(runId) {
        return reportOf(this.#connection, runId);
    }
    capabilities() {
        return this.#connection.get("/v1/capabilities");
    }
    /** A handle, for which nothing is sent. */
    operation(operationId) {
        return new Operation(this.#connection, operationId);
    }
    /** Newest first. `before` is the id that the previous page ended with. */
    operations(filter = {}) {
        return this.#connection.get("/v1/operations", queryOf(filter));
    }
    /** Returns once it is ready. */
    async createEnvironment(options = {}) {
        const operationId = options.operation_id || newOperationId();
        const json = { ...(await prepareSpec(this.#connection, options)), operation_id: operationId };
        const request = { method: "POST", path: "/v1/environments", json, operationId };
        return new Environment(this.#connection, await this.#connection.json(request));
    }
    async environment(idOrName) {
        const path = pathOf("environments", idOrName);
        return new Environment(this.#connection, await this.#connection.get(path));
    }
    /** The living ones. With no `state`, those that are not gone. */
    environments(filter = {}) {
        return this.#connection.get("/v1/environments", { ...queryOf(filter), living: true });
    }
    snapshots(filter = {}) {
        return this.#connection.get("/v1/snapshots", filter);
    }
    async removeSnapshot(snapshotId) {
        await this.#connection.read({ method: "DELETE", path: pathOf("snapshots", snapshotId) });
    }
    /** An empty one of the caller's user, for the option `profile` of an environment. */
    createProfile(options) {
        return this.#connection.json({ method: "POST", path: "/v1/profiles", json: options });
    }
    profiles(filter = {}) {
        return this.#connection.get("/v1/profiles", filter);
    }
    profile(idOrName) {
        return this.#connection.get(pathOf("profiles", idOrName));
    }
    /** Erases it, and returns once the environments that had it are stopped. */
    revokeProfile(idOrName) {
        return this.#connection.json({ method: "DELETE", path: pathOf("profiles", idOrName) });
    }
    /** As JSON, it is the file that `provost profile import` takes. */
    exportProfile(idOrName, passphrase) {
        const path = pathOf("profiles", idOrName, "/export");
        const json = { passphrase };
        return this.#connection.json({ method: "POST", path, json, isIdempotent: true });
    }
    importProfile(file, passphrase, { replace = false } = {}) {
        const json = { file, passphrase, replace };
        return this.#connection.json({ method: "POST", path: "/v1/profiles/import", json });
    }
    /** The pending ones, unless `state` is another or null. */
    approvals(filter = {}) {
        return this.#connection.get("/v1/approvals", { state: "pending", ...filter });
    }
    approve(approvalId, comment = "") {
        return this.#vote(approvalId, "/approve", comment);
    }
    deny(approvalId, comment = "") {
        return this.#vote(approvalId, "/deny", comment);
    }
    /** Its bytes, checked against its hash. */
    readArtifact(artifactId) {
        return readArtifact(this.#connection, artifactId);
    }
    /** As `readArtifact`, into a file that gets its name only when it is whole. */
    saveArtifact(artifactId, path) {
        return replace(path, (partial) => downloadArtifact(this.#connection, artifactId, (blocks) => writeFile(partial, blocks)));
    }
    /** Any other route that answers with JSON. `path` may have a query. */
    async request(method, path, body, { is_idempotent: isIdempotent = false } = {}) {
        if (!path.startsWith("/")) {
            throw invalid(`the path must start with /, as in /v1/doctor, and is \`${path}\``);
        }
        return this.#connection.json({ method: method.toUpperCase(), path, json: body, isIdempotent });
    }
    async #inFreshEnvironment(command, options) {
        const [terms, spec] = split(options, COMMAND_KEYS);
        const environment = await prepareSpec(this.#connection, spec);
        return { ...commandProposal(command, terms), environment };
    }
    async #vote(approvalId, verb, comment) {
        const path = pathOf("approvals", approvalId, verb);
        return this.#connection.json({ method: "POST", path, json: { comment }, isIdempotent: true });
    }
}

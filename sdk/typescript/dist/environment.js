import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { Browser } from "./browser.js";
import { pathOf } from "./connection.js";
import { Desktop } from "./desktop.js";
import { ConflictError } from "./errors.js";
import { download, upload, watch } from "./files.js";
import { LARGEST_BODY, runOperation, startOperation } from "./operation.js";
import { commandProposal, newOperationId, proposalOf, splitWaiting, } from "./proposals.js";
import { runTask } from "./tasks.js";
function octal(mode) {
    return mode?.toString(8).padStart(3, "0");
}
/** A living environment. Leaving the scope of its `await using` destroys it. */
export class Environment {
    id;
    /** From the last call that changed it. */
    record;
    browser;
    desktop;
    #connection;
    /** @internal */
    constructor(connection, record) {
        this.#connection = connection;
        this.id = record.environment_id;
        this.record = record;
        this.browser = new Browser(connection, this.id);
        this.desktop = new Desktop(connection, this.id);
    }
    async [Symbol.asyncDispose]() {
        await this.destroy();
    }
    /** Runs a command to its end. */
    async exec(command, options = {}) {
        const [waiting, terms] = splitWaiting(options);
        return runOperation(this.#connection, this.#here(commandProposal(command, terms)), waiting);
    }
    /** Leaves a command running. With `input`, it can be sent some. */
    async start(command, options = {}) {
        const { input = false, ...terms } = options;
        return startOperation(this.#connection, this.#here(commandProposal(command, terms)), input);
    }
    /** Saves all that has changed as a patch, and judges that by `checks`. */
    async verify(options = {}) {
        const [waiting, terms] = splitWaiting(options);
        const proposal = this.#here(proposalOf({ type: "verify" }, terms));
        return runOperation(this.#connection, proposal, waiting);
    }
    /** Runs the steps in turn, until one does not succeed. */
    runTask(steps, options = {}) {
        return runTask(this.#connection, steps, { ...options, environment: this.id });
    }
    /** With secrets masked. */
    async readFile(path, part = {}) {
        const query = { ...part, path };
        return this.#connection.read({ method: "GET", path: this.#path("/files"), query });
    }
    /** Replaces the file at once or not at all, and makes missing folders. */
    async writeFile(path, content, { mode } = {}) {
        const bytes = typeof content === "string" ? Buffer.from(content) : content;
        const fields = { path, mode: octal(mode) };
        await (bytes.length > LARGEST_BODY
            ? upload(this.#connection, this.#onFile({ verb: "write", ...fields }), () => [bytes])
            : this.#changeFiles({ method: "PUT", query: fields, content: bytes }));
    }
    /** As `writeFile`, streamed from a local file, whose mode it gets. */
    async uploadFile(source, path, { mode } = {}) {
        const chosen = octal(mode ?? (await stat(source)).mode & 0o777);
        const content = () => createReadStream(source, { highWaterMark: LARGEST_BODY });
        await upload(this.#connection, this.#onFile({ verb: "write", path, mode: chosen }), content);
    }
    /** Streams its exact bytes into a local file, which gets its name only when it is whole. */
    downloadFile(path, destination) {
        return download(this.#connection, this.#onFile({ verb: "read", path }), destination);
    }
    /** Replaces a text that is there exactly once, or with `all` everywhere. */
    editFile(path, old_text, new_text, { all = false } = {}) {
        return this.#act({ verb: "edit", path, old_text, new_text, all });
    }
    listFiles(path = ".", { recursive = false } = {}) {
        return this.#look({ verb: "list", path, recursive });
    }
    /** Of a symlink itself. */
    stat(path) {
        return this.#look({ verb: "stat", path });
    }
    /** And those on the way to it. A folder that is there already is no error. */
    async makeFolder(path) {
        await this.#act({ verb: "mkdir", path }).catch(async (error) => {
            const found = error instanceof ConflictError && (await this.stat(path).catch(() => null));
            if (!found || ![found.type, found.target_type].includes("folder")) {
                throw error;
            }
        });
    }
    /** First `watching`, and then each change, until its loop is left or it times out. */
    watch(path = ".", options = {}) {
        const { signal, timeout_ms, ...fields } = options;
        const proposal = { ...this.#onFile({ ...fields, verb: "watch", path }), timeout_ms };
        return watch(this.#connection, proposal, signal);
    }
    moveFile(path, destination) {
        return this.#act({ verb: "move", path, destination });
    }
    removeFile(path, { recursive = false } = {}) {
        return this.#act({ verb: "remove", path, recursive });
    }
    refresh() {
        return this.#change("GET", "");
    }
    update(changes) {
        return this.#change("PATCH", "", { json: changes });
    }
    /** Starts its idle lifetime anew. */
    heartbeat() {
        return this.#change("POST", "/heartbeat", { isIdempotent: true });
    }
    pause() {
        return this.#change("POST", "/pause");
    }
    resume({ accept_changes = false } = {}) {
        return this.#change("POST", "/resume", { json: { accept_changes } });
    }
    snapshot() {
        return this.#send("POST", "/snapshot");
    }
    async fork(terms = {}) {
        return new Environment(this.#connection, await this.#send("POST", "/fork", { json: terms }));
    }
    /** Saves its patch first, unless told to `discard` it. Can be repeated. */
    destroy({ discard = false } = {}) {
        return this.#change("DELETE", "", { query: { discard }, isIdempotent: true });
    }
    #path(below) {
        return pathOf("environments", this.id, below);
    }
    #here(proposal) {
        return { ...proposal, environment: this.id };
    }
    #send(method, below, request = {}) {
        return this.#connection.json({ ...request, method, path: this.#path(below) });
    }
    async #change(method, below, request) {
        this.record = await this.#send(method, below, request);
        return this.record;
    }
    async #changeFiles(request) {
        const operationId = newOperationId();
        const query = { ...request.query, operation_id: operationId };
        await this.#send(request.method, "/files", { ...request, query, operationId });
    }
    #act(fields) {
        return this.#changeFiles({ method: "POST", json: { type: "file", ...fields } });
    }
    #look(fields) {
        return this.#send("POST", "/files", { json: { type: "file", ...fields }, isIdempotent: true });
    }
    #onFile(fields) {
        return { action: { type: "file", ...fields }, environment: this.id };
    }
}

// Where the daemon is and who asks, found in the way of the CLI.
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { invalid, UnreachableError } from "./errors.js";
function variable(name) {
    return process.env[name] || undefined;
}
function xdgFolder(name, belowHome) {
    const chosen = variable(name);
    return join(chosen?.startsWith("/") ? chosen : join(homedir(), belowHome), "provost");
}
function isPlainUrl(url) {
    return /^https?:\/\/[^@?#\s]+$/.test(url) && URL.canParse(url);
}
export class Address {
    url;
    certificates;
    stateFolder;
    configFile;
    #home;
    #token;
    constructor({ url, token, ca_file, home }) {
        const usualUrl = variable("PROVOST_URL")?.replace(/\/+$/, "");
        this.url = url?.replace(/\/+$/, "") ?? (home ? undefined : usualUrl);
        if (this.url !== undefined && !isPlainUrl(this.url)) {
            // It is not repeated, as it may hold a password.
            throw invalid("the URL must be http(s)://HOST[:PORT][/PREFIX], with no user or query");
        }
        this.#token = (token ?? variable("PROVOST_TOKEN"))?.trim();
        if (this.#token && this.url && usualUrl && this.url !== usualUrl && !token) {
            throw invalid(`PROVOST_TOKEN is for PROVOST_URL; give \`token\` for ${this.url}`);
        }
        // Taken for none, an empty token would make the caller the owner.
        if (this.#token !== undefined && !/^[!-~]+$/.test(this.#token)) {
            throw invalid("the token is empty or is not one word of ASCII");
        }
        const authority = ca_file ?? variable("PROVOST_CA_FILE");
        try {
            if (authority && this.url?.startsWith("https:")) {
                this.certificates = readFileSync(authority, "utf8");
            }
        }
        catch (error) {
            throw invalid(`cannot use the certificates of ${authority}: ${error}`);
        }
        const chosen = home || variable("PROVOST_HOME");
        this.#home = chosen && resolve(chosen);
        this.stateFolder = this.#home ?? xdgFolder("XDG_STATE_HOME", ".local/state");
        this.configFile = join(this.#home ?? xdgFolder("XDG_CONFIG_HOME", ".config"), "config.yaml");
    }
    /** Only the owner can name the daemon's own folders. */
    get isOwner() {
        return !this.url && !this.#token;
    }
    get socket() {
        return join(this.stateFolder, "provost.sock");
    }
    get headers() {
        return this.#token ? { authorization: `Bearer ${this.#token}` } : {};
    }
    async startDaemon() {
        const own = { PROVOST_HOME: this.#home, PROVOST_URL: undefined, PROVOST_TOKEN: undefined };
        try {
            await promisify(execFile)("provost", ["daemon", "start"], {
                env: { ...process.env, ...own },
            });
        }
        catch (error) {
            const { code, stderr } = error;
            throw new UnreachableError(code === "ENOENT"
                ? `no daemon listens on ${this.socket}, and \`provost\` is not on PATH to start one; ` +
                    "run `provost daemon start`, or set PROVOST_URL and PROVOST_TOKEN"
                : stderr?.trim() || String(error));
        }
    }
}

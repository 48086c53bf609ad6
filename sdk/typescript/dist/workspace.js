// A local folder as a workspace. The owner names it, and everybody else sends it.
import { createHash } from "node:crypto";
import { realpath, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { pipeline } from "node:stream";
import { constants, createGzip } from "node:zlib";
import { pathOf } from "./connection.js";
import { invalid, NotFoundError } from "./errors.js";
import { matcher } from "./globs.js";
import { pack } from "./tar.js";
function realPathOf(path) {
    return realpath(path).catch(() => resolve(path));
}
function isWithin(path, folder) {
    return join(path, "/").startsWith(join(folder, "/"));
}
/** The spec, with what the CLI would add to it. */
export async function prepareSpec(connection, given) {
    const spec = { ...given };
    const { isOwner } = connection.address;
    if (isOwner && !spec.image && !spec.snapshot_id) {
        const folders = (process.env.PATH ?? "").split(":").filter((path) => path.startsWith("/"));
        spec.tool_path ??= [...new Set(folders)];
    }
    const { workspace: named, hide: patterns = [], ...rest } = spec;
    if (!named || /^(image|upload):/.test(named)) {
        return spec;
    }
    if (!Array.isArray(patterns)) {
        throw invalid("`hide` must be a list of patterns");
    }
    const folder = await realPathOf(named);
    const hide = patterns.map((pattern) => {
        const top = [folder, resolve(named)].find((path) => pattern.startsWith(`${path}/`));
        return pattern.slice(top?.length ?? 0);
    });
    // No copy can be written in place, so the daemon refuses `write` from others.
    if (isOwner || spec.write) {
        return { ...rest, workspace: folder, hide };
    }
    return { ...rest, workspace: await upload(connection, folder, hide) };
}
async function sourceOf(connection, folder, hide) {
    const state = await realPathOf(connection.address.stateFolder);
    const config = await realPathOf(connection.address.configFile);
    if (!(await stat(folder).catch(() => undefined))?.isDirectory()) {
        throw invalid(`the workspace ${folder} is no folder`);
    }
    if (isWithin(await realPathOf(homedir()), folder) || isWithin(folder, state)) {
        throw invalid(`${folder} holds your home or is Provost's own; choose a project's folder`);
    }
    const isHidden = matcher(hide);
    return {
        folder,
        // Such a .git only points to a repository elsewhere on this machine.
        isLeftOut: (name, isFolder) => isHidden(name) ||
            [state, config].includes(join(folder, name)) ||
            (name === ".git" && !isFolder),
        onSkipped: () => undefined,
    };
}
async function upload(connection, folder, hide) {
    const source = await sourceOf(connection, folder, hide);
    const onSkipped = (reason) => process.emitWarning(`left out of the upload: ${reason}`);
    const digest = createHash("sha256");
    for await (const block of pack({ ...source, onSkipped })) {
        digest.update(block);
    }
    // An error reaches the reader of the pipeline's last stream.
    const content = () => pipeline(pack(source), createGzip({ level: constants.Z_BEST_SPEED }), () => undefined);
    // The reply names what arrived, which is something else if the folder changed in between.
    const { workspace } = await connection
        .get(pathOf("uploads", `sha256:${digest.digest("hex")}`))
        .catch((error) => {
        if (!(error instanceof NotFoundError)) {
            throw error;
        }
        const request = { method: "POST", path: "/v1/uploads", content, isIdempotent: true };
        return connection.json(request);
    });
    return workspace;
}

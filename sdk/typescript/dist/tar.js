// A folder as a tar archive in GNU's format. The same files give the same bytes.
import { lstat, open, readdir, readlink } from "node:fs/promises";
import { invalid } from "./errors.js";
const RECORD = 512;
const LONGEST_NAME = 100;
const LARGEST_NUMBER = 8 ** 11 - 1;
const BLOCK = 2 ** 18;
const SLASH = Buffer.from("/");
const NOTHING = Buffer.alloc(0);
const TYPES = { file: "0", symlink: "2", folder: "5", longTarget: "K", longName: "L" };
function padding(size) {
    return Buffer.alloc((RECORD - (size % RECORD)) % RECORD);
}
function longText(type, text) {
    if (text.length <= LONGEST_NAME) {
        return [];
    }
    const size = text.length + 1;
    const head = header({ type, name: Buffer.from("././@LongLink"), size });
    return [head, text, Buffer.alloc(1), padding(size)];
}
function header({ type, name, mode = 0, size = 0, seconds = 0, target = NOTHING }) {
    if (size > LARGEST_NUMBER) {
        throw invalid(`${name} is too large to send; hide it`);
    }
    const record = Buffer.alloc(RECORD);
    const octal = (value, at, digits) => record.write(value.toString(8).padStart(digits, "0"), at);
    name.copy(record, 0, 0, LONGEST_NAME);
    octal(mode & 0o777, 100, 7);
    octal(size, 124, 11);
    octal(Math.min(Math.max(seconds, 0), LARGEST_NUMBER), 136, 11);
    record.write(TYPES[type], 156);
    target.copy(record, 157, 0, LONGEST_NAME);
    record.write("ustar  ", 257);
    // The checksum counts its own field as spaces.
    record.fill(" ", 148, 156);
    const checksum = record.reduce((sum, byte) => sum + byte, 0);
    octal(checksum, 148, 7);
    return Buffer.concat([...longText("longTarget", target), ...longText("longName", name), record]);
}
async function* contentOf(file, name, size) {
    for (let left = size; left > 0;) {
        const { buffer, bytesRead } = await file.read(Buffer.alloc(Math.min(left, BLOCK)));
        if (bytesRead === 0) {
            throw invalid(`${name} shrank while it was being sent; try again`);
        }
        left -= bytesRead;
        yield buffer.subarray(0, bytesRead);
    }
    yield padding(size);
}
async function namesIn(folder) {
    return (await readdir(folder, "buffer")).sort(Buffer.compare);
}
async function* entriesOf(source, name) {
    const path = Buffer.concat([Buffer.from(source.folder), SLASH, name]);
    let file;
    try {
        const status = await lstat(path);
        const { mode, size } = status;
        if (source.isLeftOut(name.toString(), status.isDirectory())) {
            return;
        }
        if (status.isDirectory()) {
            yield header({ type: "folder", name, mode });
            for (const child of await namesIn(path)) {
                yield* entriesOf(source, Buffer.concat([name, SLASH, child]));
            }
        }
        else if (status.isSymbolicLink()) {
            yield header({ type: "symlink", name, mode, target: await readlink(path, "buffer") });
        }
        else if (status.isFile()) {
            file = await open(path);
            yield header({ type: "file", name, mode, size, seconds: Math.floor(status.mtimeMs / 1000) });
            yield* contentOf(file, name, size);
        }
        else {
            source.onSkipped(`${name}: a special file`);
        }
    }
    catch (error) {
        const { code } = error;
        if (file || (code !== "EACCES" && code !== "ENOENT")) {
            throw error;
        }
        source.onSkipped(`${name}: ${code}`);
    }
    finally {
        await file?.close();
    }
}
export async function* pack(source) {
    for (const name of await namesIn(Buffer.from(source.folder))) {
        yield* entriesOf(source, name);
    }
    yield Buffer.alloc(2 * RECORD);
}

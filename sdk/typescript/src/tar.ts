// A folder as a tar archive in GNU's format. The same files give the same bytes.

import { type FileHandle, lstat, open, readdir, readlink } from "node:fs/promises";
import { invalid } from "./errors.js";

const RECORD = 512;
const LONGEST_NAME = 100;
const LARGEST_NUMBER = 8 ** 11 - 1;
const BLOCK = 2 ** 18;
const SLASH = Buffer.from("/");
const NOTHING = Buffer.alloc(0);
const TYPES = { file: "0", symlink: "2", folder: "5", longTarget: "K", longName: "L" };

// Names are bytes, since they need not be UTF-8.
interface Entry {
  type: keyof typeof TYPES;
  name: Buffer;
  mode?: number;
  size?: number;
  seconds?: number;
  target?: Buffer;
}

export interface Source {
  folder: string;
  isLeftOut(name: string, isFolder: boolean): boolean;
  onSkipped(reason: string): void;
}

function padding(size: number): Buffer {
  return Buffer.alloc((RECORD - (size % RECORD)) % RECORD);
}

function longText(type: Entry["type"], text: Buffer): Buffer[] {
  if (text.length <= LONGEST_NAME) {
    return [];
  }
  const size = text.length + 1;
  const head = header({ type, name: Buffer.from("././@LongLink"), size });
  return [head, text, Buffer.alloc(1), padding(size)];
}

function header({ type, name, mode = 0, size = 0, seconds = 0, target = NOTHING }: Entry): Buffer {
  if (size > LARGEST_NUMBER) {
    throw invalid(`${name} is too large to send; hide it`);
  }
  const record = Buffer.alloc(RECORD);
  const octal = (value: number, at: number, digits: number) =>
    record.write(value.toString(8).padStart(digits, "0"), at);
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

async function* contentOf(file: FileHandle, name: Buffer, size: number): AsyncGenerator<Buffer> {
  for (let left = size; left > 0; ) {
    const { buffer, bytesRead } = await file.read(Buffer.alloc(Math.min(left, BLOCK)));
    if (bytesRead === 0) {
      throw invalid(`${name} shrank while it was being sent; try again`);
    }
    left -= bytesRead;
    yield buffer.subarray(0, bytesRead);
  }
  yield padding(size);
}

async function namesIn(folder: Buffer): Promise<Buffer[]> {
  return (await readdir(folder, "buffer")).sort(Buffer.compare);
}

async function* entriesOf(source: Source, name: Buffer): AsyncGenerator<Buffer> {
  const path = Buffer.concat([Buffer.from(source.folder), SLASH, name]);
  let file: FileHandle | undefined;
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
    } else if (status.isSymbolicLink()) {
      yield header({ type: "symlink", name, mode, target: await readlink(path, "buffer") });
    } else if (status.isFile()) {
      file = await open(path);
      yield header({ type: "file", name, mode, size, seconds: Math.floor(status.mtimeMs / 1000) });
      yield* contentOf(file, name, size);
    } else {
      source.onSkipped(`${name}: a special file`);
    }
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (file || (code !== "EACCES" && code !== "ENOENT")) {
      throw error;
    }
    source.onSkipped(`${name}: ${code}`);
  } finally {
    await file?.close();
  }
}

export async function* pack(source: Source): AsyncGenerator<Buffer> {
  for (const name of await namesIn(Buffer.from(source.folder))) {
    yield* entriesOf(source, name);
  }
  yield Buffer.alloc(2 * RECORD);
}

// Requests to the daemon. Paths are relative, so the console also works below a proxy's prefix.
import { credential } from "./credential";

export class Problem extends Error {
  constructor(
    /** 0 if no answer came. */
    readonly status: number,
    detail: string,
    /** Only a link from `provost console` signs in here. */
    readonly needsLink = false,
  ) {
    super(detail);
  }
}

export const signedOut = "provost:signed-out";

export function asProblem(error: unknown): Problem {
  if (error instanceof Problem) return error;
  return new Problem(0, error instanceof Error ? error.message : String(error));
}

export type Query = Record<string, string | number | boolean | null | undefined>;

export function withQuery(path: string, query: Query): string {
  const pairs = Object.entries(query)
    .filter(([, value]) => value !== null && value !== undefined && value !== "")
    .map(([key, value]) => `${key}=${encodeURIComponent(String(value))}`);
  return pairs.length > 0 ? `${path}?${pairs.join("&")}` : path;
}

/** As in path`v1/operations/${id}`: each value stays one segment. */
export function path(parts: TemplateStringsArray, ...values: string[]): string {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

export async function request(target: string, init: RequestInit = {}): Promise<Response> {
  const bearer = credential();
  const headers = { ...(bearer && { Authorization: `Bearer ${bearer}` }), ...init.headers };
  let reply: Response;
  try {
    reply = await fetch(target, { ...init, headers, credentials: "omit", redirect: "error" });
  } catch {
    throw new Problem(0, "Provost does not answer. Is `provost console` or the daemon running?");
  }
  if (reply.ok) return reply;
  const body = await reply.json().catch(() => ({}));
  const detail = String(body.detail ?? `${reply.status} ${reply.statusText}`);
  const problem = new Problem(reply.status, detail, body.sign_in === "link");
  if (reply.status === 401) dispatchEvent(new CustomEvent(signedOut, { detail: problem }));
  throw problem;
}

export async function get<Value>(target: string, signal?: AbortSignal): Promise<Value> {
  return (await request(target, { signal })).json();
}

export async function post<Value>(target: string, body?: unknown): Promise<Value> {
  const json = { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  return (await request(target, { method: "POST", ...(body !== undefined && json) })).json();
}

export async function* chunksOf(reply: Response): AsyncGenerator<Uint8Array> {
  const reader = reply.body?.getReader();
  try {
    for (let part = await reader?.read(); part?.value; part = await reader?.read()) {
      yield part.value;
    }
  } finally {
    reader?.cancel().catch(() => {});
  }
}

/** The start of a body, up to about `most` characters. The rest is not fetched. */
export async function readStart(target: string, most: number, signal: AbortSignal) {
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  let text = "";
  for await (const chunk of chunksOf(await request(target, { signal }))) {
    text += decoder.decode(chunk, { stream: true });
    if (text.length > most) return { text: text.slice(0, most), isCut: true };
  }
  return { text: text + decoder.decode(), isCut: false };
}

const largestDownload = 256 * 2 ** 20;

/** As bytes of no type, so that the browser saves them and never shows them. */
export async function download(target: string, name: string): Promise<void> {
  const parts: BlobPart[] = [];
  let size = 0;
  for await (const chunk of chunksOf(await request(target))) {
    size += chunk.length;
    if (size > largestDownload) {
      throw new Problem(413, "The console saves at most 256 MiB. Use the `provost` command.");
    }
    parts.push(chunk.slice());
  }
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(parts, { type: "application/octet-stream" }));
  link.download = name.replace(/^.*\//, "").replace(/[^\p{L}\p{N}._-]/gu, "_");
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export function fromBase64(text: string): Uint8Array<ArrayBuffer> {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
  return bytes;
}

export function newOperationId(prefix: string): string {
  const random = crypto.getRandomValues(new Uint8Array(8));
  return `${prefix}-${Array.from(random, (byte) => byte.toString(16).padStart(2, "0")).join("")}`;
}

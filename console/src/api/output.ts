// Follows an operation's output, and takes it up again where a connection broke.
import { asProblem, chunksOf, fromBase64, path, request, withQuery } from "./client";
import type { Observation, Stream } from "./types";
import { pause, whileHidden } from "./waiting";

export type Offsets = Record<Stream, number>;

/** How much it has printed so far. */
export async function printedBytes(id: string, stream: Stream, signal: AbortSignal) {
  const reply = await request(path`v1/operations/${id}/logs/${stream}`, { signal });
  reply.body?.cancel().catch(() => {});
  return Number(reply.headers.get("Content-Length") ?? 0);
}

async function* eventsOf(reply: Response) {
  const decoder = new TextDecoder();
  let rest = "";
  for await (const chunk of chunksOf(reply)) {
    const events = (rest + decoder.decode(chunk, { stream: true })).split("\n\n");
    rest = events.pop() ?? "";
    for (const event of events) {
      const [, name, data] = /\nevent: (\w+)\ndata: (.*)/s.exec(event) ?? [];
      if (name && data) yield { name, data: JSON.parse(data) };
    }
  }
}

/** Returns the outcome, or nothing once `signal` is aborted. */
export async function followOutput(
  id: string,
  start: Offsets,
  take: (stream: Stream, text: string) => void,
  signal: AbortSignal,
): Promise<Observation | undefined> {
  const offsets = { ...start };
  const decoders = { stdout: new TextDecoder(), stderr: new TextDecoder() };
  while (!signal.aborted) {
    // A browser has six connections to a server for all its tabs, so a hidden one gives its up.
    const attempt = new AbortController();
    const leave = () => attempt.abort();
    signal.addEventListener("abort", leave);
    document.addEventListener("visibilitychange", leave);
    try {
      const query = { stdout_offset: offsets.stdout, stderr_offset: offsets.stderr };
      const target = withQuery(path`v1/operations/${id}/events`, query);
      for await (const { name, data } of eventsOf(
        await request(target, { signal: attempt.signal }),
      )) {
        if (name === "observation") return data;
        if (name !== "stdout" && name !== "stderr") continue;
        const bytes = fromBase64(data.base64);
        offsets[name] = data.offset + bytes.length;
        take(name, decoders[name].decode(bytes, { stream: true }));
      }
    } catch (error) {
      const { status } = asProblem(error);
      if (status !== 0 && status !== 502 && status !== 503) throw error;
    } finally {
      signal.removeEventListener("abort", leave);
      document.removeEventListener("visibilitychange", leave);
    }
    await pause(1000, signal);
    await whileHidden(signal);
  }
}

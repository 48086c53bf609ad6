// The end of an operation's output, with both streams in the order in which they came.
import type { Stream } from "../api/types";
import { Pen, type Span } from "./ansi";

export const keptBytes = 256 * 1024;
export const keptLines = 3000;
const longestLine = 8192;

export interface Line {
  key: number;
  stream: Stream;
  spans: Span[];
}

export class Transcript {
  hasDropped = false;
  private done: (Line & { size: number })[] = [];
  private size = 0;
  private next = 0;
  private open = { stdout: "", stderr: "" };
  private pens = { stdout: new Pen(), stderr: new Pen() };

  add(stream: Stream, text: string): void {
    // A carriage return would write over its line, so it starts another.
    const lines = (this.open[stream] + text).replace(/\r+/g, "\r").split(/\r?\n|\r(?=[^\n])/);
    let rest = lines.pop() ?? "";
    for (; rest.length > longestLine; rest = rest.slice(longestLine)) {
      lines.push(rest.slice(0, longestLine));
    }
    this.open[stream] = rest;
    this.hasDropped ||= lines.length > keptLines;
    for (const line of lines.slice(-keptLines)) {
      const spans = this.pens[stream].spansOf(line);
      this.done.push({ key: this.next++, stream, spans, size: line.length });
      this.size += line.length;
    }
    let dropped = 0;
    while (this.done.length - dropped > keptLines || this.size > 2 * keptBytes) {
      this.size -= this.done[dropped++]?.size ?? this.size;
    }
    this.done.splice(0, dropped);
    this.hasDropped ||= dropped > 0;
  }

  lines(): Line[] {
    const unfinished = (["stdout", "stderr"] as const)
      .map((stream, at) => {
        const spans = new Pen().spansOf(this.open[stream].replace(/\r$/, ""));
        return { key: -1 - at, stream, spans };
      })
      .filter((line) => line.spans.length > 0);
    return [...this.done, ...unfinished];
  }
}

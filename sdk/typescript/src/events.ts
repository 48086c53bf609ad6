// The server-sent events of an operation.

import { StringDecoder } from "node:string_decoder";
import type { Observation, Stream } from "../types.js";

/** Bytes that a command printed. A character that is split goes into the later `text`. */
export interface Output {
  stream: Stream;
  offset: number;
  data: Buffer;
  text: string;
}

export class EventReader {
  /** Where to go on after a cut. */
  readonly offsets: Record<`${Stream}_offset`, number>;
  observation?: Observation;
  readonly #decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() };
  #unfinished = "";

  constructor(stdout_offset: number, stderr_offset: number) {
    this.offsets = { stdout_offset, stderr_offset };
  }

  get isBetweenEvents(): boolean {
    return this.#unfinished === "";
  }

  dropUnfinishedEvent(): void {
    this.#unfinished = "";
  }

  feed(block: Buffer): Output[] {
    // As Latin-1, bytes can be cut and joined anywhere.
    const events = (this.#unfinished + block.toString("latin1")).split("\n\n");
    this.#unfinished = events.pop() ?? "";
    return events.flatMap((event) => this.#read(event));
  }

  #read(event: string): Output[] {
    const name = /^event: (.*)$/m.exec(event)?.[1];
    const members = () =>
      JSON.parse(Buffer.from(/^data: (.*)$/m.exec(event)?.[1] ?? "", "latin1").toString());
    if (name === "observation") {
      this.observation = members();
      return (["stdout", "stderr"] as const).flatMap((stream) => {
        const [offset, text] = [this.offsets[`${stream}_offset`], this.#decoders[stream].end()];
        return text ? [{ stream, offset, data: Buffer.alloc(0), text }] : [];
      });
    }
    if (name !== "stdout" && name !== "stderr") {
      return [];
    }
    const { offset, base64 }: { offset: number; base64: string } = members();
    const data = Buffer.from(base64, "base64");
    this.offsets[`${name}_offset`] = offset + data.length;
    return [{ stream: name, offset, data, text: this.#decoders[name].write(data) }];
  }
}

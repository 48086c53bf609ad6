// The server-sent events of an operation.
import { StringDecoder } from "node:string_decoder";
export class EventReader {
    /** Where to go on after a cut. */
    offsets;
    observation;
    #decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() };
    #unfinished = "";
    constructor(stdout_offset, stderr_offset) {
        this.offsets = { stdout_offset, stderr_offset };
    }
    get isBetweenEvents() {
        return this.#unfinished === "";
    }
    dropUnfinishedEvent() {
        this.#unfinished = "";
    }
    feed(block) {
        // As Latin-1, bytes can be cut and joined anywhere.
        const events = (this.#unfinished + block.toString("latin1")).split("\n\n");
        this.#unfinished = events.pop() ?? "";
        return events.flatMap((event) => this.#read(event));
    }
    #read(event) {
        const name = /^event: (.*)$/m.exec(event)?.[1];
        const members = () => JSON.parse(Buffer.from(/^data: (.*)$/m.exec(event)?.[1] ?? "", "latin1").toString());
        if (name === "observation") {
            this.observation = members();
            return ["stdout", "stderr"].flatMap((stream) => {
                const [offset, text] = [this.offsets[`${stream}_offset`], this.#decoders[stream].end()];
                return text ? [{ stream, offset, data: Buffer.alloc(0), text }] : [];
            });
        }
        if (name !== "stdout" && name !== "stderr") {
            return [];
        }
        const { offset, base64 } = members();
        const data = Buffer.from(base64, "base64");
        this.offsets[`${name}_offset`] = offset + data.length;
        return [{ stream: name, offset, data, text: this.#decoders[name].write(data) }];
    }
}

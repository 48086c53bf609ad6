import type { Observation, Stream } from "../types.js";
/** Bytes that a command printed. A character that is split goes into the later `text`. */
export interface Output {
    stream: Stream;
    offset: number;
    data: Buffer;
    text: string;
}
export declare class EventReader {
    #private;
    /** Where to go on after a cut. */
    readonly offsets: Record<`${Stream}_offset`, number>;
    observation?: Observation;
    constructor(stdout_offset: number, stderr_offset: number);
    get isBetweenEvents(): boolean;
    dropUnfinishedEvent(): void;
    feed(block: Buffer): Output[];
}

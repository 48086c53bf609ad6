export interface Source {
    folder: string;
    isLeftOut(name: string, isFolder: boolean): boolean;
    onSkipped(reason: string): void;
}
export declare function pack(source: Source): AsyncGenerator<Buffer>;

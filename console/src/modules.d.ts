declare module "*.css";
declare module "xterm-styles";

// What xterm 3.8 and 5 have in common, and the two ways in which they report input.
declare module "xterm" {
  export class Terminal {
    constructor(options: Record<string, unknown>);
    open(parent: HTMLElement): void;
    write(text: string): void;
    resize(columns: number, rows: number): void;
    focus(): void;
    dispose(): void;
    attachCustomKeyEventHandler(handler: (event: KeyboardEvent) => boolean): void;
    onData?(listener: (text: string) => void): unknown;
    on?(event: "data", listener: (text: string) => void): void;
    readonly cols: number;
    readonly rows: number;
  }
}

interface Window {
  trustedTypes?: {
    createPolicy(name: string, rules: { createHTML(text: string): string | null }): unknown;
  };
}

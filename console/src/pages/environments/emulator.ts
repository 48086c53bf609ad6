// xterm, through what its versions 3.8 (Debian 12) and 5 (Ubuntu 24.04) have in common.
import { Terminal } from "xterm";

export interface Size {
  rows: number;
  columns: number;
}

const fontSize = 13;
const lineHeight = 1.2;
const fontFamily = 'ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace';
const theme = {
  background: "#14151c",
  foreground: "#e3e4ec",
  cursor: "#a5a8ff",
  red: "#ff8585",
  green: "#63d69b",
  yellow: "#f0c264",
  blue: "#86aaff",
  magenta: "#d59bff",
  cyan: "#68d4e0",
};

export class Emulator {
  private terminal = new Terminal({
    rendererType: "dom",
    fontSize,
    fontFamily,
    lineHeight,
    theme,
    scrollback: 5000,
    // A program can print a link. It leads nowhere.
    linkHandler: { activate() {} },
  });
  private observer = new ResizeObserver(() => this.fit());

  constructor(
    private parent: HTMLElement,
    private events: { onInput(text: string): void; onResize(size: Size): void; onLeave(): void },
  ) {
    this.terminal.open(parent);
    if (this.terminal.onData) this.terminal.onData(events.onInput);
    else this.terminal.on?.("data", events.onInput);
    this.terminal.attachCustomKeyEventHandler((event) => {
      const leaves = event.key === "Escape" && event.shiftKey;
      if (leaves) events.onLeave();
      return !leaves;
    });
    this.fit();
    this.observer.observe(parent);
    this.terminal.focus();
  }

  get size(): Size {
    return { rows: this.terminal.rows, columns: this.terminal.cols };
  }

  write(text: string): void {
    this.terminal.write(text);
  }

  dispose(): void {
    this.observer.disconnect();
    this.terminal.dispose();
  }

  private fit(): void {
    const screen = this.parent.querySelector(".xterm-screen")?.getBoundingClientRect();
    if (!screen?.width || !screen.height) return;
    const scrollBar = 18;
    const { rows, columns } = this.size;
    const size = {
      columns: Math.max(
        Math.floor(((this.parent.clientWidth - scrollBar) * columns) / screen.width),
        20,
      ),
      rows: Math.max(Math.floor((this.parent.clientHeight * rows) / screen.height), 5),
    };
    if (size.rows === rows && size.columns === columns) return;
    this.terminal.resize(size.columns, size.rows);
    this.events.onResize(size);
  }
}

// A program's output as lines. Of a terminal's codes only bold and the text's colour have an
// effect, so no output can erase, move or hide any other.

export interface Span {
  text: string;
  style: string;
}

// biome-ignore lint/suspicious/noControlCharactersInRegex: escape sequences are the subject
const sequence = /\x1b\[([0-9;:?]{0,40})([@-~])|\x1b\(B/g;
// Black and white stay the colour of text, which can be read in both themes.
const colours = ["", "red", "green", "yellow", "blue", "magenta", "cyan", ""];

export class Pen {
  private colour = "";
  private isBold = false;

  spansOf(line: string): Span[] {
    const spans: Span[] = [];
    const add = (text: string) => {
      const style = `${this.colour && `ansi-${this.colour}`}${this.isBold ? " ansi-bold" : ""}`;
      const last = spans.at(-1);
      if (last && (last.style === style || spans.length >= 40)) last.text += text;
      else if (text) spans.push({ text, style });
    };
    let end = 0;
    for (const match of line.matchAll(sequence)) {
      add(line.slice(end, match.index));
      end = match.index + match[0].length;
      if (match[2] === "m") this.apply((match[1] ?? "").split(";").map(Number));
    }
    add(line.slice(end));
    return spans;
  }

  private apply(codes: number[]): void {
    for (let at = 0; at < codes.length; at++) {
      const code = codes[at] ?? 0;
      if (code === 0 || code === 22) this.isBold = false;
      if (code === 0 || code === 38 || code === 39) this.colour = "";
      if (code === 1) this.isBold = true;
      if (code % 60 >= 30 && code % 60 <= 37) this.colour = colours[code % 10] ?? "";
      if (code === 38 || code === 48) at += codes[at + 1] === 5 ? 2 : 4;
    }
  }
}

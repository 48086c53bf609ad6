// Reads a patch in git's format.

export interface PatchLine {
  kind: "added" | "removed" | "same" | "hunk" | "note";
  text: string;
  before?: number;
  after?: number;
  /** The part that differs from the line that it replaces, or that replaces it. */
  stress?: [number, number];
}

export interface PatchFile {
  path: string;
  /** Such as a new mode, or the earlier name. */
  notes: string[];
  lines: PatchLine[];
  added: number;
  removed: number;
}

const escapes: Record<string, string> = {
  a: "\x07",
  b: "\b",
  f: "\f",
  n: "\n",
  r: "\r",
  t: "\t",
  v: "\v",
};

function unquote(name: string): string {
  if (!name.startsWith('"')) return name.replace(/\t$/, "");
  const encoder = new TextEncoder();
  const bytes = [...name.slice(1, -1).matchAll(/\\([0-7]{3})|\\(.)|(.)/gsu)].flatMap(
    ([, octal, escaped, plain]) =>
      octal
        ? [Number.parseInt(octal, 8)]
        : [...encoder.encode(escaped ? (escapes[escaped] ?? escaped) : plain)],
  );
  return new TextDecoder().decode(new Uint8Array(bytes));
}

function readHeader(file: PatchFile, line: string): void {
  const [, word, rest = ""] =
    /^(rename from|rename to|new file mode|\w+ mode) (.*)$/s.exec(line) ?? [];
  if (word === "rename to") file.path = unquote(rest);
  else if (word === "rename from") file.notes.push(`was ${unquote(rest)}`);
  else if (word === "new mode") file.notes.push(`mode ${rest.slice(-3)}`);
  else if (word === "new file mode") {
    file.notes.push({ "120000": "new link", "100755": "new, executable" }[rest] ?? "new");
  } else if (line.startsWith("deleted file")) file.notes.push("deleted");
  else if (/^(GIT binary patch|Binary files)/.test(line)) file.notes.push("binary");
}

function stressPair(removed: PatchLine, added: PatchLine): void {
  const [one, other] = [removed.text, added.text];
  const shorter = Math.min(one.length, other.length);
  let start = 0;
  let end = 0;
  while (start < shorter && one[start] === other[start]) start++;
  while (end < shorter - start && one.at(-1 - end) === other.at(-1 - end)) end++;
  // A cut must not fall within a character.
  if (/[\ud800-\udfff]/.test(one + other) || start + end < shorter / 3) return;
  removed.stress = [start, one.length - end];
  added.stress = [start, other.length - end];
}

function stressChanges(lines: PatchLine[]): void {
  const runOf = (kind: string, from: number) => {
    let to = from;
    while (lines[to]?.kind === kind) to++;
    return lines.slice(from, to);
  };
  for (let at = 0; at < lines.length; ) {
    const removed = runOf("removed", at);
    const added = runOf("added", at + removed.length);
    for (const [index, line] of added.entries()) {
      const earlier = removed[index];
      if (earlier && removed.length === added.length) stressPair(earlier, line);
    }
    at += Math.max(removed.length + added.length, 1);
  }
}

export function parsePatch(patch: string): PatchFile[] {
  const files: PatchFile[] = [];
  let before = 0;
  let after = 0;
  for (const line of patch.replace(/\n$/, "").split("\n")) {
    const file = files.at(-1);
    const hunk = /^@@ -(\d+)(?:,\d+)? \+(\d+)/.exec(line);
    const text = line.slice(1);
    if (line.startsWith("diff --git ")) {
      // Both names are the same, unless a later line says otherwise.
      const names = line.slice("diff --git ".length);
      const path = unquote(names.slice((names.length + 1) / 2)).slice(2);
      files.push({ path, notes: [], lines: [], added: 0, removed: 0 });
    } else if (!file) {
      // What comes before the first file is no part of the patch.
    } else if (hunk) {
      [before, after] = [Number(hunk[1]), Number(hunk[2])];
      file.lines.push({ kind: "hunk", text: line });
    } else if (file.lines.length === 0) {
      readHeader(file, line);
    } else if (line[0] === "+") {
      file.added++;
      file.lines.push({ kind: "added", text, after: after++ });
    } else if (line[0] === "-") {
      file.removed++;
      file.lines.push({ kind: "removed", text, before: before++ });
    } else if (line[0] === "\\") {
      file.lines.push({ kind: "note", text: text.trim() });
    } else {
      file.lines.push({ kind: "same", text, before: before++, after: after++ });
    }
  }
  for (const file of files) stressChanges(file.lines);
  return files;
}

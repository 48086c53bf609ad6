import type { OperationRecord, RecordedAction } from "../../api/types";
import { words } from "../../text/format";

function quoted(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** An action in one line. */
export function commandOf(action: RecordedAction): string {
  const line = (...parts: string[]) => parts.filter(Boolean).join(" ");
  switch (action.type) {
    case "exec":
      return action.argv.map(quoted).join(" ");
    case "file":
      return line("file", action.verb, action.path, action.destination);
    case "call":
      return action.request
        ? line(action.capability, action.request.method, action.request.url)
        : line(action.capability, JSON.stringify(action.arguments ?? {}));
    case "browser":
      return line(
        "browser",
        words(action.verb),
        action.url,
        action.ref,
        action.role,
        action.name,
        action.selector,
        action.key,
      );
    case "desktop":
      return line("desktop", words(action.verb), action.key, action.window);
    case "environment":
      return line("environment", action.verb, action.terms.name);
    default:
      return action.type;
  }
}

export function isUnderWay({ state }: OperationRecord): boolean {
  return ["awaiting_approval", "authorized", "running", "cancelling"].includes(state);
}

export function isInDoubt({ state }: OperationRecord): boolean {
  return state === "unknown" || state === "needs_human";
}

import type { OperationState, Verdict } from "../api/types";
import { words } from "../text/format";

export type Tone = "good" | "bad" | "warn" | "info" | "live" | "plain";

const named: Record<Exclude<Tone, "plain">, string[]> = {
  good: ["verified", "passed", "ready", "approved", "allowed"],
  bad: ["failed", "denied", "blocked", "quarantined", "high", "contains_secret", "flagged", "open"],
  warn: [
    ...["awaiting_approval", "unknown", "needs_human", "inconclusive", "pending", "medium"],
    ...["not_executed", "unscannable", "contains_token", "conflict"],
  ],
  info: ["paused", "compensated", "redacted"],
  live: ["running", "authorized", "cancelling", "provisioning", "started", "live"],
};

export function toneOf(status: string): Tone {
  const tones = Object.keys(named) as (keyof typeof named)[];
  return tones.find((tone) => named[tone].includes(status)) ?? "plain";
}

export function Badge({ status, children }: { status: string; children?: string }) {
  return <span className={`badge ${toneOf(status)}`}>{children ?? words(status)}</span>;
}

/** `completed` only says that it ran, so the verdict takes its place where there is one. */
export function outcomeOf({ state, verdict }: { state: OperationState; verdict: Verdict }): string {
  return state === "completed" && verdict !== "unverified" ? verdict : state;
}

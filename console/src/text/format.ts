// Numbers, times and names as people read them.
import type { Identity } from "../api/types";

export function count(amount: number, noun: string, plural = `${noun}s`): string {
  return `${amount.toLocaleString("en")} ${amount === 1 ? noun : plural}`;
}

export function duration(milliseconds: number): string {
  const seconds = Math.round(milliseconds / 1000);
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (milliseconds < 1000) return `${Math.round(Math.max(milliseconds, 0))} ms`;
  if (milliseconds < 10_000) return `${(milliseconds / 1000).toFixed(1)} s`;
  if (seconds < 60) return `${seconds} s`;
  if (minutes < 60) return `${minutes} min ${seconds % 60} s`;
  return hours < 48 ? `${hours} h ${minutes % 60} min` : `${Math.floor(hours / 24)} days`;
}

export function relative(time: string, now: number): string {
  const seconds = Math.round((now - Date.parse(time)) / 1000);
  const size = Math.abs(seconds);
  if (size < 5) return "just now";
  const units = [
    [86_400, "d"],
    [3600, "h"],
    [60, "min"],
  ] as const;
  const [length, unit] = units.find(([least]) => size >= least) ?? [1, "s"];
  const amount = `${Math.floor(size / length)} ${unit}`;
  return seconds > 0 ? `${amount} ago` : `in ${amount}`;
}

export function bytes(size: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), 4);
  const unit = ["B", "KiB", "MiB", "GiB", "TiB"][power];
  return `${power === 0 ? size : Number((size / 1024 ** power).toFixed(1))} ${unit}`;
}

/** Small amounts keep two digits, since one command can cost a millionth. */
export function money(amount: number, currency: string): string {
  const digits =
    amount > 0 && amount < 1
      ? { maximumSignificantDigits: 2 }
      : { minimumFractionDigits: 2, maximumFractionDigits: 2 };
  return `${amount.toLocaleString("en", digits)} ${currency}`.trim();
}

export function words(name: string): string {
  return name.replaceAll("_", " ");
}

export function subjectOf({ role, user, agent }: Identity): string {
  return `${role}:${user}${agent ? `/${agent}` : ""}`;
}

export function shortHash(hash: string): string {
  return hash.replace(/^sha256:/, "").slice(0, 12);
}

// What these say when they are false or 0 goes without saying.
const switches =
  /^(write|install|all|recursive|details|append|submit|gone|snapshot|screenshot|full_page|relative|again|executable|dx|dy|width|height|offset)$/;

/** Without the members that say nothing. Arguments are kept whole, since there a 0 does. */
export function withoutBlanks(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutBlanks);
  if (value === null || typeof value !== "object") return value;
  const isBlank = (item: unknown) =>
    item === null || item === "" || (typeof item === "object" && Object.keys(item).length === 0);
  const whole = ["arguments", "env", "labels", "json", "filters", "parameters"];
  const isEmptyMap = (item: unknown) => typeof item === "object" && isBlank(item);
  const entries = Object.entries(value)
    .filter(([key, item]) => item || !switches.test(key))
    .map(([key, item]) => [key, whole.includes(key) ? item : withoutBlanks(item)] as const)
    .filter(([key, item]) => (key === "content" ? !isEmptyMap(item) : !isBlank(item)));
  return Object.fromEntries(entries);
}

// The patterns of `hide`, read as the daemon reads them.

import { invalid } from "./errors.js";

const TOKEN = /\\(.)|\[([!^]|(?![!^]))(.[^\]]*)\]|(\*+)|(.)/gsu;
const FOREIGN = /^!|\{.*,.*\}|\[[^\]]*(\\|\[[:=.])/;

function literal(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
}

function translate(name: string): string {
  return name.replace(TOKEN, (_, escaped, negation, members, stars, letter) => {
    if (members) {
      return `(?!/)[${negation ? "^" : ""}${literal(members)}]`;
    }
    if (stars) {
      return "[^/]*";
    }
    return letter === "?" ? "[^/]" : literal(escaped ?? letter);
  });
}

function expressionOf(pattern: string): RegExp {
  const refusal = invalid(`cannot hide \`${pattern}\`: write it like .env, *.log or build/**`);
  const given = pattern.split("/").filter(Boolean);
  const names = given.filter((name) => name !== ".");
  // What is misread would be sent, so all that is in doubt is refused.
  if (!pattern || names.includes("..") || FOREIGN.test(pattern.replace(/\\[!{[]/g, ""))) {
    throw refusal;
  }
  if (!pattern.startsWith("/") && given.length < 2) {
    names.unshift("**");
  }
  if (names.length === 0 || names.at(-1) === "**") {
    names.push("*");
  }
  const parts = names.map((name) => (name === "**" ? "(?:[^/]+/)*" : `${translate(name)}/`));
  try {
    return new RegExp(`^${parts.join("")}`, "u");
  } catch {
    throw refusal;
  }
}

/** Tells whether a relative path, or a folder above it, matches any of them. */
export function matcher(patterns: string[]): (path: string) => boolean {
  const expressions = patterns.map(expressionOf);
  return (path) => expressions.some((expression) => expression.test(`${path}/`));
}

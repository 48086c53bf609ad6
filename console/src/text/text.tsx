// Text from an agent, a page or a program. It is only ever a text node, and a character that could
// hide or reorder others is shown as its code point.
import type { ReactNode } from "react";

const steering = /[^\P{Cc}\n\t]|[\p{Bidi_Control}\p{Zl}\p{Zp}\u{E0000}-\u{E007F}]/gu;
const unseen = /[^\P{Cc}\n\t]|[^\P{Z} ]|[\p{Cf}\p{Default_Ignorable_Code_Point}\u2800]/gu;
// Beyond so many in one text they are spelled without an element each.
const mostMarks = 200;

function spell(character: string): string {
  return `U+${(character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, "0")}`;
}

export function revealed(text: string, isExact = false): ReactNode[] {
  const pattern = isExact ? unseen : steering;
  const parts: ReactNode[] = [];
  let end = 0;
  for (const { 0: character, index } of text.matchAll(pattern)) {
    if (parts.length >= 2 * mostMarks) break;
    parts.push(
      text.slice(end, index),
      <span key={index} className="unseen" title="A character that does not show by itself">
        {spell(character)}
      </span>,
    );
    end = index + character.length;
  }
  parts.push(text.slice(end).replace(pattern, (character) => `‹${spell(character)}›`));
  return parts;
}

/** For prose and titles. */
export function Text({ children }: { children: string }) {
  return <bdi>{revealed(children)}</bdi>;
}

/** For what a person judges: every character shows, in the order in which a program reads it. */
export function Exact({ children }: { children: string }) {
  return <code className="exact">{revealed(children, true)}</code>;
}

/** For Provost's own messages, which put names between backticks. */
export function Prose({ children }: { children: string }) {
  const parts = children.split(/`([^`]*)`/);
  return parts.map((part, at) => (at % 2 ? <Exact key={at}>{part}</Exact> : revealed(part)));
}

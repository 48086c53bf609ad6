// What the driver calls, as provost(NAME, ARGUMENTS...). A function that refuses says so with
// `refused` and `why`.
import { aimAt, aimThrough, arm, bringIntoView, disarm, listen, objectionToInput } from "./aim.js";
import { presentBinding } from "./aim.js";
import { closedRoots, elementMethods, focusedElement, isErrorPage, shownText } from "./dom.js";
import { conceal, fieldKind, giveFocus, insertSecret, objectionToValue } from "./fields.js";
import { optionsFor, placeCaret, reveal, selectOptions, setValue } from "./fields.js";
import { referenceCount, referenceOf } from "./identity.js";
import { factsOf, frameBox, locate, refusal } from "./locate.js";
import { frameIds, Outline } from "./outline.js";
import { currentOutline, forgetLookUps, quietTime, watch } from "./watch.js";

/** What `find` last found, by the slot that it was given. @type {Element[]} */
const chosen = [];
let chosenBinding = "";
/** @type {Map<string, WeakRef<Element>>} */
const frameOwners = new Map();

/** @type {Record<string, (...all: any[]) => unknown>} */
const calls = {
  /** @type {(knownVersion: number, mayReuse: boolean) => object} */
  snapshot(knownVersion, mayReuse) {
    currentOutline(mayReuse);
    const focused = focusedElement();
    const focus = focused && referenceOf.get(focused);
    return {
      version: watch.version,
      text: watch.version === knownVersion ? null : watch.text,
      title: document.title.slice(0, 8192).toWellFormed(),
      closed_roots: closedRoots.size,
      scrolls: watch.scrolls,
      focus: focus ? `[ref=${focus.number}]` : "",
      top: Math.round(scrollY),
      height: document.documentElement?.scrollHeight ?? 0,
    };
  },

  text() {
    const top = isErrorPage ? null : document.documentElement;
    return top ? shownText(top).toWellFormed() : "";
  },

  quiet: quietTime,
  part: () => new Outline(chosen[0]).text(),

  /** @typedef {{x: number, y: number, width: number, height: number}} Box */
  /**
   * Of what was found; or of a box within a frame. The top document counts from its own start.
   * @type {(id?: string, inner?: Box) => object}
   */
  box(id, inner) {
    const owner = id ? frameOwners.get(id)?.deref() : undefined;
    if (id && !owner) return refusal("stale", "its frame is gone");
    const { left, top, scale } = owner ? frameBox(owner) : { left: 0, top: 0, scale: 1 };
    const { x, y, width, height } = inner ?? elementMethods.getBoundingClientRect.call(chosen[0]);
    const isTop = window === window.top;
    return {
      x: left + x * scale + (isTop ? scrollX : 0),
      y: top + y * scale + (isTop ? scrollY : 0),
      width: width * scale,
      height: height * scale,
    };
  },

  /** Until what has changed is drawn. A frame that is out of view never is. */
  drawn: () =>
    new Promise((resolve) => {
      requestAnimationFrame(() => requestAnimationFrame(() => resolve(null)));
      setTimeout(() => resolve(null), 250);
    }),

  /** @param {ShadowRoot[]} roots */
  adopt_roots(...roots) {
    for (const root of roots) closedRoots.set(root.host, root);
    watch.isChanged = true;
  },

  /** @type {(id: string, owner: Element) => void} */
  adopt_frame(id, owner) {
    for (const [other, reference] of frameOwners) {
      if (!reference.deref()) frameOwners.delete(other);
    }
    frameIds.set(owner, id);
    frameOwners.set(id, new WeakRef(owner));
    watch.isChanged = true;
  },

  /** @type {(query: import("./locate.js").Query, slot: number, most: number) => object} */
  find(query, slot, most) {
    const found = locate(query);
    if (!Array.isArray(found)) return found;
    chosen[slot] = found[0];
    if (slot === 0 && found[0]) chosenBinding = presentBinding(found[0]);
    return { count: found.length, elements: found.slice(0, most).map(factsOf) };
  },

  /** @type {(slot: number, mayScroll: boolean, needsEnabled: boolean) => object} */
  aim: (slot, mayScroll, needsEnabled) =>
    (needsEnabled ? objectionToInput(chosen[slot]) : null) ?? aimAt(chosen[slot], mayScroll),

  /** @type {(id: string, x: number, y: number, mayScroll: boolean) => object} */
  aim_through(id, x, y, mayScroll) {
    const owner = frameOwners.get(id)?.deref();
    return owner ? aimThrough(owner, { x, y }, mayScroll) : refusal("stale", "its frame is gone");
  },

  /** @param {boolean} isMeant whether the input is for this document */
  arm: (isMeant) => arm(isMeant ? chosen[0] : null, chosenBinding),
  disarm,
  show: () => bringIntoView(chosen[0], "center"),
  enabled: () => objectionToInput(chosen[0]),
  field: () => fieldKind(chosen[0]),
  focus: () => giveFocus(chosen[0]),
  /** @param {boolean} append */
  place_caret: (append) => placeCaret(chosen[0], append),

  /** @type {(text: string, origin: string, append: boolean) => unknown} */
  insert_secret: (text, expected, append) =>
    self.origin === expected
      ? insertSecret(/** @type {HTMLInputElement} */ (chosen[0]), text, append)
      : refusal("wrong_origin", "its frame has another origin than its address"),

  /** @type {(text: string, isTrial: boolean) => unknown} */
  set_value(text, isTrial) {
    const input = /** @type {HTMLInputElement} */ (chosen[0]);
    return isTrial ? objectionToValue(input, text) : setValue(input, text);
  },

  /** @type {(wanted: string[], isTrial: boolean) => unknown} */
  select(wanted, isTrial) {
    const options = optionsFor(chosen[0], wanted);
    if (!Array.isArray(options)) return options;
    return isTrial ? null : selectOptions(/** @type {HTMLSelectElement} */ (chosen[0]), options);
  },

  /** @param {number} count */
  takes_files: (count) =>
    count > 1 && !chosen[0].hasAttribute("multiple")
      ? refusal("unsuitable", "it takes one file")
      : objectionToInput(chosen[0]),
  conceal,
  reveal,
};

// The page runs between any two calls.
const callsOnChosen = new Set(["focus", "insert_secret", "set_value", "select", "takes_files"]);

/** @type {(name: string, ...all: unknown[]) => unknown} */
function provost(name, ...all) {
  if (name === "chosen") return chosen[0];
  forgetLookUps();
  const hasTurned =
    callsOnChosen.has(name) &&
    (!chosen[0].isConnected || presentBinding(chosen[0]) !== chosenBinding);
  const value = hasTurned
    ? refusal("stale", "it changed while it was being checked")
    : (calls[name](...all) ?? null);
  return value instanceof Promise ? value : { value, references: referenceCount.given };
}

if (!Object.hasOwn(globalThis, "provost")) {
  Object.defineProperty(globalThis, "provost", { value: provost });
  listen();
}

// Finding the element that a step or a check names, and telling what it is.
import { closest, elementAt, focusedElement, holds, isShown, matches } from "./dom.js";
import { isErrorPage, parentOf, shorten, shownText, squeeze, tagOf } from "./dom.js";
import { identityOf, referenceOf, references, resourcesOf, rowOf } from "./identity.js";
import { ownText, sharesOf } from "./identity.js";
import { frameIds, lineText } from "./outline.js";
import { checkedOf, controlRoles, heldValue, isDisabled, longestName } from "./roles.js";
import { nameOf, roleOf, statesOf } from "./roles.js";
import { currentOutline } from "./watch.js";

/**
 * @typedef {object} Query one of: `number`; `x` and `y`; `focused`; any of the rest
 * @property {number} [number] of a reference
 * @property {number} [x]
 * @property {number} [y]
 * @property {boolean} [focused]
 * @property {string} [role]
 * @property {string} [name]
 * @property {string} [selector]
 * @property {string} [within]
 * @property {boolean} [hidden_files] a file input counts even if it is not shown
 *
 * @typedef {{refused: string, why: string}} Refused
 */

/** @type {(refused: string, why: string) => Refused} */
export const refusal = (refused, why) => ({ refused, why });

/** @param {Element} element */
export function lineOf(element) {
  const role = roleOf(element) || "generic";
  const name = nameOf(element, role) || (controlRoles.has(role) ? "" : shownText(element));
  const identity = referenceOf.get(element)?.identity;
  const states = statesOf(element, role);
  return lineText({ depth: 0, role, name: shorten(name, longestName), states, element, identity });
}

/** @param {Element} element */
export function factsOf(element) {
  const checked = checkedOf(element);
  const value = heldValue(element);
  return {
    line: lineOf(element),
    value: value === null ? null : shorten(value, 65_536).toWellFormed(),
    checked: checked === "mixed" ? null : checked,
    enabled: !isDisabled(element),
    resources: resourcesOf(element).map((id) => id.toWellFormed()),
    is_file_input: matches(element, "input[type=file]"),
    is_canvas: tagOf(element) === "canvas",
  };
}

/** The control that an element is a part of, or else itself. @param {Element} element */
export const controlAround = (element) =>
  closest(element, (outer) => controlRoles.has(roleOf(outer))) ?? element;

/** @type {(number: number) => Element[] | Refused} */
function byReference(number) {
  const outline = currentOutline(true);
  const reference = references.get(number);
  if (!reference?.element.isConnected) return refusal("stale", "its element is gone");
  const { element, identity } = reference;
  if (!isShown(element)) return [];
  const [role, name] = identity.split("\0");
  const isListed = outline.elements.some((line) => line.element === element && line.identity);
  const isCurrent = isListed && referenceOf.get(element) === reference;
  if (isCurrent && identity.startsWith(identityOf(element, role, name))) return [element];
  return refusal("stale", `its element now means something else: ${lineOf(element)}`);
}

/** @type {(text: string, words: string) => boolean} */
function hasWords(text, words) {
  const escaped = squeeze(words).replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  return new RegExp(`(?<![\\p{L}\\p{N}])${escaped}(?![\\p{L}\\p{N}])`, "iu").test(text);
}

/** The row, item, form or dialog that it is in. @param {Element} element */
function holderOf(element) {
  const isGroup = (/** @type {Element} */ outer) =>
    matches(outer, "form, fieldset, section, dialog, [role$=dialog], [role=group]");
  const row = rowOf(element);
  const group = closest(parentOf(element), isGroup);
  const isGroupNearer = group && (!row || (holds(row, group) && !matches(row, "tr, li")));
  if (!row) return group;
  return isGroupNearer && shownText(group) !== shownText(element) ? group : row;
}

/** @type {(elements: Element[], words: string) => Element[]} */
function keepWithin(elements, words) {
  const fits = (/** @type {Element | null} */ outer) =>
    outer !== null && hasWords(shownText(outer), words);
  const nearestText = (/** @type {Element} */ element) =>
    closest(parentOf(element), (outer) => !matches(outer, "html, body") && ownText(outer) !== "");
  const shares = elements.length > 1 ? sharesOf(elements) : elements.map(nearestText);
  const members = elements.map((element, index) => ({ element, share: shares[index] }));
  const kept = new Set();
  for (const [holder, all] of Map.groupBy(members, ({ element }) => holderOf(element))) {
    if (holder && !fits(holder)) continue;
    // A form or a section may hold a whole list of rows that are not marked as such.
    const isOneRow = holder && (all.length === 1 || matches(holder, "tr, li, [role=row]"));
    const nearer = isOneRow ? [] : all.filter(({ share }) => fits(share));
    for (const { element } of holder && nearer.length === 0 ? all : nearer) kept.add(element);
  }
  return elements.filter((element) => kept.has(element));
}

/** @type {(query: Query) => Element[] | Refused} */
function byDescription({ role, name, selector, within, hidden_files }) {
  const outline = currentOutline(true);
  let found = outline.elements;
  if (selector) {
    if (!isSelector(selector)) return refusal("invalid", "the selector is not valid CSS");
    found = outline.roots
      .flatMap((root) => [...root.querySelectorAll(selector)])
      .filter((element) => isShown(element) || (hidden_files && matches(element, "[type=file]")))
      .map((element) => {
        const itsRole = roleOf(element) || "generic";
        return { depth: 0, element, role: itsRole, name: name ? nameOf(element, itsRole) : "" };
      });
  }
  const wanted = squeeze(name ?? "").toLowerCase();
  let elements = found.flatMap(({ element, ...line }) => {
    if (!element || (role && line.role !== role)) return [];
    const isText = wanted && !line.name && (role || selector) && !controlRoles.has(line.role);
    const itsName = isText ? shownText(element) : line.name;
    return !wanted || itsName.toLowerCase() === wanted ? [element] : [];
  });
  if (!role && !selector) {
    // A heading has the name of the link that it holds.
    const all = new Set(elements);
    const outer = new Set(elements.map((inner) => closest(parentOf(inner), (e) => all.has(e))));
    elements = elements.filter((element) => !outer.has(element));
  }
  return within ? keepWithin(elements, within) : elements;
}

/** @param {string} selector */
function isSelector(selector) {
  try {
    document.createDocumentFragment().querySelector(selector);
    return true;
  } catch {
    return false;
  }
}

/**
 * How a frame's own points lie in this document.
 * @param {Element} owner
 */
export function frameBox(owner) {
  const box = owner.getBoundingClientRect();
  const style = getComputedStyle(owner);
  const scale = owner instanceof HTMLElement ? box.width / (owner.offsetWidth || 1) : 1;
  return {
    left: box.left + (owner.clientLeft + Number.parseFloat(style.paddingLeft)) * scale,
    top: box.top + (owner.clientTop + Number.parseFloat(style.paddingTop)) * scale,
    scale,
  };
}

/**
 * @param {Query} query
 * @returns {Element[] | Refused | {frame: string, x: number, y: number}} the last: ask that frame
 */
export function locate(query) {
  if (isErrorPage) return [];
  if (query.number !== undefined) return byReference(query.number);
  if (query.x === undefined && !query.focused) return byDescription(query);
  const { x = 0, y = 0 } = query;
  const element = query.focused ? focusedElement() : elementAt(x, y);
  if (!element) return [];
  const frame = frameIds.get(element);
  if (!frame) return [query.focused ? element : controlAround(element)];
  const { left, top, scale } = frameBox(element);
  return { frame, x: (x - left) / scale, y: (y - top) / scale };
}

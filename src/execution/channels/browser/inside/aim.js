// Where input reaches an element, and the guard that stops it if it would reach another after all.
import { closest, elementAt, elementMethods, focusedElement, holds } from "./dom.js";
import { isShown, matches } from "./dom.js";
import { bindingOf } from "./identity.js";
import { controlAround, frameBox, lineOf, refusal } from "./locate.js";
import { controlRoles, isDisabled, labelsOf, roleOf, secretFields } from "./roles.js";
import { forgetLookUps } from "./watch.js";

/** @typedef {import("./locate.js").Refused} Refused */
/** @typedef {{x: number, y: number}} Spot */

/** @type {(hit: Element | null) => Refused} */
function coveredBy(hit) {
  if (!hit) return refusal("invisible", "it cannot be brought into view");
  const cover = closest(hit, (outer) => matches(outer, "dialog, [role$=dialog]"));
  return refusal("covered", `it is covered by ${lineOf(cover ?? controlAround(hit))}`);
}

/**
 * Whether input at `hit` goes to the element, and not to another control within it.
 * @param {Element} element
 * @param {Element | null} hit
 */
function reaches(element, hit) {
  const owners = [element, ...labelsOf(element)];
  const isControl = (/** @type {Element} */ inner) => controlRoles.has(roleOf(inner));
  const taker = closest(hit, (inner) => owners.includes(inner) || isControl(inner));
  if (taker && owners.includes(taker)) return true;
  // A wrapper and the one control that fills it are the same thing.
  return taker !== null && holds(element, taker) && taker.textContent === element.textContent;
}

/** @type {(element: Element) => Spot[]} */
function spotsOf(element) {
  const fractions = [0.5, 0.15, 0.85];
  const boxes = [element, ...labelsOf(element)].flatMap((part) => [
    ...elementMethods.getClientRects.call(part),
  ]);
  return boxes.slice(0, 8).flatMap((box) => {
    const left = Math.max(box.left, 0);
    const top = Math.max(box.top, 0);
    const width = Math.min(box.right, innerWidth) - left;
    const height = Math.min(box.bottom, innerHeight) - top;
    if (width < 1 || height < 1) return [];
    return fractions.flatMap((down) =>
      fractions.map((across) => ({ x: left + width * across, y: top + height * down })),
    );
  });
}

/** @type {(element: Element, block: ScrollLogicalPosition) => void} */
export function bringIntoView(element, block) {
  elementMethods.scrollIntoView.call(element, { block, inline: block, behavior: "instant" });
}

/**
 * @param {Element} element
 * @param {boolean} mayScroll
 * @returns {Spot | Refused}
 */
export function aimAt(element, mayScroll) {
  if (!isShown(element)) return refusal("invisible", "it is not shown");
  const free = () => spotsOf(element).find(({ x, y }) => reaches(element, elementAt(x, y)));
  let spot = free();
  // The middle may be under a bar that stays in place.
  for (const block of /** @type {const} */ (["center", "end", "start"])) {
    if (spot || !mayScroll) break;
    bringIntoView(element, block);
    spot = free();
  }
  if (spot) return spot;
  const [first] = spotsOf(element);
  return coveredBy(first ? elementAt(first.x, first.y) : null);
}

/**
 * A point of a frame as a point of this document.
 * @param {Element} owner
 * @param {Spot} inner
 * @param {boolean} mayScroll
 * @returns {Spot | Refused}
 */
export function aimThrough(owner, inner, mayScroll) {
  const outer = () => {
    const { left, top, scale } = frameBox(owner);
    return { x: left + inner.x * scale, y: top + inner.y * scale };
  };
  let spot = outer();
  if (mayScroll && elementAt(spot.x, spot.y) !== owner) {
    bringIntoView(owner, "center");
    spot = outer();
    const [left, top] = [spot.x - innerWidth / 2, spot.y - innerHeight / 2];
    if (!elementAt(spot.x, spot.y)) scrollBy({ left, top, behavior: "instant" });
    spot = outer();
  }
  const hit = elementAt(spot.x, spot.y);
  return hit === owner ? spot : coveredBy(hit);
}

/**
 * @typedef {object} Guard
 * @property {Element | null} element null: no input is meant for this document
 * @property {string} binding
 * @property {boolean} hasBegun the first press or key was let through
 * @property {boolean} isClick
 * @property {Refused | null} stopped
 */

/** @type {Guard | null} */
let guard = null;

/** @type {(element: Element) => string} */
export const presentBinding = (element) => bindingOf(element, roleOf(element) || "generic");

/** @type {(event: Event, armed: Guard) => Refused | null} */
function objectionTo(event, { element, binding, hasBegun }) {
  forgetLookUps();
  const hit =
    event instanceof MouseEvent ? elementAt(event.clientX, event.clientY) : focusedElement();
  if (!element) return coveredBy(hit);
  if (!hasBegun && !reaches(element, hit)) {
    if (!element.isConnected) return refusal("stale", "it was replaced at the last moment");
    return event instanceof MouseEvent ? coveredBy(hit) : refusal("focus", "it lost the focus");
  }
  if (element.isConnected && presentBinding(element) !== binding) {
    return refusal("stale", "it came to mean something else at the last moment");
  }
  return null;
}

/** @param {Event} event */
function inspect(event) {
  if (!guard || !event.isTrusted) return;
  const begins = !guard.hasBegun && /^(pointerdown|keydown|beforeinput)$/.test(event.type);
  const endsClick = guard.isClick && event.type === "click" && guard.element !== null;
  if (!guard.stopped && (begins || endsClick)) {
    guard.stopped = objectionTo(event, guard);
    guard.hasBegun = true;
    guard.isClick = event instanceof MouseEvent;
    // What follows a click is the page's answer to it.
    if (endsClick && !guard.stopped) guard = null;
  }
  if (guard?.stopped) {
    event.preventDefault();
    event.stopImmediatePropagation();
  }
}

/** @param {Event} event */
function keepSecretInField(event) {
  const element = focusedElement();
  if (element && secretFields.has(element)) event.preventDefault();
}

const guardedEvents = `pointerdown mousedown pointerup mouseup click auxclick dblclick contextmenu
  keydown keypress beforeinput keyup`.split(/\s+/);

/** Runs before the page does, so that these come first. document.open() takes them away. */
export function listen() {
  for (const type of guardedEvents) addEventListener(type, inspect, true);
  for (const type of ["copy", "cut", "dragstart"]) addEventListener(type, keepSecretInField, true);
}

/**
 * @param {Element | null} element
 * @param {string} binding as it was when the element was checked
 */
export function arm(element, binding) {
  listen();
  guard = { element, binding, hasBegun: false, isClick: false, stopped: null };
}

/** Why input was stopped, if it was. */
export function disarm() {
  const stopped = guard?.stopped ?? null;
  guard = null;
  return stopped;
}

/** @type {(element: Element) => Refused | null} */
export function objectionToInput(element) {
  if (isDisabled(element)) return refusal("disabled", "it is disabled");
  const isInert = closest(element, (outer) => matches(outer, "[inert]")) !== null;
  return isInert ? refusal("disabled", "it is inert") : null;
}

// The latest outline of the document, and what has happened since.
import { closedRoots, lastAsked } from "./dom.js";
import { forgetMemos } from "./identity.js";
import { Outline } from "./outline.js";
import { labelsByRoot, secretFields, statesOf } from "./roles.js";

export const watch = {
  /** @type {Outline | null} */ outline: null,
  text: "",
  version: 0,
  address: "",
  isChanged: true,
  changedAt: performance.now(),
  scrolls: 0,
};

/** @param {MutationRecord[]} records */
function noteMutations(records) {
  for (const { attributeName, oldValue, target } of records) {
    if (attributeName === "type" && oldValue?.toLowerCase() === "password") {
      secretFields.add(/** @type {Element} */ (target));
    }
  }
  if (records.length > 0) {
    watch.isChanged = true;
    watch.changedAt = performance.now();
  }
}

const observer = new MutationObserver(noteMutations);
/** @type {WeakSet<Node>} */
const observed = new WeakSet();

function noteScroll() {
  watch.scrolls++;
  watch.changedAt = performance.now();
}

/** @param {Document | ShadowRoot} root */
export function observe(root) {
  if (observed.has(root)) return;
  observed.add(root);
  const all = { subtree: true, childList: true, characterData: true, attributeOldValue: true };
  observer.observe(root, all);
  root.addEventListener("scroll", noteScroll, { capture: true, passive: true });
}

/** To be called whenever the page may have run. */
export function forgetLookUps() {
  forgetMemos();
  lastAsked.element = null;
  labelsByRoot.clear();
}

/** A script sets a field's value without any mutation. @param {Outline} outline */
const fieldsAreAsTold = (outline) =>
  outline.elements.every(
    ({ element, role, states }) =>
      !(element && "value" in element && role !== "listitem") ||
      states?.startsWith(statesOf(element, role)),
  );

/**
 * @param {boolean} mayReuse whether to take the last one if no change was seen. Styles alone can
 *     change a page unseen.
 * @returns {Outline}
 */
export function currentOutline(mayReuse) {
  noteMutations(observer.takeRecords());
  const last = watch.outline;
  const isSame = !watch.isChanged && watch.address === location.href;
  if (mayReuse && last && isSame && fieldsAreAsTold(last)) return last;
  for (const host of closedRoots.keys()) {
    if (!host.isConnected) closedRoots.delete(host);
  }
  const outline = new Outline(document.documentElement);
  outline.roots.forEach(observe);
  const text = outline.text();
  if (text !== watch.text) watch.version++;
  Object.assign(watch, { outline, text, address: location.href, isChanged: false });
  return outline;
}

/** For how many milliseconds nothing has changed or moved. */
export function quietTime() {
  observe(document);
  const willEnd = (/** @type {Animation} */ animation) =>
    animation.playState === "running" &&
    Number(animation.effect?.getComputedTiming().endTime) <= 1000;
  return document.getAnimations().some(willEnd) ? 0 : performance.now() - watch.changedAt;
}

// The tree as it is drawn: through shadow roots and slots, and with only the text that shows.
//
// These files run in an isolated world, where a page can replace nothing, but for one thing: a
// form's fields hide its members of the same name. So what may be a form is read by prototype.

/**
 * @param {object} prototype
 * @param {string} name
 * @returns {(node: Node) => any}
 */
export function getter(prototype, name) {
  const get = /** @type {() => unknown} */ (Object.getOwnPropertyDescriptor(prototype, name)?.get);
  return (node) => get.call(node);
}

/** @type {(node: Node) => Node | null} */
const firstChildOf = getter(Node.prototype, "firstChild");
/** @type {(node: Node) => Node | null} */
const nextSiblingOf = getter(Node.prototype, "nextSibling");
/** @type {(node: Node) => Node | null} */
const parentNodeOf = getter(Node.prototype, "parentNode");
/** @type {(element: Element) => ShadowRoot | null} */
const openRootOf = getter(Element.prototype, "shadowRoot");
/** @type {(element: Element) => string} */
export const tagOf = getter(Element.prototype, "localName");
export const elementMethods = Element.prototype;

/** What Chromium shows in place of a page is no page's, and its buttons are not to be used. */
export const isErrorPage = location.protocol === "chrome-error:";

/** An element is asked for a dozen attributes in a row, and has few of them. */
export const lastAsked = {
  /** @type {Element | null} */ element: null,
  /** @type {string[]} */ names: [],
};

/** @param {Element} element */
export function attributeNames(element) {
  if (lastAsked.element !== element) {
    lastAsked.element = element;
    lastAsked.names = elementMethods.getAttributeNames.call(element);
  }
  return lastAsked.names;
}

/** @type {(element: Element, name: string) => string | null} */
export const attribute = (element, name) =>
  attributeNames(element).includes(name) ? elementMethods.getAttribute.call(element, name) : null;

/** @type {(element: Element, selector: string) => boolean} */
export const matches = (element, selector) => elementMethods.matches.call(element, selector);

/** @type {(node: Node) => Document | ShadowRoot} */
export const rootOf = (node) =>
  /** @type {Document | ShadowRoot} */ (Node.prototype.getRootNode.call(node));

/** By their hosts. The driver finds them. @type {Map<Element, ShadowRoot>} */
export const closedRoots = new Map();

/** @type {(element: Element) => ShadowRoot | null} */
export const shadowOf = (element) => openRootOf(element) ?? closedRoots.get(element) ?? null;

/**
 * @param {Element} element
 * @returns {Node[]}
 */
export function childrenOf(element) {
  const tag = tagOf(element);
  if (tag === "slot" && element instanceof HTMLSlotElement) {
    const assigned = element.assignedNodes();
    if (assigned.length > 0) return assigned;
  }
  const children = [];
  for (let child = firstChildOf(shadowOf(element) ?? element); child; ) {
    children.push(child);
    child = nextSiblingOf(child);
  }
  if (tag === "details" && element instanceof HTMLDetailsElement && !element.open) {
    return children.filter((child) => child instanceof Element && tagOf(child) === "summary");
  }
  return children;
}

/**
 * @param {Node} node
 * @returns {Element | null}
 */
export function parentOf(node) {
  const parent = parentNodeOf(node);
  if (parent instanceof ShadowRoot) return parent.host;
  if (!(parent instanceof Element)) return null;
  for (const slot of shadowOf(parent)?.querySelectorAll("slot") ?? []) {
    const name = node instanceof Element ? (attribute(node, "slot") ?? "") : "";
    if (slot.name === name) return slot;
  }
  return parent;
}

/**
 * @param {Element | null} start
 * @param {(element: Element) => boolean} test
 */
export function closest(start, test) {
  let element = start;
  while (element && !test(element)) element = parentOf(element);
  return element;
}

/** @type {(outer: Element, inner: Element | null) => boolean} */
export const holds = (outer, inner) => closest(inner, (element) => element === outer) !== null;

/** @type {(element: Element, style: CSSStyleDeclaration) => boolean} */
export const isDrawn = (element, style) =>
  elementMethods.checkVisibility.call(element) || style.display === "contents";

const wholly = { visibilityProperty: true, opacityProperty: true };

/** One question that spares three of its style. @type {(element: Element) => boolean} */
export const isInPlainSight = (element) => elementMethods.checkVisibility.call(element, wholly);

/** @type {(element: Element) => boolean} */
export const isShown = (element) =>
  elementMethods.checkVisibility.call(element, { visibilityProperty: true });

/** @type {(element: Element, display: string) => boolean} */
export const breaksText = (element, display) =>
  (display !== "inline" && display !== "contents") || tagOf(element) === "br";

/** Their children are not drawn as text. */
export const opaqueTags = new Set(
  "select textarea iframe frame canvas video audio object noscript".split(" "),
);

/** @type {(text: string) => string} */
export const squeeze = (text) => text.replace(/\s{2,}|[^\S ]/g, " ").trim();

/**
 * The text that a person sees in an element.
 * @param {Element} element
 * @param {(element: Element) => string | null} [replace] what stands for an element, if anything
 * @returns {string}
 */
export function shownText(element, replace) {
  /** @type {string[]} */
  const parts = [];
  /** @type {(parent: Element, isVisible: boolean) => void} */
  const gather = (parent, isVisible) => {
    for (const child of childrenOf(parent)) {
      if (child instanceof Text) {
        if (isVisible) parts.push(child.data);
      } else if (child instanceof Element) {
        const style = getComputedStyle(child);
        if (!isDrawn(child, style) || style.opacity === "0") continue;
        const gap = breaksText(child, style.display) ? " " : "";
        const replacement = replace?.(child) ?? null;
        parts.push(gap);
        if (replacement !== null) parts.push(replacement);
        else if (!opaqueTags.has(tagOf(child))) gather(child, style.visibility === "visible");
        parts.push(gap);
      }
    }
  };
  gather(element, true);
  return squeeze(parts.join(""));
}

/** @type {(text: string, length: number) => string} */
export const shorten = (text, length) =>
  text.length > length ? `${text.slice(0, length)}…` : text;

/**
 * A page's text as part of a line, of which it can forge neither the end nor a reference.
 * @param {string} text
 */
export function quote(text) {
  if (/^[ !#-Z^-~]*$/.test(text)) return `"${text}"`;
  return JSON.stringify(text.toWellFormed()).replace(
    /[\u007f-\u009f\u2028-\u202e\u2066-\u2069]|\[(?=ref=)/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** @type {(x: number, y: number) => Element | null} */
export function elementAt(x, y) {
  let element = document.elementFromPoint(x, y);
  while (element) {
    const inner = shadowOf(element)?.elementFromPoint(x, y);
    if (!inner || inner === element || !holds(element, inner)) break;
    element = inner;
  }
  return element;
}

/** @returns {Element | null} */
export function focusedElement() {
  let element = document.activeElement;
  while (element) {
    const inner = shadowOf(element)?.activeElement;
    if (!inner) break;
    element = inner;
  }
  return element;
}

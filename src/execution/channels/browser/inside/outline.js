// The lines of one document's snapshot. A reference is written with this document's own number,
// and a frame's place as "@" and its id; the driver fills in both.
import { attribute, breaksText, childrenOf, isDrawn, isInPlainSight, isShown } from "./dom.js";
import { isErrorPage, opaqueTags, quote, shadowOf, squeeze, tagOf } from "./dom.js";
import { assignReferences, identityOf, referenceOf } from "./identity.js";
import { controlRoles, isEditor, nameOf, pictureRoles, roleOf } from "./roles.js";
import { statesOf, textRoles } from "./roles.js";

/**
 * @typedef {object} Line
 * @property {number} depth
 * @property {string} role
 * @property {string} name
 * @property {string} [states]
 * @property {Element} [element]
 * @property {string} [identity] if it gets a reference
 *
 * @typedef {object} Place what an element inherits
 * @property {number} depth
 * @property {boolean} isVisible
 * @property {boolean} isMute its text is transparent, or is told as the name of a field
 * @property {boolean} isPointed the pointer is a hand there
 */

/** The id of the frame that an element holds. @type {WeakMap<Element, string>} */
export const frameIds = new WeakMap();

const mostOptions = 25;
const longestText = 1000;
const deepestIndent = 16;
// These say nothing that their only line does not.
const wrapperRoles = /^(listitem|cell|gridcell|group|list)$/;

export class Outline {
  /** @type {Line[]} */ lines = [];
  /** All that has a role, whether or not it kept a line. @type {Line[]} */ elements = [];
  /** @type {(Document | ShadowRoot)[]} */ roots = [document];
  pendingText = "";

  /** @param {Element | null} top only an outline of the whole document gives new references */
  constructor(top) {
    const place = { depth: 0, isVisible: true, isMute: false, isPointed: false };
    const failure = { depth: 0, role: "# no page could be loaded here", name: "" };
    if (isErrorPage) this.lines.push(failure);
    else if (top) this.visit(top, place);
    this.endText(0);
    if (top !== document.documentElement) return;
    const referable = this.elements.filter((line) => line.identity);
    assignReferences(/** @type {import("./identity.js").Shown[]} */ (referable));
  }

  /** Long text is divided between words, so that no value that is masked later is torn. */
  endText(/** @type {number} */ depth) {
    if (this.pendingText === "") return;
    const text = squeeze(this.pendingText);
    this.pendingText = "";
    for (let start = 0; start < text.length; ) {
      const gap = text.slice(start + longestText, start + 6 * longestText).indexOf(" ");
      const end = start + (gap < 0 ? 6 * longestText : longestText + gap);
      this.lines.push({ depth, role: "text", name: text.slice(start, end).trim() });
      start = end;
    }
  }

  /**
   * @param {Element} element
   * @param {Node[]} children
   * @param {Place} place
   */
  visitChildren(element, children, place) {
    const root = shadowOf(element);
    if (root) this.roots.push(root);
    for (const child of children) {
      if (child instanceof Element) this.visit(child, place);
      else if (child instanceof Text && place.isVisible && !place.isMute) {
        this.pendingText += child.data;
      }
    }
  }

  /**
   * @param {Element} element
   * @param {Place} outer
   */
  visit(element, outer) {
    const style = getComputedStyle(element);
    const isPlain = isInPlainSight(element);
    if (!isPlain && !isDrawn(element, style)) return;
    const isVisible = isPlain || style.visibility === "visible";
    let role = isVisible ? roleOf(element) : "";
    const isControl = controlRoles.has(role);
    const namesField = tagOf(element) === "label" && isNameOfField(element);
    const place = {
      depth: outer.depth,
      isVisible,
      isMute: outer.isMute || namesField || (!isPlain && style.opacity === "0"),
      isPointed: isControl || style.cursor === "pointer",
    };
    const isActive =
      isVisible &&
      !isControl &&
      !namesField &&
      ((place.isPointed && !outer.isPointed) || saysItIsActive(element));
    const scrolls = isVisible && (!isControl || role === "listbox") && isScrollable(element, style);
    if (role === "" && (isActive || scrolls)) role = "generic";
    if (role !== "" && (!place.isMute || isActive || controlRoles.has(role))) {
      this.addElement(element, role, place, isActive, scrolls);
      return;
    }
    const display = style.display;
    const isBlock = breaksText(element, display);
    const gap = () => {
      if (display.startsWith("inline-")) this.pendingText += " ";
      else if (isBlock) this.endText(place.depth);
    };
    gap();
    if (!opaqueTags.has(tagOf(element))) this.visitChildren(element, childrenOf(element), place);
    gap();
  }

  /**
   * @param {Element} element
   * @param {string} role
   * @param {Place} place
   * @param {boolean} isActive
   * @param {boolean} scrolls
   */
  addElement(element, role, place, isActive, scrolls) {
    const children = opaqueTags.has(tagOf(element)) || isEditor(element) ? [] : childrenOf(element);
    const [first] = children;
    const ownText = children.length === 1 && first instanceof Text ? first.data : undefined;
    const name = nameOf(element, role === "generic" && scrolls ? "" : role, ownText);
    if (role === "img" && name === "" && !isActive && !isLarge(element)) return;
    this.endText(place.depth);
    const states = statesOf(element, role) + (scrolls ? " [scrollable]" : "");
    /** @type {Line} */
    const line = { depth: place.depth, role, name, states, element, identity: undefined };
    if (isActive || scrolls || controlRoles.has(role) || pictureRoles.has(role)) {
      line.identity = identityOf(element, role, name);
    }
    this.elements.push(line);
    const below = this.lines.push(line);
    const depth = place.depth + 1;
    if (role === "iframe") {
      this.lines.push({ depth, role: `@${frameIds.get(element) ?? ""}`, name: "" });
    } else if (role.endsWith("box") && element instanceof HTMLSelectElement) {
      this.addOptions(element, depth);
    } else if (ownText !== name || shadowOf(element)) {
      this.visitChildren(element, children, { ...place, depth });
      this.endText(depth);
      this.fold(line, below);
    }
  }

  /**
   * @param {HTMLSelectElement} select
   * @param {number} depth
   */
  addOptions(select, depth) {
    const options = [...select.options].filter((option) => !option.hidden);
    for (const option of options.slice(0, mostOptions)) {
      const states =
        (option.selected ? " [selected]" : "") + (option.disabled ? " [disabled]" : "");
      this.lines.push({ depth, role: "option", name: option.label, states });
    }
    if (options.length > mostOptions) {
      this.lines.push({ depth, role: `# ${options.length - mostOptions} more options`, name: "" });
    }
  }

  /**
   * Takes out what says nothing new, of an element and the lines below it.
   * @param {Line} line
   * @param {number} first the index of the first of those
   */
  fold(line, first) {
    const count = this.lines.length - first;
    const only = count === 1 ? this.lines[first] : null;
    const isBare = !line.identity && line.name === "" && line.states === "";
    if (textRoles.has(line.role) && count > 0 && line.name !== "") {
      const repeats = (/** @type {Line} */ inner) =>
        (inner.role === "text" || inner.role === "img") && line.name.includes(inner.name);
      if (this.lines.slice(first).every(repeats)) this.lines.length = first;
    } else if (isBare && count === 0 && !/cell|header/.test(line.role)) {
      this.lines.pop();
    } else if (isBare && only?.role === "text") {
      line.name = only.name;
      this.lines.pop();
    } else if (isBare && only && wrapperRoles.test(line.role)) {
      only.depth = line.depth;
      this.lines.pop();
      this.lines[first - 1] = only;
    }
  }

  text() {
    return this.lines
      .map((line) => `${"  ".repeat(Math.min(line.depth, deepestIndent))}${lineText(line)}\n`)
      .join("");
  }
}

/** @type {(element: Element) => boolean} */
const saysItIsActive = (element) =>
  (attribute(element, "onclick") ?? attribute(element, "ondrop")) !== null ||
  attribute(element, "draggable") === "true" ||
  attribute(element, "tabindex")?.startsWith("-") === false;

/** @type {(label: Element) => boolean} */
function isNameOfField(label) {
  const field = label instanceof HTMLLabelElement ? label.control : null;
  return field !== null && isShown(field) && !field.hasAttribute("aria-label");
}

/** @type {(element: Element, style: CSSStyleDeclaration) => boolean} */
const isScrollable = (element, style) =>
  /auto|scroll/.test(style.overflowY) &&
  element.scrollHeight > element.clientHeight + 1 &&
  element !== document.documentElement &&
  element !== document.body;

/** @type {(element: Element) => boolean} */
function isLarge(element) {
  const box = element.getBoundingClientRect();
  return box.width >= 100 && box.height >= 100 && attribute(element, "alt") !== "";
}

/** @param {Line} line */
export function lineText({ role, name, states, element, identity }) {
  const reference = element && identity ? referenceOf.get(element) : undefined;
  const ref = reference ? ` [ref=${reference.number}]` : "";
  return `${role}${name ? ` ${quote(name)}` : ""}${ref}${states ?? ""}`;
}

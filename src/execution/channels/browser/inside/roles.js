// What an element is to its user: its role, its name and its states.
import { attribute, attributeNames, closest, isShown, matches, quote, rootOf } from "./dom.js";
import { shorten, shownText, squeeze, tagOf } from "./dom.js";

/** @type {(text: string) => Set<string>} */
const wordSet = (text) => new Set(text.split(/\s+/));
/** @type {(text: string) => Map<string, string>} */
const pairMap = (text) =>
  new Map(text.split(/\s+/).map((pair) => [pair.split(":")[0], pair.split(":").at(-1) ?? ""]));

const tagRoles = pairMap(`button summary:button textarea:textbox h1:heading h2:heading h3:heading
  h4:heading h5:heading h6:heading img canvas video audio embed object:embed iframe frame:iframe
  ul:list ol:list menu:list li:listitem table tr:row td:cell th:columnheader nav:navigation main
  header:banner footer:contentinfo aside:complementary form search dialog article fieldset:group
  details:group output:status progress:progressbar meter`);
const inputRoles = pairMap(`button submit:button reset:button image:button file:button checkbox
  radio range:slider number:spinbutton search:searchbox`);

/** Those that take input. */
export const controlRoles = wordSet(`button link checkbox radio switch textbox searchbox combobox
  listbox option slider spinbutton tab menuitem menuitemcheckbox menuitemradio treeitem`);
/** Those whose content only a screenshot shows. */
export const pictureRoles = wordSet("canvas video audio embed img");
/** Those that are named by their text. */
export const textRoles = wordSet(`button link checkbox radio switch option tab menuitem
  menuitemcheckbox menuitemradio treeitem heading tooltip generic`);
const otherRoles = wordSet(`img heading tooltip list listitem table grid treegrid row cell gridcell
  columnheader rowheader navigation main banner contentinfo complementary form search dialog
  alertdialog article group radiogroup region status alert log progressbar meter menu menubar
  tablist tabpanel toolbar tree application`);

export const longestName = 200;
const longestValue = 500;

/** Fields that hold a secret, or ever were for a password. @type {WeakSet<Element>} */
export const secretFields = new WeakSet();

/**
 * The box that a label is drawn in place of.
 * @param {Element} element
 */
export function hiddenBoxOf(element) {
  const control = element instanceof HTMLLabelElement ? element.control : null;
  const isBox = control instanceof HTMLInputElement && /^(checkbox|radio)$/.test(control.type);
  return isBox && !isShown(control) ? control : null;
}

/** @type {(element: Element) => boolean} */
export const isEditor = (element) =>
  attribute(element, "contenteditable") !== null &&
  element instanceof HTMLElement &&
  element.isContentEditable === true;

/**
 * @param {Element} element
 * @returns {string} empty if it has none
 */
export function roleOf(element) {
  const stated = attribute(element, "role")?.trim().split(/\s+/)[0] ?? "";
  const tag = tagOf(element);
  if (tag === "iframe" || tag === "canvas") return tag;
  if (controlRoles.has(stated) || otherRoles.has(stated)) return stated;
  if (tag === "a") return attribute(element, "href") === null ? "" : "link";
  if (tag === "input" && element instanceof HTMLInputElement) {
    return inputRoles.get(element.type) ?? "textbox";
  }
  if (tag === "select" && element instanceof HTMLSelectElement) {
    return element.multiple || element.size > 1 ? "listbox" : "combobox";
  }
  if (isEditor(element)) return "textbox";
  if (tag === "label") return hiddenBoxOf(element)?.type ?? "";
  if (tag === "svg") return "img";
  if (tag === "section") return attribute(element, "aria-label") ? "region" : "";
  const role = tagRoles.get(tag) ?? "";
  return (stated === "none" || stated === "presentation") && role !== "button" ? "" : role;
}

// Asking each field for its labels would search the document each time.
/** @type {Map<Node, Map<Element | null, Element[]>>} */
export const labelsByRoot = new Map();

/** @type {(element: Element) => Element[]} */
export function labelsOf(element) {
  const root = rootOf(element);
  let labels = labelsByRoot.get(root);
  if (!labels) {
    labels = Map.groupBy(root.querySelectorAll("label"), (label) => label.control);
    labelsByRoot.set(root, labels);
  }
  return labels.get(element) ?? [];
}

/** @type {(element: Element) => string | null} */
function partOfName(element) {
  if (attribute(element, "aria-hidden") === "true") return "";
  if (matches(element, "input, select, textarea")) return "";
  const label = attribute(element, "aria-label") ?? attribute(element, "alt");
  if (label !== null) return ` ${label} `;
  return tagOf(element) === "svg" ? (element.querySelector("title")?.textContent ?? null) : null;
}

/** @type {(element: Element) => string} */
const nameFromText = (element) => shownText(element, partOfName) || shownText(element);

/** @type {(element: Element) => string} */
function statedName(element) {
  const text = attribute(element, "aria-labelledby")
    ?.split(/\s+/)
    .map((id) => rootOf(element).getElementById(id))
    .map((label) => (label ? nameFromText(label) : ""))
    .join(" ");
  return text?.trim() || (attribute(element, "aria-label") ?? "").trim();
}

const selfNamingTags = wordSet("input select textarea progress meter fieldset table svg img");
const captionTags = pairMap("fieldset:legend table:caption svg:title");

/** @type {(element: Element) => string} */
function nativeName(element) {
  const tag = tagOf(element);
  if (!selfNamingTags.has(tag)) return "";
  if (element instanceof HTMLInputElement && /^(button|submit|reset|image)$/.test(element.type)) {
    return element.alt || element.value || (element.type === "reset" ? "Reset" : "Submit");
  }
  if (/^(input|select|textarea|progress|meter)$/.test(tag)) {
    return labelsOf(element).map(nameFromText).join(" ").trim();
  }
  const caption = captionTags.get(tag);
  if (caption) return element.querySelector(`:scope > ${caption}`)?.textContent ?? "";
  return tag === "img" ? (attribute(element, "alt") ?? "") : "";
}

/**
 * @param {Element} element
 * @param {string} role
 * @param {string} [ownText] all that it holds, if that is known to be only this text
 */
export function nameOf(element, role, ownText) {
  const name =
    statedName(element) ||
    nativeName(element) ||
    (textRoles.has(role) ? (ownText?.trim() ?? nameFromText(element)) : "") ||
    attribute(element, "title") ||
    attribute(element, "placeholder") ||
    "";
  return name && shorten(squeeze(name), longestName);
}

/**
 * @param {Element} element
 * @returns {string | null} null if it has none, or none that may be told
 */
export function heldValue(element) {
  if (element instanceof HTMLInputElement && element.type === "password") secretFields.add(element);
  if (secretFields.has(element)) return null;
  if (element instanceof HTMLInputElement) {
    if (element.type === "file") return [...(element.files ?? [])].map((f) => f.name).join(", ");
    return /^(button|submit|reset|image|checkbox|radio)$/.test(element.type) ? null : element.value;
  }
  if (element instanceof HTMLTextAreaElement) return element.value;
  if (element instanceof HTMLSelectElement) {
    return [...element.selectedOptions].map((option) => option.label).join(", ");
  }
  if (element instanceof HTMLProgressElement || element instanceof HTMLMeterElement) {
    return String(element.value);
  }
  if (isEditor(element)) return shownText(element);
  return attribute(element, "aria-valuetext") ?? attribute(element, "aria-valuenow");
}

/** @type {(element: Element) => boolean | "mixed" | null} */
export function checkedOf(element) {
  const box = hiddenBoxOf(element) ?? element;
  if (box instanceof HTMLInputElement && /^(checkbox|radio)$/.test(box.type)) {
    return box.indeterminate ? "mixed" : box.checked;
  }
  const stated = attribute(element, "aria-checked");
  return stated === null || stated === "mixed" ? stated : stated === "true";
}

/** @type {(element: Element) => boolean} */
const saysDisabled = (element) =>
  matches(element, ":disabled:not(fieldset), [aria-disabled=true]");

/** @type {(element: Element) => boolean} */
export const isDisabled = (element) =>
  closest(hiddenBoxOf(element) ?? element, saysDisabled) !== null;

/** @type {(element: Element) => string} */
function linkState(element) {
  const address = attribute(element, "href") ?? "";
  const saysNothing = address === "" || address === "#" || /^\s*javascript:/i.test(address);
  return saysNothing ? "" : ` [url=${quote(shorten(address, 120))}]`;
}

/** @type {(element: Element) => string} */
function fieldStates(element) {
  let states = "";
  if (element instanceof HTMLInputElement) {
    if (/^(password|file|date.*|time|month|week|color)$/.test(element.type)) {
      states += ` [type=${element.type}]`;
    }
    if (secretFields.has(element) && element.value) states += " [filled]";
  }
  if (matches(element, "[readonly], [aria-readonly=true]")) states += " [readonly]";
  if (matches(element, ":required, [aria-required=true]")) states += " [required]";
  if (matches(element, ":user-invalid, [aria-invalid=true]")) states += " [invalid]";
  return states;
}

/**
 * The end of its line.
 * @param {Element} element
 * @param {string} role
 */
export function statesOf(element, role) {
  let states = "";
  if (role === "heading") {
    const level = Number(attribute(element, "aria-level") ?? tagOf(element).slice(1));
    return Number.isInteger(level) ? ` [level=${level}]` : "";
  }
  if (role === "canvas" || role === "video" || role === "embed") {
    const box = element.getBoundingClientRect();
    return ` [size=${Math.round(box.width)}x${Math.round(box.height)}] [pixels only]`;
  }
  if (role === "link") {
    states += linkState(element);
  } else if (controlRoles.has(role) || role === "progressbar" || role === "meter") {
    const value = heldValue(element);
    const checked = checkedOf(element);
    if (value) states += ` [value=${quote(shorten(value, longestValue))}]`;
    if (checked) states += checked === "mixed" ? " [checked=mixed]" : " [checked]";
    states += fieldStates(element);
  }
  const isPlain = role === "link" || role === "listitem" || role === "cell" || role === "row";
  if (isPlain && !attributeNames(element).some((name) => name.startsWith("aria-"))) return states;
  if (!matches(element, statefulElements)) return states;
  if (saysDisabled(element)) states += " [disabled]";
  if (matches(element, "[aria-expanded=true], details[open] > summary")) states += " [expanded]";
  else if (matches(element, "[aria-expanded=false], summary")) states += " [collapsed]";
  if (matches(element, "[aria-pressed=true]")) states += " [pressed]";
  if (matches(element, "[aria-selected=true]")) states += " [selected]";
  if (matches(element, "[aria-current]:not([aria-current=false])")) states += " [current]";
  if (matches(element, ":modal, [aria-modal=true]")) states += " [modal]";
  return states;
}

const statefulElements =
  ":disabled, :modal, summary, [aria-disabled], [aria-expanded], [aria-pressed], " +
  "[aria-selected], [aria-current], [aria-modal]";

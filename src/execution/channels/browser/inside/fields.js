// Putting values into fields, and keeping some out of pictures.
import { childrenOf, focusedElement, holds, quote, shorten, squeeze } from "./dom.js";
import { refusal } from "./locate.js";
import { secretFields } from "./roles.js";

/** @typedef {import("./locate.js").Refused} Refused */

const typedInputs = /^(text|password|email|search|tel|url|number)$/;
const pickedInputs = /^(date|datetime-local|time|month|week|color|range)$/;

/** @type {(element: Element) => element is HTMLInputElement | HTMLTextAreaElement} */
const isTextField = (element) =>
  element instanceof HTMLTextAreaElement ||
  (element instanceof HTMLInputElement && typedInputs.test(element.type));

/**
 * How it takes text: as keys, as a whole value, or also as a secret. `most` is its `maxlength`.
 * @param {Element} element
 * @returns {{takes: "keys" | "value", takes_secret: boolean, most?: number} | Refused}
 */
export function fieldKind(element) {
  const isInput = element instanceof HTMLInputElement;
  if ((isInput || isTextField(element)) && element.readOnly) {
    return refusal("disabled", "it is read-only");
  }
  if (isInput && pickedInputs.test(element.type)) return { takes: "value", takes_secret: false };
  if (isTextField(element) || (element instanceof HTMLElement && element.isContentEditable)) {
    return {
      takes: "keys",
      takes_secret: isInput && /^(text|password|email)$/.test(element.type),
      most: isTextField(element) ? Math.max(element.maxLength, 0) : 0,
    };
  }
  return refusal("unsuitable", "it takes no text");
}

/** @type {(element: Element) => Refused | null} */
export function giveFocus(element) {
  if (element instanceof HTMLElement || element instanceof SVGElement) element.focus();
  return holds(element, focusedElement()) ? null : refusal("focus", "it does not take the focus");
}

/**
 * Selects all that it has, or puts the caret after that.
 * @param {Element} element
 * @param {boolean} append
 */
export function placeCaret(element, append) {
  if (isTextField(element)) element.select();
  else getSelection()?.selectAllChildren(element);
  if (append) getSelection()?.modify("move", "forward", "documentboundary");
}

/** @param {Element} element */
function announceChange(element) {
  element.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
  element.dispatchEvent(new Event("change", { bubbles: true }));
}

/** @type {(input: HTMLInputElement, text: string) => Refused | null} */
export function objectionToValue(input, text) {
  const trial = document.createElement("input");
  for (const name of /** @type {const} */ (["type", "min", "max", "step"])) {
    trial[name] = input[name];
  }
  trial.value = text;
  if (trial.value === text.toLowerCase() || trial.value === text) return null;
  return refusal("unsuitable", `a field of type ${input.type} does not take this value`);
}

/** @type {(input: HTMLInputElement, text: string) => void} */
export function setValue(input, text) {
  input.value = text;
  announceChange(input);
}

/**
 * In one go with the test of the focus, which keys that are sent from outside could not be.
 * @param {HTMLInputElement} element
 * @param {string} text
 * @param {boolean} append
 * @returns {Refused | null}
 */
export function insertSecret(element, text, append) {
  if (focusedElement() !== element) return refusal("focus", "it lost the focus");
  secretFields.add(element);
  const whole = (append ? element.value : "") + text;
  // A placeholder may be longer than the field lets a password be. That limit holds only for edits.
  if (element.maxLength >= 0 && whole.length > element.maxLength) setValue(element, whole);
  else document.execCommand("insertText", false, text);
  return null;
}

/** @type {(element: Element, wanted: string[]) => HTMLOptionElement[] | Refused} */
export function optionsFor(element, wanted) {
  if (!(element instanceof HTMLSelectElement)) {
    return refusal("unsuitable", "it is not a <select>; click it, and then the option");
  }
  if (!element.multiple && wanted.length > 1) return refusal("unsuitable", "it takes one value");
  const all = [...element.options];
  const options = [];
  for (const text of wanted) {
    const option =
      all.find(({ label }) => squeeze(label) === squeeze(text)) ??
      all.find(({ value }) => value === text);
    if (!option) {
      const labels = all.slice(0, 300).map(({ label }) => quote(shorten(label, 40)));
      return refusal("not_found", `it has no option ${quote(text)}, only ${labels.join(", ")}`);
    }
    if (option.matches(":disabled")) return refusal("disabled", `${quote(text)} is disabled`);
    options.push(option);
  }
  return options;
}

/** @type {(select: HTMLSelectElement, options: HTMLOptionElement[]) => void} */
export function selectOptions(select, options) {
  for (const option of select.options) option.selected = options.includes(option);
  announceChange(select);
}

/** With the style that each had. @type {Map<Element, string | null>} */
const concealed = new Map();

/**
 * Draws as dots the fields that hold secrets, and the elements whose text has one of `values`.
 * @param {string[]} values
 */
export function conceal(values) {
  const hasValue = (/** @type {string} */ text) => values.some((value) => text.includes(value));
  /** @type {(element: Element) => boolean} whether its text has a value */
  const search = (element) => {
    const inner = childrenOf(element).filter((child) => child instanceof Element && search(child));
    const own = childrenOf(element).some((child) => child instanceof Text && hasValue(child.data));
    const isTorn = inner.length === 0 && values.length > 0 && hasValue(element.textContent);
    const isField = secretFields.has(element) || (isTextField(element) && hasValue(element.value));
    if ((own || isTorn || isField) && "style" in element && !concealed.has(element)) {
      concealed.set(element, element.getAttribute("style"));
      const { style } = /** @type {HTMLElement} */ (element);
      style.setProperty("-webkit-text-security", "disc", "important");
    }
    return own || isTorn || inner.length > 0;
  };
  if (document.body) search(document.body);
  return concealed.size > 0;
}

export function reveal() {
  for (const [element, style] of concealed) {
    /** @type {HTMLElement} */ (element).style.removeProperty("-webkit-text-security");
    if (style === null && element.getAttribute("style") === "") element.removeAttribute("style");
  }
  concealed.clear();
}

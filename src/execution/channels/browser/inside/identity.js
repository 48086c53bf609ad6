// What an element acts on, and the references that hold only while that stays the same.
import { attribute, attributeNames, closest, matches, parentOf, shownText } from "./dom.js";
import { getter, holds, tagOf } from "./dom.js";
import { controlRoles, roleOf } from "./roles.js";

const idAttribute = /^data-(?!test|react|v-|gtm|ved)(.+[-_])?(id|uuid|key|pk|slug|sku)$/;
const addressAttribute = /^(data-)?hx-(get|post|put|patch|delete)$|^data-(url|href|action)$/;
const idField = /(^|[-_.[])(id|ids|uuid|pk|slug|sku)\]?(\[\])?$|[a-z]I[dD]$|^ID$/;
const notResourceField = /csrf|xsrf|session|token|nonce|build|request/i;
const asideRoles = /^(list|menu|status|alert|tooltip|progressbar)$/;
const rowSelector =
  "tr, li, article, dialog, [role=row], [role=listitem], [role=article], [role=dialog], " +
  "[role=alertdialog]";

/** What is worked out once for all that an element holds. Good until the page next runs. */
const memos = {
  /** @type {Map<Element, string>} */ ids: new Map(),
  /** @type {Map<Element, string>} */ text: new Map(),
  /** @type {Map<Element, string>} */ labels: new Map(),
  /** @type {Map<Element, Map<Element | null, HTMLInputElement[]>>} */ fields: new Map(),
};

export function forgetMemos() {
  for (const memo of Object.values(memos)) memo.clear();
}

/**
 * @template Value
 * @param {Map<Element, Value>} memo
 * @param {Element} element
 * @param {() => Value} compute
 */
function remembered(memo, element, compute) {
  const value = memo.get(element) ?? compute();
  memo.set(element, value);
  return value;
}

/** @type {(element: Element, pattern: RegExp) => string[]} */
const attributesLike = (element, pattern) =>
  attributeNames(element)
    .filter((name) => pattern.test(name))
    .map((name) => attribute(element, name) ?? "")
    .filter(Boolean);

/** @type {(element: Element | null) => string} */
function idsAround(element) {
  if (!element) return "";
  return remembered(memos.ids, element, () => {
    const own = attributesLike(element, idAttribute);
    return (own.length > 0 ? `${own.join("\0")}\0` : "") + idsAround(parentOf(element));
  });
}

// The text of a row, less that of its controls and of what comes and goes in it.
/** @type {(row: Element) => string} */
export const ownText = (row) =>
  remembered(memos.text, row, () =>
    shownText(row, (element) => {
      const role = roleOf(element);
      if (role === "link") return /^[^#]/.test(attribute(element, "href") ?? "") ? null : "";
      const isAside = asideRoles.test(role) && !matches(row, "dialog, [role$=dialog]");
      return isAside || controlRoles.has(role) ? "" : null;
    }),
  );

/**
 * The row, item or dialog that says what an element is about.
 * @param {Element} element
 */
export const rowOf = (element) =>
  closest(
    parentOf(element),
    (row) =>
      attributesLike(row, idAttribute).length > 0 ||
      (matches(row, rowSelector) && ownText(row) !== ""),
  );

/**
 * For a row with no id. A row's later cells and a dialog's complaints about its fields may change
 * while it stays the same thing.
 * @param {Element} row
 */
function rowLabel(row) {
  if (attributesLike(row, idAttribute).length > 0) return "";
  if (matches(row, "tr, [role=row]")) {
    // A first cell that only counts the rows names none.
    const cells = [...row.children].map(ownText).filter(Boolean);
    return cells.slice(0, /^\W*\d*\W*$/.test(cells[0] ?? "") ? 2 : 1).join("\0");
  }
  const heading = row.querySelector("h1, h2, h3, h4, h5, h6, [role=heading]");
  const isQuestion = matches(row, "dialog, [role$=dialog]");
  if (isQuestion && row.querySelector("input:not([type=hidden]), select, textarea")) {
    return heading ? shownText(heading) : "";
  }
  return heading && !isQuestion ? shownText(heading) : ownText(row).slice(0, 300);
}

/**
 * The rows of a list that does not mark them: around each of several like elements, the largest
 * that holds none of the others.
 * @param {Element[]} elements
 */
export function sharesOf(elements) {
  /** Counted no further than is needed to tell one from several. @type {Map<Element, number>} */
  const held = new Map();
  for (const element of elements) {
    closest(element, (outer) => {
      held.set(outer, (held.get(outer) ?? 0) + 1);
      return Number(held.get(outer)) > 2;
    });
  }
  const isLargest = (/** @type {Element} */ share) => held.get(parentOf(share) ?? share) !== 1;
  return elements.map((element) => closest(element, isLargest) ?? element);
}

/** For the cells of a grid, which nothing holds together. @param {Element} element */
function textBefore(element) {
  const texts = [];
  for (let node = element.previousSibling; node && texts.length < 6; node = node.previousSibling) {
    const text = node instanceof Text ? node.data.trim() : "";
    texts.push((node instanceof Element ? ownText(node) : text).slice(0, 200));
  }
  return texts.join("\0");
}

/** @type {(element: Element) => HTMLFormElement | null} */
function formOf(element) {
  if (tagOf(element) === "a") return null;
  if (element instanceof HTMLButtonElement || element instanceof HTMLInputElement) {
    return element.type === "button" ? null : element.form;
  }
  const isField = element instanceof HTMLSelectElement || element instanceof HTMLTextAreaElement;
  return isField ? element.form : null;
}

/** @type {(form: HTMLFormElement) => Iterable<HTMLInputElement>} */
const fieldsOf = getter(HTMLFormElement.prototype, "elements");

/**
 * In a form of many rows, the ids of other rows say nothing of what an element is about.
 * @param {HTMLFormElement} form
 * @param {Element} element
 */
function hiddenIds(form, element) {
  const rowInForm = (/** @type {Element} */ field) => {
    const row = rowOf(field);
    return row && row !== form && holds(form, row) ? row : null;
  };
  const byRow = remembered(memos.fields, form, () => {
    const fields = [...fieldsOf(form)]
      .filter(({ type, name }) => type === "hidden" && idField.test(name))
      .filter(({ name, value }) => value && !notResourceField.test(name));
    return Map.groupBy(fields, rowInForm);
  });
  const row = byRow.size > 0 ? rowInForm(element) : null;
  const own = (row && byRow.get(row)) ?? [];
  return [...own, ...(byRow.get(null) ?? []).slice(0, 100)].map((field) => field.value);
}

/** Where it sends to, and the ids that go there with it. @param {Element} element */
function destinationOf(element) {
  const addresses = attributesLike(element, addressAttribute);
  const ids = [];
  const form = formOf(element);
  if (form) {
    addresses.push(attribute(element, "formaction") ?? attribute(form, "action") ?? "");
    ids.push(...hiddenIds(form, element));
  }
  const link = attribute(element, "href") ?? "";
  if (/^[^#]|^#\//.test(link)) addresses.push(link);
  return { addresses, ids, form };
}

/** @type {(element: Element) => string} */
const choiceOf = (element) =>
  matches(element, "button, [type=checkbox], [type=radio]")
    ? (attribute(element, "value") ?? "")
    : "";

/**
 * Whether it is a link whose address says all that it does.
 * @type {(role: string, addresses: string[]) => boolean}
 */
const isPlainLink = (role, addresses) =>
  role === "link" && !/^$|^\s*javascript:/i.test(addresses.at(-1) ?? "");

/**
 * All of an element's identity but its role and name, which may change under the pointer.
 * @param {Element} element
 * @param {string} role
 */
export function bindingOf(element, role) {
  const { addresses, ids } = destinationOf(element);
  const parts = [idsAround(element), ...addresses, ...ids, attribute(element, "onclick") ?? ""];
  const leadsSomewhere = isPlainLink(role, addresses);
  if (addresses.length > 0 && !/^(\/|https?:\/\/)/.test(addresses.at(-1) ?? "")) {
    parts.push(document.baseURI.replace(/[?#].*/, ""));
  }
  if (!leadsSomewhere) {
    const row = rowOf(element);
    const label = row ? remembered(memos.labels, row, () => rowLabel(row)) : "";
    parts.push(choiceOf(element), attribute(element, "name") ?? "", label);
  }
  // A page that only changes its address keeps its buttons, for another resource.
  if (!leadsSomewhere && /^(button|link|menuitem|generic|switch|checkbox)$/.test(role)) {
    parts.push(location.pathname, ...idsOfAddress(location.href));
  }
  return parts.join("\0");
}

const verbSegment = /^(new|edit|create|update|delete|remove|destroy|save|search)$/;

/** @type {(segment: string) => string} */
function decoded(segment) {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

/** @type {(address: string) => string[]} */
function idsOfAddress(address) {
  const url = URL.parse(address, document.baseURI);
  if (!url || !/^(https?|file):$/.test(url.protocol)) return [];
  const path = url.pathname + (url.hash.startsWith("#/") ? url.hash.slice(1) : "");
  const segments = path.split("/").map(decoded);
  const isId = (/** @type {string} */ segment, /** @type {number} */ index) =>
    /\d/.test(segment)
      ? !/^v\d+$/.test(segment)
      : segment !== "" && !verbSegment.test(segment) && /s$/.test(segments[index - 1] ?? "");
  const inQuery = [...url.searchParams].filter(([key]) => idField.test(key));
  return [...segments.filter(isId), ...inQuery.map(([, value]) => value)];
}

/**
 * The ids of what it acts on. Where what it would send names a resource, the page's own marks
 * count only if they agree with that.
 * @param {Element} element
 * @returns {string[]}
 */
export function resourcesOf(element) {
  const { addresses, ids, form } = destinationOf(element);
  const choice = choiceOf(element);
  const sent = [...addresses.flatMap(idsOfAddress), ...ids];
  const marked = closest(element, (holder) => attributesLike(holder, idAttribute).length > 0);
  const marks = marked ? attributesLike(marked, idAttribute) : [];
  const isOneOfMany =
    form && marked && marked !== element && marked !== form && holds(form, marked);
  const contradicts = !isOneOfMany && (ids.length > 0 || sent.some((id) => /\d/.test(id)));
  const words = addresses.flatMap((address) => address.split(/[/?&=#]/).map(decoded));
  const agreeing = marks.filter((mark) => !contradicts || words.includes(mark));
  const isChoiceId = /\d/.test(choice) || idField.test(attribute(element, "name") ?? "");
  const all = [...sent, ...agreeing, isChoiceId ? choice : ""];
  return [...new Set(all)].filter((id) => id !== "" && id.length <= 200).slice(0, 16);
}

/** @typedef {{number: number, element: Element, identity: string}} Reference */

/** By number. @type {Map<number, Reference>} */
export const references = new Map();
/** @type {WeakMap<Element, Reference>} */
export const referenceOf = new WeakMap();
export const referenceCount = { given: 0 };
const mostReferencesOfRemoved = 10_000;

/** @type {(element: Element, role: string, name: string) => string} */
export const identityOf = (element, role, name) => `${role}\0${name}\0${bindingOf(element, role)}`;

/** @type {(item: {identity: string}) => string} */
const identityIn = (item) => item.identity;

/** @typedef {{element: Element, role: string, identity: string}} Shown */

/**
 * Those of one identity are told apart by all that their rows say.
 * @param {Shown[]} twins
 */
function tellApart(twins) {
  if (isPlainLink(twins[0].role, destinationOf(twins[0].element).addresses)) return;
  const shares = sharesOf(twins.map((twin) => twin.element));
  twins.forEach((twin, index) => {
    const row = rowOf(twin.element);
    const share = row && holds(shares[index], row) ? row : shares[index];
    const text = share === twin.element ? "" : ownText(share).slice(0, 1000);
    twin.identity += `\0${text || textBefore(share)}`;
  });
}

/**
 * Gives each its reference. A new element takes over that of an old one only if no other, old or
 * new, has the same identity.
 * @param {Shown[]} shown
 */
export function assignReferences(shown) {
  for (const twins of Map.groupBy(shown, identityIn).values()) {
    if (twins.length > 1) tellApart(twins);
  }
  const newcomers = shown.filter(({ element, identity }) => {
    const known = referenceOf.get(element);
    return known?.element !== element || known.identity !== identity;
  });
  if (newcomers.length === 0) return;
  const old = Map.groupBy(references.values(), identityIn);
  const present = Map.groupBy(shown, identityIn);
  const elements = new Set(shown.map((item) => item.element));
  for (const { element, identity } of newcomers) {
    const alike = old.get(identity) ?? [];
    const isUnique = alike.length === 1 && present.get(identity)?.length === 1;
    const isFree = isUnique && (!alike[0].element.isConnected || elements.has(alike[0].element));
    const reference = isFree ? alike[0] : { number: referenceCount.given++, element, identity };
    reference.element = element;
    references.set(reference.number, reference);
    referenceOf.set(element, reference);
  }
  for (const reference of references.values()) {
    if (references.size <= shown.length + mostReferencesOfRemoved) break;
    if (!reference.element.isConnected || referenceOf.get(reference.element) !== reference) {
      references.delete(reference.number);
    }
  }
}

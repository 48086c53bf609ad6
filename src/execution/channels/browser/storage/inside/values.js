// What IndexedDB can hold, as JSON. Each object is [kind, ...], and one that was met before is
// ["same", N], so that cycles and shared parts come back as they were.

/** @type {Record<string, new (buffer: ArrayBuffer, offset: number, length: number) => object>} */
const VIEWS = {
  DataView,
  Int8Array,
  Uint8Array,
  Uint8ClampedArray,
  Int16Array,
  Uint16Array,
  Int32Array,
  Uint32Array,
  Float32Array,
  Float64Array,
  BigInt64Array,
  BigUint64Array,
};

/** @param {ArrayBufferLike} buffer */
function toBase64(buffer) {
  const bytes = new Uint8Array(buffer);
  let text = "";
  for (let at = 0; at < bytes.length; at += 8192) {
    text += String.fromCharCode(...bytes.subarray(at, at + 8192));
  }
  return btoa(text);
}

/** @param {string} text */
function fromBase64(text) {
  return Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer;
}

/** One for each stored value. It throws for what cannot be read out, such as a CryptoKey. */
export class Encoder {
  /** @type {Map<object, number>} */
  #met = new Map();

  /** @param {{room: number, reading: Promise<unknown>[]}} work Blobs are read afterwards. */
  constructor(work) {
    this.work = work;
  }

  /**
   * @param {any} value
   * @returns {unknown}
   */
  encode(value) {
    this.#spend(typeof value === "string" ? value.length + 3 : 8);
    if (value === undefined) return ["undefined"];
    if (typeof value === "bigint") return ["bigint", String(value)];
    if (typeof value === "number" && (!Number.isFinite(value) || Object.is(value, -0))) {
      return ["number", Object.is(value, -0) ? "-0" : String(value)];
    }
    if (value === null || typeof value !== "object") return value;
    const earlier = this.#met.get(value);
    if (earlier !== undefined) return ["same", earlier];
    this.#met.set(value, this.#met.size);
    return this.#encodeObject(value);
  }

  /** @param {number} bytes */
  #spend(bytes) {
    this.work.room -= bytes;
    if (this.work.room < 0) throw new RangeError("it is too large");
  }

  /** @param {Iterable<[unknown, unknown]>} pairs */
  #encodePairs(pairs) {
    return Array.from(pairs, ([key, value]) => [this.encode(key), this.encode(value)]);
  }

  /** @param {any} value */
  #encodeObject(value) {
    const kind = Object.prototype.toString.call(value).slice(8, -1);
    switch (kind) {
      case "Object":
        return [kind, this.#encodePairs(Object.entries(value))];
      case "Array":
        return [kind, this.#encodePairs(Object.entries(value)), value.length];
      case "Map":
        return [kind, this.#encodePairs(value)];
      case "Set":
        return [kind, Array.from(value, (item) => this.encode(item))];
      case "Date":
        return [kind, this.encode(value.getTime())];
      case "RegExp":
        return [kind, value.source, value.flags];
      case "ArrayBuffer":
        this.#spend((value.byteLength * 4) / 3);
        return [kind, toBase64(value)];
      case "Blob":
      case "File":
        return this.#encodeBlob(kind, value);
      default:
        if (!Object.hasOwn(VIEWS, kind)) throw new TypeError(`it holds a ${kind}`);
        return [kind, this.encode(value.buffer), value.byteOffset, value.length ?? value.byteLength];
    }
  }

  /**
   * @param {string} kind
   * @param {File} blob
   */
  #encodeBlob(kind, blob) {
    this.#spend((blob.size * 4) / 3);
    const encoded = [kind, "", blob.type, blob.name, blob.lastModified];
    this.work.reading.push(blob.arrayBuffer().then((bytes) => encoded.fill(toBase64(bytes), 1, 2)));
    return encoded;
  }
}

/**
 * @param {any} encoded
 * @param {any[]} met
 * @returns {any}
 */
export function decode(encoded, met = []) {
  if (!Array.isArray(encoded)) return encoded;
  const [kind, first, second, third, fourth] = encoded;
  if (kind === "undefined") return undefined;
  if (kind === "bigint") return BigInt(first);
  if (kind === "number") return Number(first);
  if (kind === "same") return met[first];
  const place = met.push(null) - 1;
  /** @type {<Value>(value: Value) => Value} */
  const note = (value) => {
    met[place] = value;
    return value;
  };
  switch (kind) {
    case "Object":
    case "Array": {
      const object = note(kind === "Array" ? new Array(second) : {});
      // An assignment to the key "__proto__" would make no property.
      for (const [key, item] of first) {
        const value = decode(item, met);
        const open = { enumerable: true, writable: true, configurable: true };
        Object.defineProperty(object, key, { value, ...open });
      }
      return object;
    }
    case "Map": {
      const map = note(new Map());
      for (const [key, item] of first) map.set(decode(key, met), decode(item, met));
      return map;
    }
    case "Set": {
      const set = note(new Set());
      for (const item of first) set.add(decode(item, met));
      return set;
    }
    case "Date":
      return note(new Date(decode(first)));
    case "RegExp":
      return note(new RegExp(first, second));
    case "ArrayBuffer":
      return note(fromBase64(first));
    case "Blob":
      return note(new Blob([fromBase64(first)], { type: second }));
    case "File":
      return note(new File([fromBase64(first)], third, { type: second, lastModified: fourth }));
    default:
      return note(new VIEWS[kind](decode(first, met), second, third));
  }
}

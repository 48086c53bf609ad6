// Reads and writes the storage of the origin of an empty page that no site has served.
import { decode, Encoder } from "./values.js";

/**
 * @typedef {{name: string, keyPath: string | string[], unique: boolean, multiEntry: boolean}} Index
 * @typedef {object} Store
 * @property {string} name
 * @property {string | string[] | null} keyPath
 * @property {boolean} autoIncrement
 * @property {Index[]} indexes
 * @property {[unknown, unknown][]} records
 * @typedef {{name: string, version: number, stores: Store[]}} Database
 */

// Of the JSON of all of an origin's databases.
const DATABASE_ROOM = 4 * 1024 * 1024;
const BATCH = 64;

/** @type {string | null} */
let lastLocalStorage = null;
let lastDatabases = "";
let lastVersions = "";

/**
 * @template Result
 * @param {IDBRequest<Result>} request
 * @returns {Promise<Result>}
 */
function resultOf(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

/**
 * @param {IDBObjectStore} store
 * @param {Encoder["work"]} work
 * @returns {Promise<Store>}
 */
async function readStore(store, work) {
  const indexes = Array.from(store.indexNames, (name) => {
    const { keyPath, unique, multiEntry } = store.index(name);
    return { name, keyPath, unique, multiEntry };
  });
  /** @type {Store["records"]} */
  const records = [];
  for (let rest = null, count = BATCH; count === BATCH; ) {
    /** @type {[IDBValidKey[], unknown[]]} */
    const [keys, values] = await Promise.all([
      resultOf(store.getAllKeys(rest, BATCH)),
      resultOf(store.getAll(rest, BATCH)),
    ]);
    keys.forEach((key, at) => {
      records.push([new Encoder(work).encode(key), new Encoder(work).encode(values[at])]);
    });
    count = keys.length;
    rest = count > 0 ? IDBKeyRange.lowerBound(keys[count - 1], true) : null;
  }
  const { name, keyPath, autoIncrement } = store;
  return { name, keyPath, autoIncrement, indexes, records };
}

/**
 * All of its stores as of one moment. Null if it has just been deleted.
 * @param {string} name
 * @param {number} room
 * @returns {Promise<Database | null>}
 */
async function readDatabase(name, room) {
  const opening = indexedDB.open(name);
  opening.onupgradeneeded = () => opening.transaction?.abort();
  const database = await resultOf(opening).catch((error) => {
    if (error?.name !== "AbortError") throw error;
  });
  if (!database) return null;
  try {
    const work = { room, reading: [] };
    const names = Array.from(database.objectStoreNames);
    const stores = [];
    if (names.length > 0) {
      const transaction = database.transaction(names);
      for (const store of names) stores.push(await readStore(transaction.objectStore(store), work));
    }
    await Promise.all(work.reading);
    return { name, version: database.version, stores };
  } finally {
    database.close();
  }
}

/** @param {Database} stored */
async function writeDatabase({ name, version, stores }) {
  const opening = indexedDB.open(name, version);
  opening.onupgradeneeded = () => {
    for (const { name, keyPath, autoIncrement, indexes, records } of stores) {
      const store = opening.result.createObjectStore(name, { keyPath, autoIncrement });
      for (const index of indexes) store.createIndex(index.name, index.keyPath, index);
      for (const [key, value] of records) {
        store.put(decode(value), keyPath === null ? decode(key) : undefined);
      }
    }
  };
  (await resultOf(opening)).close();
}

/** Null if it is as at the last call, and empty if it has nothing. */
function readLocalStorage() {
  const keys = Array.from({ length: localStorage.length }, (_, at) => localStorage.key(at) ?? "");
  const pairs = keys.sort().map((key) => [key, Storage.prototype.getItem.call(localStorage, key)]);
  const text = pairs.length > 0 ? JSON.stringify(pairs) : "";
  const isNew = text !== lastLocalStorage;
  lastLocalStorage = text;
  return isNew ? text : null;
}

/**
 * Null if they are as at the last call. One that cannot be read whole stays as it was.
 * @param {boolean} wereWritten
 * @param {string[]} problems
 */
async function readDatabases(wereWritten, problems) {
  const listed = await indexedDB.databases();
  const versions = JSON.stringify(listed);
  if (!wereWritten && versions === lastVersions) return null;
  lastVersions = versions;
  const names = listed.map(({ name }) => name ?? "").sort();
  const texts = [];
  let room = DATABASE_ROOM;
  for (const name of names) {
    let text;
    try {
      text = JSON.stringify(await readDatabase(name, room));
      if (text.length > room) throw new RangeError("it is too large");
    } catch (error) {
      const isOwn = error instanceof RangeError || error instanceof TypeError;
      problems.push(isOwn ? error.message : "it cannot be read");
      /** @type {Database[]} */
      const earlier = JSON.parse(lastDatabases || "[]");
      text = JSON.stringify(earlier.find((database) => database.name === name) ?? null);
    }
    if (text !== "null") {
      texts.push(text);
      room -= text.length;
    }
  }
  lastDatabases = texts.length > 0 ? `[${texts.join(",")}]` : "";
  return lastDatabases;
}

/**
 * @param {boolean} wereWritten
 * @param {string | null} saved The databases as they were saved; only the first call has them.
 */
async function read(wereWritten, saved) {
  lastDatabases = saved ?? lastDatabases;
  /** @type {string[]} */
  const problems = [];
  const databases = await readDatabases(wereWritten, problems);
  return { databases, local: readLocalStorage(), problems };
}

/**
 * @param {string} local
 * @param {string} databases
 */
async function write(local, databases) {
  for (const [key, value] of JSON.parse(local || "[]")) {
    Storage.prototype.setItem.call(localStorage, key, value);
  }
  for (const database of JSON.parse(databases || "[]")) await writeDatabase(database);
}

Object.assign(globalThis, { read, write });

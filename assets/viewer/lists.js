// Parses lists of ids and paths, by the same rules as src/model/list.rs and path.rs.

const NOTHING = /^(none|\(none\)|n\/a|[-\u2013\u2014])$/i;
const ITEM = /"([^"]*)"|'([^']*)'|`([^`]*)`|\u201c([^\u201d]*)\u201d|\u2018([^\u2019]*)\u2019|([^\s,;\u200b]+)/g;
const PLAIN = /^[\w./ -]+$/;
const BRACKETED = /^\[([^]*)\]$/;

/**
 * @param {string | null} typed
 * @param {(inner: string) => boolean} isList Whether text enclosed in brackets is a list.
 * @returns {string[]}
 */
function items(typed, isList) {
  const text = typed?.trim();
  if (!text) return [];
  // Fast path: nearly every list is plain words, and a large page has tens of thousands of lists.
  if (PLAIN.test(text)) return text.split(" ").filter((item) => !NOTHING.test(item));
  const inner = BRACKETED.exec(text)?.[1];
  try {
    if (inner !== undefined) return JSON.parse(text).map(String);
  } catch {
    // The text is not JSON, but may still be a list.
  }
  const matches = (inner !== undefined && isList(inner) ? inner : text).matchAll(ITEM);
  return [...matches].filter((match) => !NOTHING.test(match[6] ?? "")).map((match) => match.slice(1).join(""));
}

/** @param {string[]} list */
const distinct = (list) => (list.length > 1 ? [...new Set(list)] : list).filter(Boolean);

/** @param {string | null} typed */
export const idList = (typed) => distinct(items(typed, () => true).map((id) => id.trim()));

/** @param {string} typed */
function tidyPath(typed) {
  if (/^(\w[\w.-]*\/)*\w[\w.-]*$/.test(typed)) return typed;
  const path = typed.replaceAll("\\", "/").replace(/(?<=.)((#L|:L?)\d[-\u2013\dL]*)+$/, "");
  const names = [];
  for (const name of path.split("/")) {
    if (name === "..") names.pop();
    else if (name && name !== ".") names.push(name);
  }
  return names.length ? names.join("/") + (path.endsWith("/") ? "/" : "") : ".";
}

/** @param {string | null} typed */
export function pathList(typed) {
  // `[id]`, `[...slug]` and `[id]/a [slug]` are paths. `[a.py, b.py]` is a list.
  const isList = (/** @type {string} */ inner) => !/^[^[]*\]|^\[?(\.\.\.)?[^\s,;/.']*\]?$/.test(inner);
  return distinct(items(typed, isList).filter(Boolean).map(tidyPath));
}

/**
 * A record's `name=digest` pairs.
 * @param {string | null | undefined} typed
 */
export function partList(typed) {
  const pairs = items(typed ?? "", () => false);
  return new Map(pairs.map((pair) => [pair.slice(0, pair.lastIndexOf("=")), pair.slice(pair.lastIndexOf("=") + 1)]));
}

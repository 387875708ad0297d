// Lists, read as src/model/list.rs reads them.

const NOTHING = /^(none|\(none\)|n\/a|[-\u2013\u2014])$/i;
const ITEM = /"([^"]*)"|'([^']*)'|`([^`]*)`|\u201c([^\u201d]*)\u201d|\u2018([^\u2019]*)\u2019|([^\s,;\u200b]+)/g;

/**
 * @param {string} text
 * @returns {string[] | null}
 */
function jsonList(text) {
  if (!text.startsWith("[")) return null;
  try {
    return JSON.parse(text).map(String);
  } catch {
    return null;
  }
}

/** @param {string} text */
function splitList(text) {
  const items = [];
  for (const match of text.matchAll(ITEM)) {
    const item = match.slice(1).find((group) => group !== undefined);
    if (item && !NOTHING.test(match[6] ?? "")) items.push(item);
  }
  return items;
}

/** @param {string | null | undefined} typed */
export function idList(typed) {
  const text = typed?.trim();
  if (!text) return [];
  const items = jsonList(text) ?? splitList(text.replace(/^\[([^]*)\]$/, "$1"));
  return [...new Set(items.map((id) => id.trim()).filter(Boolean))];
}

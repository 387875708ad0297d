// Formats numbers, times and lists. Avoids `Intl`, which would add 50 ms to the page's load time.

/** @param {number} value */
export const number = (value) => String(value).replace(/\B(?=(\d{3})+$)/g, ",");

/**
 * @param {number} count
 * @param {string} noun
 */
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {string[]} items */
export function few(items, most = 3) {
  const shown = items.slice(0, most).join(", ");
  return items.length > most ? `${shown} and ${number(items.length - most)} more` : shown;
}

/** @param {string} text */
export function moment(text) {
  const time = new Date(text);
  return isNaN(time.valueOf()) ? text : String(time).replace(/^\w+ (\w+ \d+) (\d+) (\d+:\d+).*/, "$1, $2, $3");
}

/** @param {string} key */
export const shortKey = (key, digits = 7) => key.replace(/^.*:/, "").slice(0, digits);

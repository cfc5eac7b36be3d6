// Values as a person reads them.

const LOCALE = "en";

export const count = (number) => number.toLocaleString(LOCALE);
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const sentenceCase = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** A column's name, without the underscores of a table's header. */
export const spoken = (name) => name.replaceAll("_", " ").trim() || name;
export const titled = (name) => sentenceCase(spoken(name));

/** Rounding never turns a doubt into a certainty. */
export function percent(share, digits = 0) {
  const text = (100 * share).toFixed(digits);
  if (!digits && text === "100" && share < 1) return ">99%";
  return !digits && text === "0" && share > 0 ? "<1%" : `${text}%`;
}

/** A number that was worked out, and so has more digits than mean anything. */
export function rounded(number, digits = 3) {
  if (number === null) return "–";
  const size = Math.abs(number);
  if (size >= 1e15 || (size && size < 1e-4)) return number.toExponential(1);
  const precision = size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits };
  return number.toLocaleString(LOCALE, { ...precision, useGrouping: size >= 1e4 });
}

/** A function that rounds amounts of a column to the same place: the third digit of `greatest`. */
export function roundedLike(greatest, { low, high }) {
  const places = Math.min(20, Math.max(0, 2 - Math.floor(Math.log10(Math.abs(greatest) || 1))));
  const style = { maximumFractionDigits: places, signDisplay: "negative", useGrouping: Math.max(-low, high) >= 1e4 };
  return (number) => number.toLocaleString(LOCALE, style);
}

/** A stored value. A year has no separator. */
export function shown(value) {
  if (value === null || value === undefined) return "–";
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "number") {
    return value.toLocaleString(LOCALE, { maximumSignificantDigits: 10, useGrouping: Math.abs(value) >= 1e4 });
  }
  if (Array.isArray(value)) return value.map(shown).join(", ");
  if (typeof value === "object") {
    return Object.entries(value).map(([name, part]) => `${name}: ${shown(part)}`).join("; ");
  }
  return value.replace(/^(\d{4}-\d\d-\d\d)[T ]00:00:00$/, "$1");
}

export const clipped = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
export const same = (a, b) => JSON.stringify(a ?? null) === JSON.stringify(b ?? null);

export const moment = (seconds) =>
  new Date(1000 * seconds).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export const SIMILARITIES = {
  gower: "Every attribute counts the same",
  weights: "Learn a weight for each attribute",
  additive: "Learn a curve for each attribute",
  text: "Learn which words matter",
};
export const SETTINGS = {
  k: "Precedents for each answer",
  abstain: "Hold back below this confidence",
  min_familiarity: "Hold back below this familiarity",
  similarity: "How cases are compared",
  reuse: "How precedents are weighed",
  retain: "Which new cases are kept",
};

/** A change of a setting, such as "Precedents for each answer: from 50 to 3". */
export function settingText(name, from, to) {
  function text(value) {
    if (name === "k") return value === null ? "all" : shown(value);
    if (name === "similarity") return `“${SIMILARITIES[value] ?? value}”`;
    if (value === null) return "none";
    return ["abstain", "min_familiarity"].includes(name) ? `${+(100 * value).toPrecision(10)}%` : shown(value);
  }
  return `${SETTINGS[name] ?? titled(name)}: ${same(from, to) ? `still ${text(to)}` : `from ${text(from)} to ${text(to)}`}`;
}

export const STATUS = { active: "In use", pruned: "Set aside", removed: "Removed" };
export const MARKS = { pinned: "Pinned", banned: "Banned", confirmed: "Confirmed" };

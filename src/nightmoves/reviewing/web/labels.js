// The color, keyboard shortcut and display order of each label.

export const FALL = "Fall";
export const PERSON = "Person";
export const MOTION = "Motion";

const BUILT_IN_LABELS = new Map([
  [FALL, { color: "#ff6b6b", shortcut: "f" }],
  ["Walk", { color: "#5aa9ff", shortcut: "1" }],
  ["Run", { color: "#ff9f45", shortcut: "2" }],
  ["Sit", { color: "#b494ff", shortcut: "3" }],
  ["Stand", { color: "#4fd1c5", shortcut: "4" }],
  ["Turn", { color: "#8fd0ff", shortcut: "5" }],
  ["Pick", { color: "#a5d75f", shortcut: "6" }],
  ["Jump", { color: "#f5d94e", shortcut: "7" }],
  ["Wave", { color: "#f58fd0", shortcut: "8" }],
  ["Push", { color: "#d2a679", shortcut: "9" }],
  ["Drink", { color: "#5fd68a", shortcut: "0" }],
  ["Pour", { color: "#7f8cff", shortcut: "o" }],
  [PERSON, { color: "#b9c0d0", shortcut: "p" }],
  [MOTION, { color: "#687087", shortcut: "m" }],
]);
const LABEL_ORDER = [...BUILT_IN_LABELS.keys()];
const MIN_CUSTOM_HUE = 30; // hues near red are reserved for Fall
const CUSTOM_HUE_RANGE = 290;

/** A custom label's hue is a hash of its text, so it is the same on every page. */
export function getLabelColor(label) {
  if (BUILT_IN_LABELS.has(label)) return BUILT_IN_LABELS.get(label).color;
  const hash = [...label].reduce((sum, character) => (sum * 31 + character.codePointAt(0)) % 9973, 7);
  return `hsl(${MIN_CUSTOM_HUE + (hash % CUSTOM_HUE_RANGE)} 65% 68%)`;
}

export const getLabelShortcut = (label) => BUILT_IN_LABELS.get(label)?.shortcut;
export const isAction = (label) => label !== PERSON && label !== MOTION;

/** Unique labels: built-in actions, then custom labels alphabetically, then Person and Motion. */
export function sortLabels(labels) {
  const customRank = LABEL_ORDER.indexOf(PERSON) - 0.5;
  const getRank = (label) => (BUILT_IN_LABELS.has(label) ? LABEL_ORDER.indexOf(label) : customRank);
  return [...new Set(labels)].sort((a, b) => getRank(a) - getRank(b) || a.localeCompare(b));
}

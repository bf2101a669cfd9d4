// Formatting of times and numbers. Wall times use the camera's UTC offset, not the browser's.

export const SECONDS_PER_DAY = 86400;

const DATE_FORMAT = new Intl.DateTimeFormat("en-GB", {
  weekday: "short",
  day: "numeric",
  month: "short",
  timeZone: "UTC",
});
const MAX_DURATION_IN_SECONDS = 90; // longer durations are shown in minutes
const MAX_DURATION_IN_MINUTES = 90; // longer durations are shown in hours

const toWallTime = (timestamp, utcOffset) => new Date((timestamp + utcOffset) * 1000);

export const formatIsoTime = (timestamp, utcOffset) =>
  toWallTime(timestamp, utcOffset).toISOString().slice(0, 19);
export const formatDate = (timestamp, utcOffset) =>
  DATE_FORMAT.format(toWallTime(timestamp, utcOffset));
export const formatTimeOfDay = (timestamp, utcOffset, { withSeconds = true } = {}) =>
  formatIsoTime(timestamp, utcOffset).slice(11, withSeconds ? 19 : 16);

/** A position in a file, as `m:ss` or `h:mm:ss`. */
export function formatPosition(seconds) {
  const total = Math.floor(Math.max(seconds, 0));
  const padDigits = (value) => String(value).padStart(2, "0");
  const hours = Math.floor(total / 3600);
  const minutes = Math.floor(total / 60) % 60;
  return `${hours ? `${hours}:${padDigits(minutes)}` : minutes}:${padDigits(total % 60)}`;
}

export function formatDuration(seconds) {
  if (seconds < MAX_DURATION_IN_SECONDS) return `${Math.max(1, Math.round(seconds))}\u00a0s`;
  if (seconds / 60 < MAX_DURATION_IN_MINUTES) return `${Math.round(seconds / 60)}\u00a0min`;
  return `${(seconds / 3600).toFixed(1)}\u00a0h`;
}

/** The time of day, or the position in the file if the source has no clock. */
export const formatEventTime = (event, timestamp = event.timestamp) =>
  event.hasClock ? formatTimeOfDay(timestamp, event.utcOffset) : formatPosition(timestamp);

export const formatNumber = (value) => value.toLocaleString("en");
export const formatCount = (count, noun) =>
  `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
export const formatPercent = (fraction) => `${Math.round(100 * fraction)}%`;
export const formatList = (items, type) => new Intl.ListFormat("en-GB", { type }).format(items);
export const joinDetails = (parts) => parts.filter(Boolean).join(" · ");

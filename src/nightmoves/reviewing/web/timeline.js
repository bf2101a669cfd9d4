// A timeline: a time axis and its rows. Zooming it also filters the cards by time.

import { $, createElement, reconcileChildren } from "dom.js";
import { filters } from "filters.js";
import { SECONDS_PER_DAY, formatDate, formatIsoTime, formatPosition, formatTimeOfDay } from "format.js";
import { store } from "store.js";
import { TimelineRow } from "timeline_row.js";

const TICK_INTERVALS_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
const MIN_TICK_SPACING_PIXELS = 74;
const TICK_CHARACTER_PIXELS = 8; // estimated width, to hide a label that would overflow the axis
const MIN_RANGE_SECONDS = 4;
const MAX_FILES_WITH_EMPTY_ROWS = 8;

export class Timeline {
  /** The visible range, in Unix seconds or in seconds from the start of a file. */
  start = 0;
  end = 0;
  ticks = [];
  #id;
  #root;
  #fullRange;
  #utcOffsets = [];
  #visibleRows = [];
  #rowsByKey = new Map();
  #rowsByNode = new WeakMap();
  #intersectionObserver;

  /** `id` is "clock", or "files" for sources without a start time. */
  constructor(id, onSelect) {
    this.#id = id;
    this.#root = $(`#${id}`);
    this.hasClock = id === "clock";
    this.onSelect = onSelect;
    $(`#${id}-zoom-in`).onclick = () => this.transformRange({ scale: 0.5 });
    $(`#${id}-zoom-out`).onclick = () => this.transformRange({ scale: 2 });
    $(`#${id}-earlier`).onclick = () => this.transformRange({ shift: -0.5 });
    $(`#${id}-later`).onclick = () => this.transformRange({ shift: 0.5 });
    $(`#${id}-fit`).onclick = () => filters.setParameter(id, null);
    this.#root.onchange = () => this.#applyRangeInputs();
    // Only rows that are scrolled into view allocate a canvas buffer.
    this.#intersectionObserver = new IntersectionObserver((entries) => {
      for (const { target, isIntersecting } of entries) this.#rowsByNode.get(target).setInViewport(isIntersecting);
    }, { root: $(".rows", this.#root), rootMargin: "100px" });
    new ResizeObserver(() => this.#visibleRows.length && this.#drawAll()).observe($(".axis", this.#root));
  }

  render(events) {
    const allRows = store.metadata.rows.filter((row) => row.hasClock === this.hasClock);
    const eventsByRow = Map.groupBy(events, (event) => event.row);
    const zoomRange = filters.getTimeRange(this.#id);
    // An empty row shows that a camera saw nothing. Among many files it only displaces the others.
    const showsEmptyRows = !filters.labels.length && (this.hasClock || allRows.length <= MAX_FILES_WITH_EMPTY_ROWS);
    const cameraRows = allRows.filter((row) => !filters.camera || row.camera === filters.camera);
    let rows = cameraRows.filter((row) => showsEmptyRows || eventsByRow.has(row.key));
    if (!rows.length && zoomRange) rows = cameraRows.slice(0, 1);
    this.#visibleRows = rows.map((row) => this.#getOrCreateRow(row.key).setData(row, eventsByRow.get(row.key) ?? []));
    this.#root.hidden = !rows.length;
    if (!rows.length) return;
    this.#fullRange = computeTimeRange(allRows, store.sortedEvents.filter((event) => event.hasClock === this.hasClock));
    [this.start, this.end] = zoomRange ?? this.#fullRange;
    this.#utcOffsets = allRows[0].utcOffsets;
    reconcileChildren($(".rows", this.#root), this.#visibleRows.map((row) => row.node));
    for (const input of this.#root.querySelectorAll("input:not(:focus)")) {
      const timestamp = input.name === "from" ? this.start : Math.ceil(this.end / 60) * 60;
      input.value = formatIsoTime(timestamp, this.#getUtcOffset(timestamp)).slice(0, 16);
    }
    for (const name of ["fit", "zoom-out", "earlier", "later"]) $(`#${this.#id}-${name}`).disabled = !zoomRange;
    this.#drawAll();
  }

  formatTime(timestamp, options) {
    return this.hasClock ? formatTimeOfDay(timestamp, this.#getUtcOffset(timestamp), options) : formatPosition(timestamp);
  }

  /** Clamps the range to the recorded time; a range that covers all of it clears the zoom. */
  zoomTo([requestedStart, requestedEnd], { debounce = false } = {}) {
    const [minTime, maxTime] = this.#fullRange;
    const duration = Math.max(requestedEnd - requestedStart, MIN_RANGE_SECONDS);
    const start = Math.min(Math.max(requestedStart, minTime), maxTime - duration);
    const value = duration < maxTime - minTime ? `${start.toFixed(1)}_${(start + duration).toFixed(1)}` : null;
    filters.setParameter(this.#id, value, { debounce });
  }

  /** `shift` and `anchor` are fractions of the visible range; the time at `anchor` stays fixed. */
  transformRange({ scale = 1, shift = 0, anchor = 0.5, debounce = false }) {
    const duration = this.end - this.start;
    const start = this.start + duration * (shift + anchor * (1 - scale));
    this.zoomTo([start, start + duration * scale], { debounce });
  }

  drawRows(selectedRange = null) {
    for (const row of this.#visibleRows) row.draw(selectedRange);
  }

  #getOrCreateRow(key) {
    if (!this.#rowsByKey.has(key)) {
      const row = new TimelineRow(this);
      this.#rowsByKey.set(key, row);
      this.#rowsByNode.set(row.node, row);
      this.#intersectionObserver.observe(row.node);
    }
    return this.#rowsByKey.get(key);
  }

  #getUtcOffset(timestamp) {
    const change = this.#utcOffsets.findLast(([changeTime]) => changeTime <= timestamp) ?? this.#utcOffsets[0];
    return change?.[1] ?? 0;
  }

  #applyRangeInputs() {
    const [start, end] = [...this.#root.querySelectorAll("input")].map(({ valueAsNumber }) => {
      const wallTime = valueAsNumber / 1000;
      return wallTime - this.#getUtcOffset(wallTime - this.#getUtcOffset(wallTime));
    });
    if (start < end) filters.setParameter(this.#id, `${start}_${end}`);
  }

  #drawAll() {
    const axis = $(".axis", this.#root);
    const width = axis.clientWidth;
    const duration = this.end - this.start;
    const minInterval = (duration * MIN_TICK_SPACING_PIXELS) / Math.max(width, MIN_TICK_SPACING_PIXELS);
    const interval = TICK_INTERVALS_SECONDS.find((seconds) => seconds >= minInterval)
      ?? Math.ceil(minInterval / SECONDS_PER_DAY) * SECONDS_PER_DAY;
    const utcOffset = this.#getUtcOffset(this.start);
    const firstTick = Math.ceil((this.start + utcOffset) / interval) * interval - utcOffset;
    const tickCount = Math.ceil((this.end - firstTick) / interval);
    this.ticks = Array.from({ length: tickCount }, (_, index) => firstTick + index * interval);
    axis.replaceChildren(...this.ticks.map((timestamp) => {
      const isDate = this.hasClock && (interval >= SECONDS_PER_DAY || this.formatTime(timestamp) === "00:00:00");
      const text = isDate
        ? formatDate(timestamp, this.#getUtcOffset(timestamp))
        : this.formatTime(timestamp, { withSeconds: interval < 60 });
      const fraction = (timestamp - this.start) / duration;
      const hidden = (1 - fraction) * width < TICK_CHARACTER_PIXELS * text.length;
      const label = createElement("span", { className: isDate ? "date" : "", hidden }, text);
      label.style.left = `${100 * fraction}%`;
      return label;
    }));
    this.drawRows();
  }
}

function clampToWindow(timestamp) {
  const { start, end } = store.metadata.window;
  return Math.min(Math.max(timestamp, start ?? -Infinity), end ?? Infinity);
}

/** The `[start, end]` that covers the spans and outages of `rows`, and `events`. */
export function computeTimeRange(rows, events) {
  const times = [
    ...rows.flatMap((row) => row.spans.flat()),
    ...rows.flatMap((row) => row.outages.flatMap(({ start, end }) => [start, end ?? start])),
    ...events.flatMap((event) => [event.timestamp, event.endTimestamp]),
  ].map((time) => (rows[0].hasClock ? clampToWindow(time) : time));
  const start = times.reduce((a, b) => Math.min(a, b));
  return [start, times.reduce((a, b) => Math.max(a, b), start + MIN_RANGE_SECONDS)];
}

// One row of a timeline: its canvas, pointer handling and tooltip.

import { getMediaUrl } from "api.js";
import { $, createElement, createMutedText } from "dom.js";
import { isUncertain, isUrgent } from "events.js";
import { formatDuration, formatEventTime, joinDetails } from "format.js";
import { PERSON, getLabelColor, isAction } from "labels.js";

const ROW_HEIGHT_PIXELS = 32;
const BAR_HEIGHTS_PIXELS = [6, 10, 18, 28]; // by priority
const MIN_LABELED_PRIORITY = 2;
const MIN_LABELED_WIDTH_PIXELS = 30;
const OVERDRAW_PIXELS = 9; // keeps the rounded corners of a clipped bar outside the canvas
const HIT_RADIUS_PIXELS = 6;
const TOUCH_HIT_RADIUS_PIXELS = 18;
const DRAG_THRESHOLD_PIXELS = 6;
const WHEEL_PIXELS_PER_E_FOLD = 300; // wheel distance that scales the range by a factor of e
const COLORS = { analyzed: "#232836", gridLine: "#ffffff0d", barText: "#0c0e13", selection: "#f5c66b4d" };

const getPriority = (event) => (isUrgent(event) ? 3 : isAction(event.label) ? 2 : Number(event.label === PERSON));

export class TimelineRow {
  #timeline;
  #nameNode = createElement("span", { className: "name" });
  #canvas = createElement("canvas", { role: "img" });
  node = createElement("div", { className: "row" }, this.#nameNode, this.#canvas);
  #row;
  /** In ascending priority, which is the drawing order. */
  #events = [];
  #isInViewport = false;
  #dragOrigin = null;
  #selectedRange = null;

  constructor(timeline) {
    this.#timeline = timeline;
    const canvas = this.#canvas;
    canvas.onpointerdown = (pointer) => {
      this.#dragOrigin = pointer;
      this.#selectedRange = null;
      canvas.setPointerCapture(pointer.pointerId);
    };
    canvas.onpointermove = (pointer) => this.#handlePointerMove(pointer);
    canvas.onpointerup = () => {
      this.#dragOrigin = null;
      if (this.#selectedRange) timeline.zoomTo(this.#selectedRange);
    };
    canvas.onclick = (pointer) => {
      const event = !this.#selectedRange && this.#findEvent(pointer);
      if (event) timeline.onSelect(event);
    };
    canvas.onpointerleave = canvas.onpointercancel = () => {
      this.#dragOrigin = null;
      $("#tooltip").hidden = true;
      timeline.drawRows();
    };
    canvas.addEventListener("wheel", (wheel) => this.#handleWheel(wheel), { passive: false });
  }

  setData(row, events) {
    this.#row = row;
    this.#events = events.sort((a, b) => getPriority(a) - getPriority(b));
    if (this.#nameNode.textContent !== row.name) this.#nameNode.textContent = row.name;
    this.#canvas.ariaLabel = `Timeline of ${row.name}`;
    this.#canvas.classList.toggle("complete", row.isComplete); // no hatching after the end of a file
    return this;
  }

  setInViewport(isInViewport) {
    this.#isInViewport = isInViewport;
    this.draw();
  }

  draw(selectedRange = null) {
    const canvas = this.#canvas;
    const { start, end, ticks } = this.#timeline;
    const width = this.#isInViewport ? canvas.clientWidth : 0;
    Object.assign(canvas, { width: width * devicePixelRatio, height: ROW_HEIGHT_PIXELS * devicePixelRatio });
    if (!width) return;
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    const toX = (time) =>
      Math.min(Math.max(((time - start) / (end - start)) * width, -OVERDRAW_PIXELS), width + OVERDRAW_PIXELS);
    const toRectangle = (from, to) => [toX(from), 0, Math.max(toX(to) - toX(from), 1), ROW_HEIGHT_PIXELS];
    context.fillStyle = COLORS.analyzed;
    for (const span of this.#row.spans) context.fillRect(...toRectangle(...span));
    for (const outage of this.#row.outages) context.clearRect(...toRectangle(outage.start, outage.end ?? Infinity));
    context.fillStyle = COLORS.gridLine;
    for (const tick of ticks) context.fillRect(Math.round(toX(tick)), 0, 1, ROW_HEIGHT_PIXELS);
    context.font = "600 11px system-ui, sans-serif";
    for (const event of this.#events) drawEventBar(context, event, toX(event.timestamp), toX(event.endTimestamp), width);
    Object.assign(context, { fillStyle: COLORS.selection, globalAlpha: 1 });
    if (selectedRange) context.fillRect(...toRectangle(...selectedRange));
  }

  #getPointerFraction({ clientX }) {
    return (clientX - this.#canvas.getBoundingClientRect().left) / this.#canvas.clientWidth;
  }

  #getPointerTime(pointer) {
    const { start, end } = this.#timeline;
    return start + this.#getPointerFraction(pointer) * (end - start);
  }

  /** The event of highest priority under the pointer, or else within the hit radius. */
  #findEvent(pointer) {
    const time = this.#getPointerTime(pointer);
    const radiusPixels = pointer.pointerType === "touch" ? TOUCH_HIT_RADIUS_PIXELS : HIT_RADIUS_PIXELS;
    const radiusSeconds = (radiusPixels * (this.#timeline.end - this.#timeline.start)) / this.#canvas.clientWidth;
    const findWithin = (tolerance) =>
      this.#events.findLast((event) => event.timestamp - tolerance <= time && time <= event.endTimestamp + tolerance);
    return findWithin(radiusSeconds / 3) ?? findWithin(radiusSeconds);
  }

  #handlePointerMove(pointer) {
    const origin = this.#dragOrigin;
    if (origin && Math.abs(pointer.clientX - origin.clientX) > DRAG_THRESHOLD_PIXELS) {
      this.#selectedRange = [this.#getPointerTime(origin), this.#getPointerTime(pointer)].sort((a, b) => a - b);
      this.#timeline.drawRows(this.#selectedRange);
    }
    if (pointer.pointerType === "mouse") this.#showTooltip(pointer, !origin && this.#findEvent(pointer));
  }

  #handleWheel(wheel) {
    const isHorizontal = Math.abs(wheel.deltaX) > Math.abs(wheel.deltaY);
    if (!wheel.ctrlKey && !isHorizontal) return;
    wheel.preventDefault();
    const transform = isHorizontal
      ? { shift: wheel.deltaX / this.#canvas.clientWidth }
      : { scale: Math.exp(wheel.deltaY / WHEEL_PIXELS_PER_E_FOLD), anchor: this.#getPointerFraction(wheel) };
    this.#timeline.transformRange({ ...transform, debounce: true });
  }

  #showTooltip(pointer, event) {
    const tooltip = $("#tooltip");
    const time = this.#getPointerTime(pointer);
    const content = event ? createEventPreview(event) : [joinDetails([this.#timeline.formatTime(time), this.#describeGap(time)])];
    tooltip.replaceChildren(...content);
    tooltip.hidden = false;
    const margin = tooltip.offsetWidth / 2 + 8;
    tooltip.style.left = `${Math.min(Math.max(pointer.clientX, margin), innerWidth - margin)}px`;
    tooltip.style.top = `${pointer.clientY}px`;
    this.#canvas.style.cursor = event ? "pointer" : "";
  }

  /** Why `time` was not analyzed, or "" if it was. */
  #describeGap(time) {
    const { outages, spans, isComplete } = this.#row;
    const outage = outages.find(({ start, end }) => start <= time && time <= (end ?? Infinity));
    if (outage) return (outage.kind === "dropped" ? "Frames dropped" : "Offline") + (outage.cause && `: ${outage.cause}`);
    return isComplete || spans.some(([start, end]) => start <= time && time <= end) ? "" : "Not watched";
  }
}

function drawEventBar(context, event, left, right, canvasWidth) {
  const priority = getPriority(event);
  const height = BAR_HEIGHTS_PIXELS[priority];
  const width = Math.max(right - left - 1, priority + 1.5);
  context.fillStyle = getLabelColor(event.label);
  context.globalAlpha = isUncertain(event) && !isUrgent(event) ? 0.55 : 1;
  context.beginPath();
  context.roundRect(Math.min(left, canvasWidth - 3), (ROW_HEIGHT_PIXELS - height) / 2, width, height, width > 5 ? 3 : 0);
  context.fill();
  if (priority < MIN_LABELED_PRIORITY || width <= MIN_LABELED_WIDTH_PIXELS) return;
  const textLeft = Math.max(left, 0) + 6;
  if (textLeft + context.measureText(event.label).width < right - 4) {
    Object.assign(context, { fillStyle: COLORS.barText, globalAlpha: 1 });
    context.fillText(event.label, textLeft, ROW_HEIGHT_PIXELS / 2 + 4);
  }
}

function createEventPreview(event) {
  const details = createMutedText(joinDetails([formatEventTime(event), formatDuration(event.end - event.start)]));
  const caption = createElement("div", { className: "dot", color: getLabelColor(event.label) }, event.label, details);
  return event.thumbnail ? [createElement("img", { src: getMediaUrl(event.thumbnail), alt: "" }), caption] : [caption];
}

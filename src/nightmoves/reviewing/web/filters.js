// Event filters. They are stored in the URL fragment, so they survive a reload and can be bookmarked.

import { $, createElement, createMutedText, renderIfChanged } from "dom.js";
import { isAccepted, isDismissed, isUncertain, isVisibleByDefault } from "events.js";
import { formatNumber } from "format.js";
import { EVENT_PARAMETER, formatFragment, parseFragment } from "fragment.js";
import { getLabelColor, sortLabels } from "labels.js";
import { store } from "store.js";

const NEWEST_FIRST_MIN_SPAN_SECONDS = 18 * 3600; // more than one night
const URL_DEBOUNCE_MILLISECONDS = 150; // browsers rate-limit history.replaceState
const MAX_TIMESTAMP = 5e10; // keeps a hand-edited URL within the range of Date
const STATE_PREDICATES = new Map([
  ["open", (event) => !event.verdict && !event.outsideZones],
  ["done", isAccepted],
  ["kept", (event) => event.kept],
  ["dismissed", isDismissed],
  ["outside", (event) => event.outsideZones],
]);

function parseFilters() {
  const parameters = parseFragment();
  parameters.delete(EVENT_PARAMETER);
  return parameters;
}

/** Dispatches "change" when a filter changes. */
class Filters extends EventTarget {
  #root = $("#filters");
  #parameters = parseFilters();
  #debounceTimer;

  constructor() {
    super();
    this.#root.onchange = ({ target }) => this.setParameter(target.name, target.value);
    $("#clear-filters").onclick = () => {
      this.#parameters = new URLSearchParams();
      this.#commitChange();
    };
    addEventListener("hashchange", () => {
      if (String(parseFilters()) === String(this.#parameters)) return;
      this.#parameters = parseFilters();
      this.dispatchEvent(new Event("change"));
    });
  }

  get labels() {
    return this.#parameters.getAll("label");
  }

  get camera() {
    return this.#parameters.get("camera");
  }

  get isActive() {
    return [...this.#parameters.keys()].some((name) => name !== "order");
  }

  get isNewestFirst() {
    if (this.#parameters.has("order")) return this.#parameters.get("order") === "new";
    const first = store.sortedEvents.find((event) => event.hasClock);
    const last = store.sortedEvents.findLast((event) => event.hasClock);
    return last?.timestamp - first?.timestamp > NEWEST_FIRST_MIN_SPAN_SECONDS;
  }

  /** The `[start, end]` that the timeline "clock" or "files" is zoomed to, or null. */
  getTimeRange(timelineId) {
    const [start, end] = (this.#parameters.get(timelineId) ?? "").split("_").map(Number);
    return -MAX_TIMESTAMP < start && start < end && end < MAX_TIMESTAMP ? [start, end] : null;
  }

  /** `values` is one value or an array; empty values remove the parameter. */
  setParameter(name, values, { debounce = false } = {}) {
    this.#parameters.delete(name);
    for (const value of [values].flat().filter(Boolean)) this.#parameters.append(name, value);
    this.#commitChange(debounce);
  }

  /** Returns the matching events in time order, and renders the controls with their counts. */
  apply() {
    const { camera, labels } = this;
    const matchesState = STATE_PREDICATES.get(this.#parameters.get("state")) ?? isVisibleByDefault;
    const certainty = this.#parameters.get("sure");
    const clockRange = this.getTimeRange("clock");
    const fileRange = this.getTimeRange("files");
    const eventsOfAnyLabel = store.sortedEvents.filter((event) => {
      const range = event.hasClock ? clockRange : fileRange;
      return matchesState(event)
        && (!camera || event.camera === camera)
        && (!certainty || (certainty === "yes" ? event.sure : isUncertain(event)))
        && (!range || (event.endTimestamp >= range[0] && event.timestamp <= range[1]));
    });
    this.#renderLabelChips(eventsOfAnyLabel);
    this.#renderSelects();
    return eventsOfAnyLabel.filter((event) => !labels.length || labels.includes(event.label));
  }

  #commitChange(debounce = false) {
    const writeUrl = () => history.replaceState(history.state, "", formatFragment(this.#parameters));
    clearTimeout(this.#debounceTimer);
    if (debounce) this.#debounceTimer = setTimeout(writeUrl, URL_DEBOUNCE_MILLISECONDS);
    else writeUrl();
    this.dispatchEvent(new Event("change"));
  }

  #renderLabelChips(events) {
    const container = $("#label-filters");
    const selectedLabels = this.labels;
    const counts = new Map(selectedLabels.map((label) => [label, 0]));
    for (const { label } of events) counts.set(label, (counts.get(label) ?? 0) + 1);
    const createChip = (label) => {
      const isSelected = selectedLabels.includes(label);
      const otherLabels = selectedLabels.filter((selectedLabel) => selectedLabel !== label);
      const properties = {
        className: "chip",
        color: getLabelColor(label),
        ariaPressed: String(isSelected),
        value: label,
        onclick: () => this.setParameter("label", isSelected ? otherLabels : [...otherLabels, label]),
      };
      return createElement("button", properties, label, createMutedText(formatNumber(counts.get(label))));
    };
    const focusedLabel = $("button:focus", container)?.value;
    renderIfChanged(container, [[...counts], selectedLabels], () => sortLabels(counts.keys()).map(createChip));
    [...container.children].find((chip) => chip.value === focusedLabel)?.focus({ preventScroll: true });
  }

  #renderSelects() {
    const root = this.#root;
    const cameras = [...new Set(store.metadata.rows.map((row) => row.camera))];
    const cameraSelect = $("[name=camera]", root);
    renderIfChanged(cameraSelect, cameras, () => [
      new Option("All cameras", ""),
      ...cameras.map((camera) => new Option(camera, camera)),
    ]);
    cameraSelect.hidden = cameras.length < 2;
    for (const select of root.querySelectorAll("select")) {
      select.value = this.#parameters.get(select.name) ?? "";
    }
    $("[name=order]", root).value = this.isNewestFirst ? "new" : "old";
    $("[value=outside]", root).hidden = !store.sortedEvents.some((event) => event.outsideZones);
    $("#clear-filters").hidden = !this.isActive;
    root.hidden = !store.eventsById.size && !this.isActive;
  }
}

export const filters = new Filters();

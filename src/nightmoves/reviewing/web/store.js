// Client-side copy of the store: embedded in report.html, or polled from the review server.

import { pollForever, requestJson } from "api.js";
import { $ } from "dom.js";
import { groupByVisit } from "events.js";

const POLL_INTERVAL_MILLISECONDS = 2000;
const EXTENSION_INTERVAL_SECONDS = 30;
const formatQuery = (query) => new URLSearchParams(Object.entries(query).filter(([, value]) => value !== null));
const embeddedData = JSON.parse($("#data").textContent);

export const isServed = embeddedData === null;
/** Whether the address grants one event only, as a link in an alert does. */
export const isShared = document.body.classList.contains("shared");

/** Dispatches "change" when the data changes, and "connectionchange" for `connectionError`. */
class Store extends EventTarget {
  eventsById = new Map();
  /** Events with a clock in time order, then the others by file and position. */
  sortedEvents = [];
  visitsById = new Map();
  /** Every field of `build_page_data` except `events`; null until the first load. */
  metadata = null;
  /** Null while connected, and undefined before the first response. */
  connectionError = undefined;
  #requestQueue = Promise.resolve();
  #watchedUntil = new Map();
  #extensionTimestamp = 0;

  async start() {
    if (!isServed) return this.#applyData(embeddedData);
    const refresh = () => this.#enqueue(() => this.#refresh()).then(
      () => this.setConnectionError(null),
      (error) => this.setConnectionError(error),
    );
    return pollForever(refresh, POLL_INTERVAL_MILLISECONDS);
  }

  setConnectionError(error) {
    const message = error && error.message;
    if (message === this.connectionError) return;
    this.connectionError = message;
    this.dispatchEvent(new Event("connectionchange"));
  }

  /** Sends an `EventPatch`, and resolves to the event as it was before. */
  updateEvent(id, patch) {
    return this.#enqueue(async () => {
      const previousEvent = this.eventsById.get(id);
      this.#applyData({ events: [await requestJson("PATCH", `events/${id}`, patch)] });
      return previousEvent;
    });
  }

  /** Sends a `ZonesPatch`. */
  updateZones(patch) {
    return this.#enqueue(async () => {
      await requestJson("PATCH", "zones", patch);
      await this.#refresh();
    });
  }

  /** Serializes requests, so that a slow response cannot overwrite a newer one. */
  #enqueue(task) {
    return (this.#requestQueue = this.#requestQueue.then(task, task));
  }

  /** Loads another window of time. `query` is a `PageQuery` without `after`. */
  loadWindow(query) {
    return this.#enqueue(() => this.#replaceData(query)).catch((error) => this.setConnectionError(error));
  }

  /** A stream's progress is stored only every few minutes, so the status tells the rest. */
  extendWatchedTime({ cameras, timestamp }) {
    this.#watchedUntil = new Map(cameras.filter(({ state }) => state === "online").map(({ name }) => [name, timestamp]));
    if (!this.metadata || Math.abs(timestamp - this.#extensionTimestamp) < EXTENSION_INTERVAL_SECONDS) return;
    this.#extensionTimestamp = timestamp;
    this.#applyData({ events: [] });
  }

  async #replaceData(query) {
    const snapshot = await requestJson("GET", `page?${formatQuery(query)}`);
    this.eventsById.clear();
    this.#applyData(snapshot);
  }

  async #refresh() {
    const previous = this.metadata;
    if (!previous || isShared) return this.#replaceData({});
    const delta = await requestJson("GET", `page?${formatQuery({ after: previous.revision, ...previous.window })}`);
    if (!delta) return;
    // A delta lists neither deleted events nor those whose `outsideZones` changed.
    const serializeZones = (data) => JSON.stringify([data.zones, data.configuredZones]);
    const addedCount = delta.events.filter((event) => !this.eventsById.has(event.id)).length;
    const hasDeletions = this.eventsById.size + addedCount !== delta.eventCount;
    if (hasDeletions || serializeZones(delta) !== serializeZones(previous)) {
      await this.#replaceData({ after: -1, ...previous.window });
    } else {
      this.#applyData(delta);
    }
  }

  #applyData({ events, ...metadata }) {
    for (const event of events) {
      const endTimestamp = event.timestamp + event.end - event.start;
      this.eventsById.set(event.id, { ...event, endTimestamp, hasClock: "utcOffset" in event });
    }
    this.metadata = { ...this.metadata, ...metadata };
    for (const { camera, spans, isStreaming } of this.metadata.rows) {
      if (!isStreaming || !this.#watchedUntil.has(camera) || this.metadata.window.end !== null) continue;
      spans.at(-1)[1] = Math.max(spans.at(-1)[1], this.#watchedUntil.get(camera));
    }
    const alertKeys = new Set(this.metadata.alertKeys);
    const rows = new Map(
      this.metadata.rows.map(({ key, name, hasClock }, index) => [key, { name, rank: hasClock ? -1 : index }]),
    );
    for (const event of this.eventsById.values()) {
      event.alertKind = this.metadata.alertKinds[event.id];
      event.hasAlert = Boolean(event.alertKind) || alertKeys.has(`${event.visit} ${event.predictedLabel}`);
      event.rowName = rows.get(event.row)?.name ?? event.camera;
    }
    this.sortedEvents = [...this.eventsById.values()].sort(
      (a, b) => rows.get(a.row)?.rank - rows.get(b.row)?.rank || a.timestamp - b.timestamp,
    );
    this.visitsById = groupByVisit(this.sortedEvents);
    this.dispatchEvent(new Event("change"));
  }
}

export const store = new Store();

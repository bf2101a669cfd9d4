// Whether `watch` and each camera work: the indicator in the header, notices, and live views.

import { fetchResponse, pollForever, requestJson } from "api.js";
import { $, createElement, reconcileChildren, renderIfChanged, setOptionalText } from "dom.js";
import { formatCount, formatDate, formatDuration, formatTimeOfDay, joinDetails } from "format.js";
import { store } from "store.js";

const STATUS_INTERVAL_MILLISECONDS = 2000;
const VIEW_INTERVAL_MILLISECONDS = 1500;
const TIMEOUT_MILLISECONDS = 10_000; // a server that hangs must not leave "Live" on the page
const MAX_CURRENT_VIEW_SECONDS = 8;
const STATE_TEXTS = { starting: "Starting", online: "Online", offline: "Offline" };
const FAILURE_TEXTS = { stopped: "watch is not running", unresponsive: "watch does not respond" };

export class HealthPanel {
  /** A `WatchStatus`; null for the output of a scan, and undefined before the first response. */
  #status = undefined;
  #error = null;
  #tiles = new Map();

  constructor() {
    store.addEventListener("connectionchange", () => this.#render());
    pollForever(() => this.#refreshStatus(), STATUS_INTERVAL_MILLISECONDS);
    pollForever(() => this.#refreshViews(), VIEW_INTERVAL_MILLISECONDS);
  }

  async #refreshStatus() {
    try {
      this.#status = await requestJson("GET", "status", undefined, TIMEOUT_MILLISECONDS);
      this.#error = null;
      if (this.#status) store.extendWatchedTime(this.#status);
    } catch (error) {
      this.#error = error.message;
    }
    this.#render();
  }

  /** One request at a time, and only for tiles on the screen, because each costs `watch` time. */
  async #refreshViews() {
    for (const [name, { image }] of $("#cameras").open ? this.#tiles : []) {
      const { top, bottom } = image.parentNode.getBoundingClientRect();
      if (bottom < 0 || top > innerHeight || $("dialog[open]")) continue;
      try {
        const url = `api/view?${new URLSearchParams({ camera: name })}`;
        const response = await fetchResponse(url, { timeout: TIMEOUT_MILLISECONDS });
        if (response.status !== 200) continue;
        const previousUrl = image.src;
        Object.assign(image, { src: URL.createObjectURL(await response.blob()), hidden: false });
        URL.revokeObjectURL(previousUrl);
      } catch {
        return; // #refreshStatus reports it
      }
    }
  }

  #render() {
    const status = this.#status;
    const error = this.#error ?? store.connectionError;
    if (status === undefined && !error) return;
    const [text, level] = error ? ["Not connected", "error"] : summarizeStatus(status);
    setOptionalText($("#connection"), text);
    $("#connection").className = `connection ${level}`;
    const consequence = status ? " Nobody may be watching." : "";
    setOptionalText($("#connection-notice"), error ? `This page is not up to date: ${error}.${consequence}` : "");
    const notices = status && !error ? listNotices(status) : [];
    renderIfChanged($("#health-notices"), notices, () =>
      notices.map((notice) => createElement("p", { className: "notice error" }, notice)));
    $("#cameras").hidden = !status;
    if (!status) return;
    $("#cameras .count").textContent = status.cameras.length;
    this.#tiles = new Map(status.cameras.map(({ name }) => [name, this.#tiles.get(name) ?? createTile(name)]));
    reconcileChildren($("#cameras .cards"), [...this.#tiles.values()].map((tile) => tile.node));
    for (const camera of status.cameras) renderTile(this.#tiles.get(camera.name), camera, status, Boolean(error));
  }
}

/** Returns the indicator's text and its CSS class. */
function summarizeStatus(status) {
  if (!status) return ["Connected", "neutral"];
  if (status.state !== "running") return ["Not watching", "error"];
  const offlineCount = status.cameras.filter(({ state }) => state === "offline").length;
  if (offlineCount) return [`${formatCount(offlineCount, "camera")} offline`, "error"];
  if (status.problems.length) return ["Needs attention", "error"];
  return status.cameras.every(({ state }) => state === "online") ? ["Live", "live"] : ["Starting", "neutral"];
}

const formatMoment = (timestamp, { utc_offset: utcOffset }) =>
  `${formatDate(timestamp, utcOffset)}, ${formatTimeOfDay(timestamp, utcOffset)}`;

function listNotices(status) {
  if (status.state !== "running") {
    return [`Nobody is watching: ${FAILURE_TEXTS[status.state]}. It last reported on ${formatMoment(status.timestamp, status)}.`];
  }
  return [
    ...status.cameras.filter(({ state }) => state === "offline").map(({ name, cause, offline_since: since }) =>
      `${name} has been offline since ${formatMoment(since, status)}: ${cause}`),
    ...status.problems.map((problem) => problem[0].toUpperCase() + problem.slice(1)),
  ];
}

function createTile(name) {
  const image = createElement("img", { alt: `Current view of ${name}`, hidden: true });
  const [state, age] = ["state", "duration"].map((type) => createElement("span", { className: `badge ${type}` }));
  const details = createElement("span", { className: "muted name" });
  const view = createElement("div", { className: "view" }, image, state, age);
  const title = createElement("h3", {}, createElement("span", { className: "name" }, name), details);
  return { node: createElement("article", { className: "camera" }, view, title), image, state, age, details };
}

function renderTile({ node, state, age, details }, camera, status, isDisconnected) {
  node.dataset.state = isDisconnected ? "unknown" : camera.state;
  state.textContent = isDisconnected ? "Unknown" : STATE_TEXTS[camera.state];
  const ageSeconds = camera.view_timestamp ? status.timestamp - camera.view_timestamp : 0;
  setOptionalText(age, ageSeconds > MAX_CURRENT_VIEW_SECONDS ? `${formatDuration(ageSeconds)} ago` : "");
  const people = camera.people.length ? camera.people.join(", ") : "nobody seen";
  const onlineText = camera.state === "online" && joinDetails([people, `${Math.round(camera.fps)}\u00a0fps`]);
  details.textContent = isDisconnected ? "" : camera.cause ?? (onlineText || "");
}

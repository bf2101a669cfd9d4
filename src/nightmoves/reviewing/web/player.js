// The dialog that plays one event at a time, with a bounding box over the person.

import { fetchResponse, getMediaUrl } from "api.js";
import { createEventChip } from "chips.js";
import { $, createMutedText, renderIfChanged, setAttributes, setOptionalText } from "dom.js";
import { getStateName, isUncertain } from "events.js";
import {
  formatDate, formatDuration, formatEventTime, formatIsoTime, formatNumber, formatPercent, formatPosition,
  joinDetails,
} from "format.js";
import { getLabelColor } from "labels.js";
import { openModal } from "modal.js";
import { isServed, isShared, store } from "store.js";

const NEIGHBOR_COUNT = 4; // events of the same visit that are listed before and after the current one
const BOX_MARGIN_SECONDS = 0.4; // the box is also drawn this long before and after the event
const VERDICT_TEXTS = { confirmed: "confirmed", dismissed: "dismissed", removed: "removed from events.csv" };

/** Dispatches "render" after it has shown `event`, and "close". */
export class Player extends EventTarget {
  /** Handlers by lower-case `KeyboardEvent.key`. */
  shortcuts = new Map([
    ["arrowleft", () => this.stepBy(-1)],
    ["arrowright", () => this.stepBy(1)],
    [" ", () => this.#togglePlayback()],
    ["b", () => this.#setBrightened(!this.#isBrightened)],
  ]);
  #dialog = $("#player");
  #video = $("#player video");
  #seekBar = $("#seek-bar");
  #eventId = null;
  #playlist = [];
  #playlistIndex = 0;
  #isBrightened = true;
  #loadedMedia = null;
  #isFirstClick = false;
  #animationFrame = 0;

  constructor() {
    super();
    this.#video.onerror = () => this.#reportMediaError();
    this.#video.onclick = $("#play-pause").onclick = () => this.#togglePlayback();
    this.#seekBar.oninput = () => (this.#video.currentTime = this.#seekBar.value * (this.#video.duration || 0));
    $("#previous").onclick = () => this.stepBy(-1);
    $("#next").onclick = () => this.stepBy(1);
    $("#close-player").onclick = () => this.#dialog.close();
    $("#show-brightened").onclick = () => this.#setBrightened(true);
    $("#show-original").onclick = () => this.#setBrightened(false);
    this.#dialog.onclose = () => this.#handleClose();
    this.#dialog.addEventListener("click", (click) => this.#handleClick(click), { capture: true });
    addEventListener("keydown", (keydown) => this.#handleKeydown(keydown));
    store.addEventListener("change", () => this.#render());
    store.addEventListener("connectionchange", () => {
      if (store.connectionError || !this.#video.error) return;
      this.#loadedMedia = null;
      this.#render();
    });
  }

  /** The event that is shown; undefined while the player is closed. */
  get event() {
    return this.#dialog.open ? store.eventsById.get(this.#eventId) : undefined;
  }

  /** The playlist is a snapshot, so neither a verdict nor a live update makes the player skip. */
  open(event, playlist) {
    this.#playlist = playlist.map(({ id }) => id);
    this.#isFirstClick = true;
    if (isShared) this.#dialog.show();
    else openModal(this.#dialog);
    this.focus();
    this.showEvent(event.id);
    this.#renderFrame();
  }

  focus() {
    this.#dialog.focus({ preventScroll: true });
  }

  showEvent(id) {
    this.#eventId = id;
    if (this.#playlist.includes(id)) this.#playlistIndex = this.#playlist.indexOf(id);
    this.#render();
  }

  /** Moves to the next (1) or previous (-1) event that has not been deleted. */
  stepBy(direction) {
    let index = this.#playlistIndex + direction;
    while (this.#playlist[index] && !store.eventsById.has(this.#playlist[index])) index += direction;
    if (this.#playlist[index]) this.showEvent(this.#playlist[index]);
  }

  #render() {
    const { event } = this;
    if (!event) return this.#dialog.close();
    this.#renderDetails(event);
    this.#loadMedia(event);
    this.dispatchEvent(new Event("render"));
    if (!this.#dialog.contains(document.activeElement) || document.activeElement.disabled) this.focus();
  }

  #renderDetails(event) {
    this.#dialog.style.setProperty("--color", getLabelColor(event.label));
    $("#event-title").replaceChildren(event.label, " ", createMutedText(formatStatus(event)));
    $("#event-details").textContent = joinDetails([
      getStateName(event),
      event.rowName,
      (event.hasClock ? `${formatDate(event.timestamp, event.utcOffset)}, ` : "") + formatEventTime(event),
      formatDuration(event.end - event.start),
      event.down >= 1 && `then down for ${formatDuration(event.down)}`,
    ]);
    $("#event-source").textContent = event.video ? `${formatPosition(event.start)} into ${event.video}` : "";
    $("#playlist-position").textContent =
      `${formatNumber(this.#playlistIndex + 1)} of ${formatNumber(this.#playlist.length)}`;
    $("#previous").disabled = this.#playlistIndex === 0;
    $("#next").disabled = this.#playlistIndex === this.#playlist.length - 1;
    const visit = store.visitsById.get(event.visit);
    const index = visit.indexOf(event);
    const neighbors = visit.slice(Math.max(index - NEIGHBOR_COUNT, 0), index + NEIGHBOR_COUNT + 1);
    renderIfChanged($("#visit-events"), [event.id, neighbors], () => neighbors.map((neighbor) => {
      const chip = createEventChip([neighbor], ({ id }) => this.showEvent(id));
      return Object.assign(chip, { ariaPressed: String(neighbor === event) });
    }));
  }

  #loadMedia(event) {
    const video = this.#video;
    const path = (!this.#isBrightened && event.original) || event.excerpt;
    const isOriginal = Boolean(path) && path === event.original;
    $("#show-brightened").ariaPressed = String(!isOriginal);
    Object.assign($("#show-original"), { ariaPressed: String(isOriginal), disabled: !event.original });
    $("#download").download = formatDownloadName(event);
    if (!path) {
      this.#unloadMedia();
      return this.#setMediaMessage(event.isExcerptPending
        ? "The video of this event is still being written."
        : "No video was kept of this event.");
    }
    const isSameEvent = this.#loadedMedia?.eventId === event.id;
    if (isSameEvent && this.#loadedMedia.path === path) return;
    const { currentTime, paused } = video;
    this.#loadedMedia = { eventId: event.id, path };
    this.#setMediaMessage("");
    video.src = $("#download").href = getMediaUrl(path);
    video.currentTime = isSameEvent ? currentTime : 0;
    if (!isSameEvent || !paused) this.#startPlayback();
  }

  #unloadMedia() {
    this.#loadedMedia = null;
    this.#video.removeAttribute("src");
    this.#video.load();
  }

  /** A media error carries no HTTP status, so a second request finds the cause. */
  async #reportMediaError() {
    const media = this.#loadedMedia;
    if (!media) return;
    let message = `${media.path} is missing or cannot be played.`;
    try {
      if (isServed) await fetchResponse(getMediaUrl(media.path), { headers: { Range: "bytes=0-0" } });
    } catch (error) {
      message = `The video cannot be loaded: ${error.message}.`;
      store.setConnectionError(error);
    }
    if (media === this.#loadedMedia) this.#setMediaMessage(message);
  }

  /** A non-empty `message` replaces the video and disables its controls. */
  #setMediaMessage(message) {
    setOptionalText($("#media-message"), message);
    this.#video.hidden = $("#download").hidden = Boolean(message);
    $("#play-pause").disabled = this.#seekBar.disabled = Boolean(message);
  }

  #startPlayback() {
    this.#video.play().catch(() => {}); // rejects if `src` changes first; errors reach `onerror`
  }

  #togglePlayback() {
    if (this.#video.paused) this.#startPlayback();
    else this.#video.pause();
  }

  #setBrightened(isBrightened) {
    this.#isBrightened = isBrightened;
    this.#render();
  }

  /** Updates the box and the playback controls on every animation frame while the player is open. */
  #renderFrame() {
    cancelAnimationFrame(this.#animationFrame);
    const { event } = this;
    if (!event) return;
    const video = this.#video;
    const showsWholeFrame = "excerptStart" in event && !video.hidden && video.duration > 0;
    const time = (event.excerptStart ?? event.start) + video.currentTime;
    const isBoxVisible = showsWholeFrame
      && event.start - BOX_MARGIN_SECONDS <= time && time <= event.end + BOX_MARGIN_SECONDS;
    const [x, y, width, height] = interpolateBox(event, time);
    $("#overlay").setAttribute("viewBox", `0 0 ${event.frameSize.join(" ")}`);
    setAttributes($("#overlay rect"), { x, y, width, height, opacity: Number(isBoxVisible) });
    for (const [name, seconds] of [["--event-start", event.start], ["--event-end", event.end]]) {
      const fraction = showsWholeFrame ? (seconds - event.excerptStart) / video.duration : 0;
      this.#seekBar.style.setProperty(name, `${100 * fraction}%`);
    }
    this.#seekBar.value = video.currentTime / (video.duration || 1);
    setOptionalText($("#current-time"), formatEventTime(event, event.timestamp + time - event.start));
    const icon = $("#play-pause use");
    const iconReference = video.paused ? "#icon-play" : "#icon-pause";
    if (icon.getAttribute("href") !== iconReference) icon.setAttribute("href", iconReference);
    this.#animationFrame = requestAnimationFrame(() => this.#renderFrame());
  }

  #handleClose() {
    if (this.#dialog.open) return; // reopened before the asynchronous "close" event
    this.#unloadMedia();
    this.dispatchEvent(new Event("close"));
  }

  /** `click.detail` is the click count of a pointer, and 0 for keyboard activation. */
  #handleClick(click) {
    // The second click of a double click on a card lands on the dialog that the first one opened.
    if (this.#isFirstClick && click.detail > 1) {
      click.preventDefault();
      return click.stopPropagation();
    }
    this.#isFirstClick = false;
    // A clicked button must not keep the focus, or Space and Enter would activate it again.
    if (click.detail > 0 && click.target.closest("button")) this.focus();
    if (click.target === this.#dialog && click.detail === 1 && isOutside(this.#dialog, click)) this.#dialog.close();
  }

  #handleKeydown(keydown) {
    const { key, target, repeat } = keydown;
    if (!this.#dialog.open || keydown.ctrlKey || keydown.metaKey || keydown.altKey) return;
    if (repeat && key === "Enter") return keydown.preventDefault();
    const handler = this.shortcuts.get(key.toLowerCase());
    const isHandledByTarget = target.matches("input:not([type=range])") || (key === " " && target.matches("button"));
    if (!handler || isHandledByTarget) return;
    keydown.preventDefault();
    if (!repeat || key.startsWith("Arrow")) handler();
  }
}

function formatStatus(event) {
  if (event.verdict in VERDICT_TEXTS) return VERDICT_TEXTS[event.verdict];
  if (event.label !== event.predictedLabel) return `corrected from ${event.predictedLabel}`;
  return formatPercent(event.score) + (isUncertain(event) ? ", not sure" : "");
}

function formatDownloadName(event) {
  const time = event.hasClock
    ? formatIsoTime(event.timestamp, event.utcOffset).replace("T", " ")
    : formatPosition(event.start);
  return `${event.camera} ${time} ${event.label}.mp4`.replace(/[:/\\]/g, "-");
}

/** Linear interpolation along `path`, whose items are `[time, x, y, width, height]`. */
function interpolateBox({ path, box }, time) {
  if (!path.length) return box;
  const next = path.find(([pointTime]) => pointTime >= time) ?? path.at(-1);
  const previous = path.findLast(([pointTime]) => pointTime < time) ?? next;
  const fraction = next[0] > previous[0] ? (time - previous[0]) / (next[0] - previous[0]) : 0;
  return previous.map((value, index) => value + fraction * (next[index] - value)).slice(1);
}

function isOutside(element, { clientX, clientY }) {
  const { left, right, top, bottom } = element.getBoundingClientRect();
  return clientX < left || clientX > right || clientY < top || clientY > bottom;
}

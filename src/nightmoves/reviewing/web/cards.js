// One card for each visit, in three sections: falls and alerts, other people, and other motion.

import { getMediaUrl } from "api.js";
import { createEventChip } from "chips.js";
import { $, createElement, createIcon, reconcileChildren } from "dom.js";
import { getStateName, groupByVisit, isFall, isMotion, isUrgent } from "events.js";
import { filters } from "filters.js";
import {
  SECONDS_PER_DAY, formatDate, formatDuration, formatEventTime, formatNumber, joinDetails,
} from "format.js";
import { isAction } from "labels.js";

const INITIAL_CARD_LIMITS = { urgent: 12, visits: 36, motion: 24 };
const CARDS_PER_PAGE = 60;

export class CardList {
  /** The events of all cards in display order, including cards beyond the limits. */
  orderedEvents = [];
  #limits = { ...INITIAL_CARD_LIMITS };
  #cardCache = new Map();
  #onSelect;

  constructor(onSelect) {
    this.#onSelect = onSelect;
  }

  resetLimits() {
    this.#limits = { ...INITIAL_CARD_LIMITS };
  }

  /** Requests the thumbnails again that failed to load, as during a server restart. */
  retryThumbnails() {
    for (const image of document.querySelectorAll(".cover img[hidden]")) {
      Object.assign(image, { hidden: false, src: image.src });
    }
  }

  render(events) {
    const visits = [...groupByVisit(events).values()].map(summarizeVisit);
    const hasSeveralDates = new Set(visits.map(getVisitDay)).size > 1;
    const sections = { urgent: [], visits: [], motion: [], ...Object.groupBy(visits, (visit) => visit.section) };
    const positions = new Map(events.map((event, index) => [event, index]));
    sections.urgent.sort((a, b) => positions.get(a.titleEvent) - positions.get(b.titleEvent));
    const previousCache = this.#cardCache;
    this.#cardCache = new Map();
    for (const [id, sectionVisits] of Object.entries(sections)) {
      if (filters.isNewestFirst) sectionVisits.reverse();
      const root = $(`#${id}`);
      const nodes = this.#createNodes(sectionVisits.slice(0, this.#limits[id]), hasSeveralDates, previousCache);
      reconcileChildren($(".cards", root), nodes);
      root.hidden = !sectionVisits.length;
      $(".count", root).textContent = formatNumber(sectionVisits.length);
      const remainingCount = sectionVisits.length - this.#limits[id];
      Object.assign($(".show-more", root), {
        hidden: remainingCount <= 0,
        textContent: remainingCount > CARDS_PER_PAGE
          ? `Show ${CARDS_PER_PAGE} more of ${formatNumber(remainingCount)}`
          : `Show ${remainingCount} more`,
        onclick: () => {
          this.#limits[id] += CARDS_PER_PAGE;
          this.render(events);
        },
      });
    }
    this.orderedEvents = Object.values(sections).flat().flatMap((visit) => visit.events);
  }

  /** Dates are headings in the section "visits", and badges in the two shorter sections. */
  #createNodes(visits, hasSeveralDates, previousCache) {
    return visits.flatMap((visit, index) => {
      const hasDateBadge = hasSeveralDates && visit.section !== "visits";
      const key = JSON.stringify([hasDateBadge, visit.events]);
      const card = previousCache.get(key) ?? createCard(visit, hasDateBadge, this.#onSelect);
      this.#cardCache.set(key, card);
      const date = formatVisitDate(visit);
      const hasHeading = hasSeveralDates && !hasDateBadge && (!index || date !== formatVisitDate(visits[index - 1]));
      return hasHeading ? [createElement("p", { className: "date-heading muted" }, date), card] : [card];
    });
  }
}

/** `titleEvent` gives the card its time: the fall or alert, which may be hours into the visit. */
function summarizeVisit(events) {
  const section = events.some(isUrgent) ? "urgent" : events.every(isMotion) ? "motion" : "visits";
  return { events, section, titleEvent: events.find(isFall) ?? events.find(getStateName) ?? events.find(isUrgent) ?? events[0] };
}

/** Days since the epoch in the camera's time zone, or NaN; cheaper than formatting every date. */
const getVisitDay = ({ titleEvent }) => Math.floor((titleEvent.timestamp + titleEvent.utcOffset) / SECONDS_PER_DAY);

const formatVisitDate = ({ titleEvent }) =>
  titleEvent.hasClock ? formatDate(titleEvent.timestamp, titleEvent.utcOffset) : "Without a clock";

function createCard(visit, hasDateBadge, onSelect) {
  const { events, section, titleEvent } = visit;
  const actions = events.filter((event) => isAction(event.label));
  const coverEvent = section === "urgent"
    ? titleEvent
    : actions.reduce((best, event) => (event.score > best.score ? event : best), actions[0] ?? titleEvent);
  const time = formatEventTime(titleEvent);
  const createBadge = (type, ...children) => createElement("span", { className: `badge ${type}` }, children);
  const cover = createElement(
    "button",
    {
      className: "cover",
      ariaLabel: `Play ${coverEvent.label}, ${titleEvent.rowName}, ${time}`,
      onclick: () => onSelect(titleEvent),
    },
    createIcon("play"),
    coverEvent.thumbnail && createElement("img", {
      loading: "lazy",
      alt: "",
      src: getMediaUrl(coverEvent.thumbnail),
      onerror: ({ target }) => (target.hidden = true),
    }),
    hasDateBadge && titleEvent.hasClock && createBadge("date", formatVisitDate(visit)),
    events.some((event) => event.kept) && createBadge("kept", createIcon("keep"), "Kept"),
    section === "urgent"
      ? createBadge("alarm", titleEvent.hasAlert && createIcon("bell"), formatAlarm(titleEvent))
      : createBadge("duration", formatDuration(events.at(-1).endTimestamp - events[0].timestamp)),
  );
  // Each fall has its own chip. Other events share one chip for each label.
  const chipGroups = Map.groupBy(actions.length ? actions : events, (event) => (isFall(event) ? event : event.label));
  const chips = [...chipGroups.values()].map((group) =>
    createEventChip(group, onSelect, { showTime: isFall(group[0]) && group[0] !== titleEvent }));
  return createElement(
    "article",
    { className: section === "urgent" ? "card urgent" : "card" },
    cover,
    createElement("h3", {}, time, createElement("span", { className: "muted name" }, titleEvent.rowName)),
    createElement("div", { className: "chips" }, chips),
  );
}

const formatAlarm = (event) =>
  isFall(event) ? joinDetails(["Fall", event.down >= 1 && `down ${formatDuration(event.down)}`]) : getStateName(event) ?? "Alert";

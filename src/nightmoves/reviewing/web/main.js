// Entry point of the page, both in report.html and on the review server.

import { connectAddresses } from "addresses.js";
import { CardList } from "cards.js";
import { $ } from "dom.js";
import { isMotion } from "events.js";
import { filters } from "filters.js";
import { HealthPanel } from "health.js";
import { MOTION } from "labels.js";
import { connectPaging } from "paging.js";
import { Player } from "player.js";
import { ReviewPanel } from "review.js";
import { showSharedEvent } from "shared.js";
import { isServed, isShared, store } from "store.js";
import { renderSummary } from "summary.js";
import { Timeline } from "timeline.js";
import { ZoneEditor } from "zones.js";

const player = new Player();
const cardList = new CardList(openPlayer);
const timelines = ["clock", "files"].map((id) => new Timeline(id, openPlayer));
let hadOnlyMotion = false;

/** The playlist skips the section "Other motion" while it is collapsed. */
function openPlayer(selectedEvent) {
  const includesMotion = $("#motion").open || isMotion(selectedEvent);
  const playlist = cardList.orderedEvents.filter((event) => includesMotion || !isMotion(event) || event.hasAlert);
  player.open(selectedEvent, playlist.includes(selectedEvent) ? playlist : [selectedEvent]);
}

function renderEvents() {
  const events = filters.apply();
  for (const timeline of timelines) timeline.render(events);
  cardList.render(events);
  const hasOnlyMotion = events.length > 0 && events.every(isMotion);
  if (hasOnlyMotion && !hadOnlyMotion) $("#motion").open = true;
  hadOnlyMotion = hasOnlyMotion;
  $("#no-matches").hidden = events.length > 0 || !filters.isActive;
}

function expandMotionIfSelected() {
  if (filters.labels.includes(MOTION)) $("#motion").open = true;
}

function showAllEvents() {
  filters.addEventListener("change", () => {
    cardList.resetLimits();
    expandMotionIfSelected();
    if (store.metadata) renderEvents();
  });
  store.addEventListener("change", () => {
    renderSummary();
    renderEvents();
  });
  store.addEventListener("connectionchange", () => store.connectionError || cardList.retryThumbnails());
  connectPaging();
  connectAddresses(player, openPlayer);
  if (isServed) {
    new HealthPanel();
    new ReviewPanel(player);
    new ZoneEditor();
  }
  expandMotionIfSelected();
}

if (isShared) showSharedEvent(player);
else showAllEvents();
store.start();

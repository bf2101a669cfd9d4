// Controls for a store with more events than the page holds at once.

import { $ } from "dom.js";
import { filters } from "filters.js";
import { SECONDS_PER_DAY } from "format.js";
import { isServed, store } from "store.js";

const MAX_EVENT_COUNT = 20_000;

export function connectPaging() {
  const loadWindow = (query) => {
    filters.setParameter("clock", null);
    store.loadWindow(query);
  };
  $("#show-earlier").onclick = () => loadWindow({ end: store.metadata.window.start });
  $("#show-latest").onclick = () => loadWindow({});
  $("#show-most").onclick = () => loadWindow({ end: store.metadata.window.end, count: MAX_EVENT_COUNT });
  $("#show-date").onchange = ({ target }) => {
    const utcOffset = store.metadata.rows.find((row) => row.hasClock)?.utcOffsets[0][1] ?? 0;
    if (target.value) loadWindow({ end: target.valueAsNumber / 1000 + SECONDS_PER_DAY - utcOffset });
  };
  store.addEventListener("change", () => {
    const { start, end } = store.metadata.window;
    $("#paging").hidden = start === null && end === null;
    $("#paging-controls").hidden = !isServed;
    $("#paging-text").textContent = isServed
      ? "This page shows only part of the events."
      : "This page has only the latest events. To see earlier ones, run nightmoves review.";
    $("#show-earlier").disabled = start === null;
    $("#show-most").disabled = start === null || store.eventsById.size >= MAX_EVENT_COUNT;
    $("#show-latest").disabled = end === null;
  });
}

// The headline, and notices about footage that was not analyzed or is not listed.

import { $, createElement, renderIfChanged } from "dom.js";
import { groupByVisit, isDismissed, isFall, isMotion, isVisibleByDefault } from "events.js";
import {
  formatCount, formatDate, formatList, formatNumber, formatPosition, formatTimeOfDay, joinDetails,
} from "format.js";
import { isServed, store } from "store.js";
import { computeTimeRange } from "timeline.js";

const MAX_PERIOD_WITH_SECONDS = 600; // a longer period is shown to the minute

export function renderSummary() {
  const { fileCounts, rows, title } = store.metadata;
  const events = store.sortedEvents.filter(isVisibleByDefault);
  const fileCount = Object.values(fileCounts).reduce((sum, count) => sum + count, 0);
  const readCount = fileCounts.finished ?? 0;
  const hasFootage = rows.some((row) => row.spans.some(([start, end]) => end > start));
  const fallCount = events.filter(isFall).length;
  const scrollToFalls = () => $("#urgent").scrollIntoView({ behavior: "smooth" });
  $("#headline").replaceChildren(
    formatHeadline(events, hasFootage && readCount === fileCount),
    ...(fallCount ? [", ", createElement("button", { onclick: scrollToFalls }, formatCount(fallCount, "fall"))] : []),
  );
  $("#directory-name").textContent = title;
  document.title = joinDetails([$("#headline").textContent, title, "Nightmoves"]);

  const cameraRows = rows.filter((row) => row.hasClock);
  const counts = [
    cameraRows.length && formatCount(cameraRows.length, "camera"),
    fileCount && (readCount < fileCount
      ? `${formatNumber(readCount)} of ${formatCount(fileCount, "file")} read`
      : formatCount(fileCount, "file")),
    formatCount(events.length, "event"),
  ].filter(Boolean).map((text) => text.replaceAll(" ", "\u00a0"));
  $("#period").textContent = joinDetails([cameraRows.length && formatPeriod(cameraRows), ...counts]);

  const notices = listNotices();
  renderIfChanged($("#notices"), notices, () => notices.map(createNotice));
}

/** Claims that nobody was seen only if all footage was read and no event suggests otherwise. */
function formatHeadline(visibleEvents, isComplete) {
  const visits = [...groupByVisit(visibleEvents).values()];
  const personVisitCount = visits.filter((visit) => !visit.every(isMotion)).length;
  if (personVisitCount) return formatCount(personVisitCount, "visit");
  const suffix = isComplete ? "" : " so far";
  if (visits.length) return formatCount(visits.length, "unexplained movement") + suffix;
  const { onlyLabels } = store.metadata;
  if (onlyLabels) return `No ${formatList(onlyLabels, "disjunction")} found${suffix}`;
  if (store.sortedEvents.some((event) => !isDismissed(event))) return `No visits in the watched zones${suffix}`;
  if (store.sortedEvents.length) return `All events dismissed${suffix}`;
  return isComplete ? "Nobody was seen" : "No visits so far";
}

function formatPeriod(rows) {
  const { utcOffsets } = rows[0];
  const [start, end] = computeTimeRange(rows, []);
  const first = [start, utcOffsets[0][1]];
  const last = [end, utcOffsets.at(-1)[1]];
  const options = { withSeconds: end - start < MAX_PERIOD_WITH_SECONDS };
  const endDate = formatDate(...last) === formatDate(...first) ? "" : `${formatDate(...last)}, `;
  return `${formatDate(...first)}, ${formatTimeOfDay(...first, options)} to ${endDate}${formatTimeOfDay(...last, options)}`;
}

function listNotices() {
  const { eventCount, fileCounts, onlyLabels, problems, rows, undeliveredAlertCount } = store.metadata;
  const { reading = [], failed = [], finished = [] } = Object.groupBy(problems, (problem) => problem.state);
  const formatProblem = ({ name, message }) => `${name}: ${message}`;
  const unfinishedCount = (fileCounts.waiting ?? 0) + (fileCounts.reading ?? 0);
  const unlistedCount = eventCount - store.eventsById.size;
  return [
    ...(isServed && store.metadata.hasLiveStatus ? [] : rows.flatMap(listOfflineNotices)),
    unfinishedCount && {
      text: `${formatCount(unfinishedCount, "file")} not read to the end. If the scan has stopped, the same command resumes it.`,
      details: reading.map(({ name, secondsRead }) => `${name}: read as far as ${formatPosition(secondsRead)}`),
    },
    failed.length && {
      text: `${formatCount(Math.max(failed.length, fileCounts.failed ?? 0), "source")} could not be read`,
      details: failed.map(formatProblem),
    },
    finished.length && {
      text: `${formatCount(finished.length, "source")} with a warning`,
      details: finished.map(formatProblem),
    },
    undeliveredAlertCount && { text: `${formatCount(undeliveredAlertCount, "alert")} not delivered` },
    onlyLabels && unlistedCount && {
      text: `This page lists only ${formatList(onlyLabels, "conjunction")}. To see ${formatCount(unlistedCount, "other event")}, run nightmoves review.`,
    },
  ].filter(Boolean);
}

function listOfflineNotices({ camera, outages, utcOffsets }) {
  return outages.filter(({ end }) => end === null).map(({ start, cause }) => {
    const moment = [start, utcOffsets.at(-1)[1]];
    const since = `${formatDate(...moment)}, ${formatTimeOfDay(...moment)}`;
    return { text: `${camera} has been offline since ${since}${cause && `: ${cause}`}` };
  });
}

function createNotice({ text, details = [] }) {
  if (!details.length) return createElement("p", { className: "notice" }, text);
  const list = createElement("ul", {}, details.map((line) => createElement("li", {}, line)));
  return createElement("details", { className: "notice" }, createElement("summary", {}, text), list);
}

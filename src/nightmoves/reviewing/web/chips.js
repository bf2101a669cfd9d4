// The chip that represents one event, or several events of one visit that share a label.

import { createElement, createIcon, createMutedText } from "dom.js";
import { isAccepted, isDismissed, isUncertain } from "events.js";
import { formatEventTime, formatPercent, joinDetails } from "format.js";
import { getLabelColor } from "labels.js";

/** The chip is marked uncertain only if all `events` are. A click passes the first certain one. */
export function createEventChip(events, onSelect, { showTime = false } = {}) {
  const event = events.find((candidate) => !isUncertain(candidate)) ?? events[0];
  const chip = createElement(
    "button",
    {
      className: "chip",
      color: getLabelColor(event.label),
      title: joinDetails([formatEventTime(event), formatPercent(event.score), isUncertain(event) && "not sure"]),
      onclick: () => onSelect(event),
    },
    createElement("span", { className: "chip-label" }, event.label, isUncertain(event) && "?"),
    events.length > 1 && createMutedText(`×${events.length}`),
    showTime && createMutedText(formatEventTime(event)),
    events.every(isAccepted) && createIcon("check"),
    events.some(({ kept }) => kept) && createIcon("keep"),
  );
  chip.classList.toggle("uncertain", isUncertain(event));
  chip.classList.toggle("dismissed", events.every(isDismissed));
  return chip;
}

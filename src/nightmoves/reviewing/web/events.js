// Predicates and groupings of events.

import { FALL, MOTION, isAction } from "labels.js";

const STATE_NAMES = { lying: "Lying", present: "Lingering", absent: "Left, not back" };

/** The name of the state that `event` was stored to show, if any. */
export const getStateName = (event) => STATE_NAMES[event.alertKind];
export const isDismissed = (event) => event.verdict === "dismissed" || event.verdict === "removed";
export const isAccepted = (event) => Boolean(event.verdict) && !isDismissed(event);
export const isFall = (event) => event.label === FALL;
export const isMotion = (event) => event.label === MOTION;
export const isUrgent = (event) => !isDismissed(event) && (isFall(event) || event.hasAlert);
export const isUncertain = (event) => isAction(event.label) && !event.sure;
export const isVisibleByDefault = (event) => !isDismissed(event) && !event.outsideZones;

/** A map from visit ID to that visit's events, in the order of `events`. */
export const groupByVisit = (events) => Map.groupBy(events, (event) => event.visit);

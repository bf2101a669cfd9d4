// The page behind the link in an alert: the player of one event, and nothing else.

import { $, setOptionalText } from "dom.js";
import { store } from "store.js";

export function showSharedEvent(player) {
  const render = () => {
    const [event] = store.sortedEvents;
    const error = store.connectionError;
    const missingText = "This event has not been stored yet, or has been deleted.";
    setOptionalText($("#shared-message"), error ? `This page is not up to date: ${error}.` : event ? "" : missingText);
    if (event && !player.event) player.open(event, [event]);
  };
  store.addEventListener("change", render);
  store.addEventListener("connectionchange", render);
}

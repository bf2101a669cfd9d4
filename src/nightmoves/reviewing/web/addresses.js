// Gives each event an address, `#event=ID`, which opens its player.

import { $, setOptionalText } from "dom.js";
import { EVENT_PARAMETER, formatFragment, parseFragment } from "fragment.js";
import { isServed, store } from "store.js";

function replaceEventId(id) {
  const parameters = parseFragment();
  if (parameters.get(EVENT_PARAMETER) === id) return;
  if (id) parameters.set(EVENT_PARAMETER, id);
  else parameters.delete(EVENT_PARAMETER);
  history.replaceState(history.state, "", formatFragment(parameters));
}

export function connectAddresses(player, openPlayer) {
  let requestedId = null;
  const openAddressedEvent = () => {
    const id = parseFragment().get(EVENT_PARAMETER);
    if (!id || !store.metadata || id === player.event?.id) return;
    const event = store.eventsById.get(id);
    if (!event && isServed && id !== requestedId) {
      requestedId = id; // It may lie outside the window of time that the page holds.
      return store.loadWindow({ event: id });
    }
    setOptionalText($("#address-notice"), event ? "" : `There is no event ${id}. It may have been deleted.`);
    if (!event) return;
    requestedId = null;
    replaceEventId(null); // The player adds a history entry, from which Back must lead to the list.
    openPlayer(event);
  };
  addEventListener("hashchange", openAddressedEvent);
  store.addEventListener("change", () => player.event || openAddressedEvent());
  player.addEventListener("render", () => history.state?.isModal && replaceEventId(player.event.id));
  player.addEventListener("close", () => replaceEventId(null));
}

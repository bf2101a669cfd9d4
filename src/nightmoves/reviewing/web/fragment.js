// The URL's fragment, which holds the filters and the event in the player.

export const EVENT_PARAMETER = "event";

export const parseFragment = () => new URLSearchParams(location.hash.slice(1));
export const formatFragment = (parameters) => `#${parameters}`;

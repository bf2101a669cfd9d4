// HTTP client of the review server. Error messages are shown to the user.

const REQUEST_TIMEOUT_MILLISECONDS = 120_000;

/** The server is unreachable, or no longer accepts this browser's token. */
export class ConnectionError extends Error {}

export const getMediaUrl = (path) => path.split("/").map(encodeURIComponent).join("/");

export async function fetchResponse(url, { timeout = REQUEST_TIMEOUT_MILLISECONDS, ...options } = {}) {
  const signal = AbortSignal.timeout(timeout);
  const response = await fetch(url, { ...options, signal }).catch(() => {
    throw new ConnectionError("the server does not answer");
  });
  if (response.status === 401) {
    throw new ConnectionError("the server has another token; open the address that it printed");
  }
  if (response.status === 502 || response.status === 504) {
    throw new ConnectionError("the proxy cannot reach the server");
  }
  return response;
}

/** Calls `task` again and again while the page is visible, with a pause after each call. */
export async function pollForever(task, pauseMilliseconds) {
  for (let isFirst = true; ; isFirst = false) {
    if (isFirst || !document.hidden) await task();
    await new Promise((resolve) => setTimeout(resolve, pauseMilliseconds));
  }
}

/** Returns the decoded response body, or null for status 204. */
export async function requestJson(method, path, body = undefined, timeout = undefined) {
  const headers = body && { "Content-Type": "application/json" };
  const response = await fetchResponse(`api/${path}`, { method, headers, body: JSON.stringify(body), timeout });
  if (response.status === 204) return null;
  if (response.ok) return response.json();
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(typeof detail === "string" ? detail : `the server answered with status ${response.status}`);
}

// Gives an open dialog a history entry, so that Back closes it instead of leaving the page.

import { $ } from "dom.js";

let isRemovingEntry = false;

const pushEntry = () => history.pushState({ isModal: true }, "");

export function openModal(dialog) {
  if (dialog.open) return;
  dialog.showModal();
  if (!isRemovingEntry && !history.state?.isModal) pushEntry();
}

// "close" does not bubble, so it is handled in the capture phase.
document.addEventListener("close", () => {
  if ($("dialog[open]") || isRemovingEntry || !history.state?.isModal) return;
  isRemovingEntry = true;
  history.back();
}, { capture: true });

addEventListener("popstate", () => {
  const dialog = $("dialog[open]");
  // history.back() is asynchronous, so a dialog may have been opened while it was pending.
  if (dialog && isRemovingEntry) pushEntry();
  else dialog?.close();
  isRemovingEntry = false;
});

// The player's review controls: confirm, relabel, dismiss, keep and undo.

import { $, createElement, renderIfChanged, setOptionalText } from "dom.js";
import { formatEventTime } from "format.js";
import { FALL, MOTION, PERSON, getLabelColor, getLabelShortcut, sortLabels } from "labels.js";
import { store } from "store.js";

const DOUBLE_TAP_MILLISECONDS = 350; // some touch browsers report a click count of 1 for both taps

export class ReviewPanel {
  #player;
  /** `{ eventId, patch }` entries; each patch restores the fields that one change replaced. */
  #undoStack = [];
  /** Error messages by event ID. One stays until a later change to that event is saved. */
  #errors = new Map();
  #pendingVerdictIds = new Set();
  #taskQueue = Promise.resolve();
  #lastClickTime = -Infinity;

  constructor(player) {
    this.#player = player;
    for (const [id, shortcut, handler] of [
      ["confirm", "c", () => this.#setLabel(player.event.label)],
      ["dismiss", "x", () => this.#setVerdict({ verdict: "dismissed" }, "dismissed")],
      ["keep", "k", () => this.#toggleKept()],
      ["clear-verdict", "r", () => this.#clearVerdict()],
    ]) {
      $(`#${id}`).onclick = (click) => this.#handleSingleClick(click, handler);
      player.shortcuts.set(shortcut, handler);
    }
    player.shortcuts.set("u", ($("#undo").onclick = () => this.#undo()));
    const labelInput = $("#custom-label input");
    player.shortcuts.set("l", () => labelInput.focus());
    $("#custom-label").onsubmit = (submit) => {
      submit.preventDefault();
      if (labelInput.value.trim()) this.#setLabel(labelInput.value.trim());
      labelInput.value = "";
      player.focus();
    };
    player.addEventListener("render", () => this.#renderControls());
    player.addEventListener("close", () => {
      this.#undoStack = [];
      $("#save-status").textContent = "";
    });
    $("#review").hidden = false;
  }

  /** Ignores the second click of a double click, which would apply to the next event. */
  #handleSingleClick(click, handler) {
    const isPointer = click.detail > 0;
    const isDoubleTap = click.pointerType !== "mouse" && click.timeStamp - this.#lastClickTime < DOUBLE_TAP_MILLISECONDS;
    if (isPointer) this.#lastClickTime = click.timeStamp;
    if (!isPointer || (click.detail === 1 && !isDoubleTap)) handler();
  }

  #setLabel(label) {
    const { event } = this.#player;
    const verdict = label === event.predictedLabel ? "confirmed" : "corrected";
    this.#setVerdict({ verdict, label }, label === event.label ? "confirmed" : `is now ${label}`);
  }

  /** The player advances only once the verdict is stored, and ignores further verdicts until then. */
  #setVerdict(patch, resultText) {
    const { event } = this.#player;
    if (this.#pendingVerdictIds.has(event.id)) return;
    this.#pendingVerdictIds.add(event.id);
    this.#enqueue(async () => {
      const isSaved = await this.#saveUndoable(event, patch, `${event.label} ${resultText}`);
      this.#pendingVerdictIds.delete(event.id);
      if (isSaved && this.#player.event?.id === event.id) this.#player.stepBy(1);
    });
  }

  #clearVerdict() {
    const { event } = this.#player;
    if (event.verdict) this.#enqueue(() => this.#saveUndoable(event, { verdict: null }, "Verdict cleared"));
  }

  #toggleKept() {
    const { event } = this.#player;
    this.#enqueue(() => {
      const kept = !store.eventsById.get(event.id)?.kept;
      return this.#saveUndoable(event, { kept }, kept ? "Kept for good" : "No longer kept");
    });
  }

  #undo() {
    this.#enqueue(async () => {
      const entry = this.#undoStack.pop();
      const event = store.eventsById.get(entry?.eventId);
      if (!event) return;
      this.#player.showEvent(event.id);
      if (!(await this.#savePatch(event, entry.patch, "Undone"))) this.#undoStack.push(entry);
    });
  }

  /** Runs changes in input order, so that each one sees the result of the one before. */
  #enqueue(task) {
    this.#taskQueue = this.#taskQueue.then(task).catch(reportError).then(() => this.#renderControls());
  }

  async #saveUndoable(event, patch, successText) {
    const previous = await this.#savePatch(event, patch, successText);
    if (!previous) return false;
    const { kept, verdict = null, label } = previous;
    const inversePatch = "kept" in patch ? { kept } : verdict ? { verdict, label } : { verdict };
    if (this.#player.event) this.#undoStack.push({ eventId: event.id, patch: inversePatch });
    return true;
  }

  /** Resolves to the event as it was before, or to null if the request failed. */
  async #savePatch(event, patch, successText) {
    $("#save-status").textContent = "Saving…";
    let previous = null;
    try {
      previous = await store.updateEvent(event.id, patch);
      this.#errors.delete(event.id);
    } catch (error) {
      const description = `${event.label} at ${formatEventTime(event)}, ${event.rowName}`;
      this.#errors.set(event.id, `Not saved (${description}): ${error.message}`);
    }
    $("#save-status").textContent = previous && this.#player.event ? successText : "";
    // The page shows the errors too, because a request can fail after the player has closed.
    for (const node of document.querySelectorAll(".save-errors")) {
      setOptionalText(node, [...this.#errors.values()].join("\n"));
    }
    return previous;
  }

  #renderControls() {
    const { event } = this.#player;
    if (!event) return;
    const usedLabels = store.sortedEvents.map(({ label }) => label);
    const labels = sortLabels([...store.metadata.labels, ...usedLabels, FALL, PERSON, MOTION])
      .filter((label) => label !== "Idle");
    renderIfChanged($("#label-choices"), labels, () => labels.map((label) => this.#createLabelButton(label)));
    $("#keep").ariaPressed = String(event.kept);
    $("#undo").disabled = !this.#undoStack.length;
    $("#clear-verdict").disabled = !event.verdict;
  }

  #createLabelButton(label) {
    const shortcut = getLabelShortcut(label);
    const handler = () => this.#setLabel(label);
    if (shortcut) this.#player.shortcuts.set(shortcut, handler);
    return createElement(
      "button",
      { className: "chip", color: getLabelColor(label), onclick: (click) => this.#handleSingleClick(click, handler) },
      label,
      shortcut && createElement("kbd", {}, shortcut.toUpperCase()),
    );
  }
}

// The zone editor. Vertices are `[x, y]` in normalized image coordinates.

import { getMediaUrl } from "api.js";
import { $, createElement, createIcon, createMutedText, createSvgElement } from "dom.js";
import { filters } from "filters.js";
import { openModal } from "modal.js";
import { store } from "store.js";

const ZONE_COLORS = { watch: "#62d49b", ignore: "#ff6b6b" };
const ZONE_KIND_TEXTS = { watch: "Watch only here", ignore: "Ignore" };
const OUTLINE_COLOR = "#f5c66b";
const HANDLE_RADIUS_PIXELS = matchMedia("(pointer: coarse)").matches ? 13 : 8;
const MIN_VERTEX_COUNT = 3;
const MAX_NAME_LENGTH = 80;
const EDGE_SNAP_FRACTION = 0.015; // or feet at the image border would fall outside the zone

export class ZoneEditor {
  #dialog = $("#zone-editor");
  #canvas = $("#zone-canvas");
  #cameraSelect = $("#zone-camera");
  /** By camera: the zones when the editor opened or last saved, and their edited copies. */
  #baselineZones = new Map();
  #editedZones = new Map();
  #backgrounds = new Map();
  /** The vertices of the polygon that is being drawn. */
  #outline = [];
  #draggedVertex = null;

  constructor() {
    this.#canvas.onpointerdown = (pointer) => this.#handlePointerDown(pointer);
    this.#canvas.onpointermove = (pointer) => this.#dragVertex(pointer);
    this.#canvas.onpointerup = this.#canvas.onpointercancel = () => (this.#draggedVertex = null);
    this.#dialog.oncancel = (cancel) => {
      if (this.#outline.length) cancel.preventDefault();
      this.#discardOutline();
    };
    this.#cameraSelect.onchange = () => this.#renderCamera();
    $("#edit-zones").onclick = () => this.#open();
    $("#close-zones").onclick = () => this.#dialog.close();
    $("#discard-outline").onclick = () => this.#discardOutline();
    $("#save-zones").onclick = () => this.#save();
    new ResizeObserver(() => this.#dialog.open && this.#drawPolygons()).observe($("#zone-image"));
    store.addEventListener("change", () => ($("#edit-zones").hidden = !findBackgrounds().size));
  }

  get #zones() {
    return this.#editedZones.get(this.#cameraSelect.value);
  }

  get #configuredZones() {
    return getCameraZones(store.metadata.configuredZones, this.#cameraSelect.value);
  }

  #open() {
    this.#backgrounds = findBackgrounds();
    const cameras = [...this.#backgrounds.keys()].sort();
    this.#baselineZones = new Map(cameras.map((camera) => [camera, getCameraZones(store.metadata.zones, camera)]));
    this.#editedZones = structuredClone(this.#baselineZones);
    this.#cameraSelect.replaceChildren(
      ...cameras.map((camera) => new Option(camera, camera, false, camera === filters.camera)),
    );
    openModal(this.#dialog);
    this.#renderCamera();
  }

  /** Sends only this editor's changes, so zones that another device saved meanwhile are preserved. */
  async #save() {
    if (this.#outline.length) {
      return setStatus("Not saved: close the outline by clicking its first corner, or discard it.", { isError: true });
    }
    try {
      for (const patch of this.#listPatches()) {
        const savedZones = structuredClone(this.#editedZones.get(patch.camera));
        await store.updateZones(patch);
        this.#baselineZones.set(patch.camera, savedZones);
      }
      this.#dialog.close();
    } catch (error) {
      setStatus(`Not saved: ${error.message}`, { isError: true });
    }
  }

  #listPatches() {
    return [...this.#editedZones].map(([camera, zones]) => {
      const baseline = this.#baselineZones.get(camera);
      return { camera, added: subtractZones(zones, baseline), removed: subtractZones(baseline, zones) };
    }).filter(({ added, removed }) => added.length || removed.length);
  }

  #renderCamera() {
    const { tag, path } = this.#backgrounds.get(this.#cameraSelect.value);
    const properties = { src: `${getMediaUrl(path)}#t=0.5`, alt: "", muted: true, playsInline: true };
    $("#zone-background").replaceChildren(createElement(tag, properties));
    this.#outline = [];
    this.#renderZoneList();
  }

  #renderZoneList() {
    const items = [
      ...this.#zones.map((zone) => this.#createZoneItem(zone)),
      ...this.#configuredZones.map(({ name, kind }) =>
        createElement("li", { className: "dot", color: ZONE_COLORS[kind] }, name, createMutedText("set in the config"))),
    ];
    if (!items.length) items.push(createElement("li", {}, createMutedText("No zones: the whole picture is watched.")));
    $("#zone-list").replaceChildren(...items);
    this.#renderEdit();
  }

  #createZoneItem(zone) {
    const nameInput = createElement("input", { value: zone.name, maxLength: MAX_NAME_LENGTH, ariaLabel: "Name" });
    nameInput.oninput = () => {
      zone.name = nameInput.value;
      this.#renderEdit();
    };
    const options = Object.entries(ZONE_KIND_TEXTS).map(([kind, text]) => new Option(text, kind, false, kind === zone.kind));
    const kindSelect = createElement("select", { ariaLabel: "Kind" }, options);
    kindSelect.onchange = () => {
      zone.kind = kindSelect.value;
      this.#renderZoneList();
    };
    const deleteButton = createElement("button", { className: "icon-button", ariaLabel: "Delete" }, createIcon("close"));
    deleteButton.onclick = () => {
      this.#zones.splice(this.#zones.indexOf(zone), 1);
      this.#renderZoneList();
    };
    return createElement("li", { className: "dot", color: ZONE_COLORS[zone.kind] }, nameInput, kindSelect, deleteButton);
  }

  #renderEdit() {
    $("#discard-outline").hidden = !this.#outline.length;
    setStatus(this.#outline.length || this.#listPatches().length ? "Not saved yet" : "");
    this.#drawPolygons();
  }

  #drawPolygons() {
    const { width, height } = this.#canvas.getBoundingClientRect();
    const createShape = (tag, vertices, color, { isEditable }) => {
      const pixels = vertices.map(([x, y]) => [x * width, y * height]);
      const handles = pixels.map(([cx, cy], index) =>
        Object.assign(createSvgElement("circle", { cx, cy, r: HANDLE_RADIUS_PIXELS }), { vertex: vertices[index] }));
      const group = createSvgElement("g", {}, createSvgElement(tag, { points: pixels.join(" ") }));
      if (isEditable) group.append(...handles);
      group.style.setProperty("--color", color);
      return group;
    };
    this.#canvas.replaceChildren(
      ...this.#configuredZones.map((zone) => createShape("polygon", zone.points, ZONE_COLORS[zone.kind], { isEditable: false })),
      ...this.#zones.map((zone) => createShape("polygon", zone.points, ZONE_COLORS[zone.kind], { isEditable: true })),
      createShape("polyline", this.#outline, OUTLINE_COLOR, { isEditable: true }),
    );
  }

  #handlePointerDown(pointer) {
    const { vertex } = pointer.target;
    if (vertex && vertex === this.#outline[0] && this.#outline.length >= MIN_VERTEX_COUNT) return this.#closeOutline();
    this.#draggedVertex = vertex ?? this.#locatePointer(pointer);
    if (!vertex) this.#outline.push(this.#draggedVertex);
    this.#canvas.setPointerCapture(pointer.pointerId);
    this.#renderEdit();
  }

  #dragVertex(pointer) {
    if (!this.#draggedVertex) return;
    this.#draggedVertex.splice(0, 2, ...this.#locatePointer(pointer));
    this.#renderEdit();
  }

  #locatePointer({ clientX, clientY }) {
    const { left, top, width, height } = this.#canvas.getBoundingClientRect();
    return [snapToEdge((clientX - left) / width), snapToEdge((clientY - top) / height)];
  }

  #closeOutline() {
    const usedNames = new Set(this.#zones.map(({ name }) => name));
    let number = this.#zones.length + 1;
    while (usedNames.has(`Zone ${number}`)) number += 1;
    this.#zones.push({ name: `Zone ${number}`, kind: "watch", points: this.#outline });
    this.#outline = [];
    this.#renderZoneList();
  }

  #discardOutline() {
    this.#outline = [];
    this.#renderEdit();
  }
}

/** By camera, its still image, or else its latest excerpt that shows the whole frame. */
function findBackgrounds() {
  const backgrounds = new Map();
  for (const { camera, excerpt, excerptStart } of store.sortedEvents) {
    if (excerptStart !== undefined) backgrounds.set(camera, { tag: "video", path: excerpt });
  }
  for (const { camera, stillImage } of store.metadata.rows) {
    if (stillImage) backgrounds.set(camera, { tag: "img", path: stillImage });
  }
  return backgrounds;
}

const getCameraZones = (zonesByCamera, camera) => (Object.hasOwn(zonesByCamera, camera) ? zonesByCamera[camera] : []);

function subtractZones(zones, excludedZones) {
  const serializeZone = ({ name, kind, points }) => JSON.stringify([name, kind, points]);
  const excludedKeys = new Set(excludedZones.map(serializeZone));
  return zones.filter((zone) => !excludedKeys.has(serializeZone(zone)));
}

function snapToEdge(fraction) {
  if (fraction < EDGE_SNAP_FRACTION) return 0;
  return fraction > 1 - EDGE_SNAP_FRACTION ? 1 : Number(fraction.toFixed(4));
}

function setStatus(text, { isError = false } = {}) {
  Object.assign($("#zone-status"), { textContent: text, className: isError ? "error" : "muted" });
}

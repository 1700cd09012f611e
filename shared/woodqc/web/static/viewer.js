// The photo, with layers to switch, and zoom by buttons, keys, wheel, pinch and double tap.

import { photoQuery, url } from "./api.js";
import { h } from "./dom.js";

const MOST_ZOOM = 12;
let wanted = "Defects"; // The choice holds from photo to photo.

export function viewer({ line, photo, grade, defects }) {
  const picture = (path) => path && url("pictures", { path });
  const saliency = picture(grade?.saliency ?? defects?.saliency);
  const base = h("img", { src: url(`lines/${line}/photo`, photoQuery(photo)), alt: `Photo ${photo.name}` });
  const gone = h("p", { className: "gone", hidden: true }, "The photo itself is gone. This is its stored picture.");
  const fallBack = () => {
    const stored = picture(defects?.overlay) ?? saliency;
    if (stored) base.src = stored;
    else gone.textContent = "The photo is gone.";
    gone.hidden = false;
  };
  base.addEventListener("error", fallBack, { once: true });

  const sources = { Photo: null, Defects: defects && url(`lines/${line}/mask-layer`, photoQuery(photo)), Saliency: saliency };
  const names = Object.keys(sources).filter((name) => name === "Photo" || sources[name]);
  const layer = h("img", { alt: "", className: "layer" });
  const sheet = h("div", { className: "sheet" }, base, layer);
  const stage = h("div", { className: "stage", tabIndex: 0, role: "group", "aria-label": "Photo. Arrow keys move it." }, sheet, gone);
  stage.style.aspectRatio = Math.min(Math.max(photo.width / photo.height, 0.75), 3);

  const choices = names.map((name) =>
    h("button", { type: "button", "data-key": name, "data-hotkey": name[0].toLowerCase(), onclick: () => show((wanted = name)) }, name),
  );
  function show(name) {
    layer.hidden = !sources[name];
    if (sources[name]) layer.src = sources[name];
    choices.forEach((choice, index) => choice.setAttribute("aria-pressed", names[index] === name));
  }
  show(names.includes(wanted) ? wanted : "Photo");

  const zoom = zoomer(stage, sheet);
  const zoomButton = (text, label, hotkey, factor) =>
    h("button", { type: "button", "aria-label": label, "data-key": label, "data-hotkey": hotkey, onclick: () => zoom(factor) }, text);
  const zooms = [zoomButton("−", "Zoom out", "-", 1 / 1.6), zoomButton("Fit", "Fit", "0", 0), zoomButton("+", "Zoom in", "+", 1.6)];
  const tools = h("div", { className: "tools" }, h("div", { className: "joined" }, choices), h("div", { className: "joined" }, zooms));
  return h("div", { className: "viewer" }, stage, tools);
}

// Gives a function that zooms by a factor, about a point on the screen or else the middle.
function zoomer(stage, sheet) {
  let [scale, x, y] = [1, 0, 0];
  const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

  function move(right, down) {
    x = clamp(x + right, stage.clientWidth * (1 - scale), 0);
    y = clamp(y + down, stage.clientHeight * (1 - scale), 0);
    sheet.style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
    stage.classList.toggle("zoomed", scale > 1);
  }

  function zoom(factor, at) {
    const box = stage.getBoundingClientRect();
    const [atX, atY] = at ? [at.clientX - box.left, at.clientY - box.top] : [box.width / 2, box.height / 2];
    const growth = clamp(scale * factor, 1, MOST_ZOOM) / scale;
    scale *= growth;
    move((x - atX) * (growth - 1), (y - atY) * (growth - 1));
  }

  const pointers = new Map();
  const apart = (one, other) => Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY) || 1;
  stage.onpointerdown = (event) => {
    stage.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
  };
  stage.onpointerup = stage.onpointercancel = (event) => pointers.delete(event.pointerId);
  stage.onpointermove = (event) => {
    const before = pointers.get(event.pointerId);
    if (!before) return;
    pointers.set(event.pointerId, event);
    const other = [...pointers.values()].find((pointer) => pointer !== event);
    if (other) zoom(apart(event, other) / apart(before, other), other);
    else move(event.clientX - before.clientX, event.clientY - before.clientY);
  };
  stage.ondblclick = (event) => zoom(scale > 1 ? 0 : 3, event);
  stage.onwheel = (event) => {
    event.preventDefault();
    zoom(Math.exp(-event.deltaY / 400), event);
  };
  stage.onkeydown = (event) => {
    const step = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] }[event.key];
    if (!step) return;
    event.preventDefault();
    move(...step);
  };
  return zoom;
}

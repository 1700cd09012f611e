// The frame: which line and view, asking for news, sending photos, and the keyboard.

import { get, sendPhoto } from "./api.js";
import { takePhoto } from "./camera.js";
import { $, attempt, empty, fill, h, pressHotkey, say } from "./dom.js";
import { history as historyView } from "./history.js";
import { live } from "./live.js";
import { label, review } from "./review.js";

const VIEWS = { "#live": live, "#review": review, "#label": label, "#history": historyView };
const RETRY_SECONDS = 2;
const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
const DRIFT_MILLISECONDS = 30_000;
let [view, driftDue] = [null, 0];

function open(hash = location.hash) {
  const line = $("#line").value;
  if (!line) return;
  if (!(hash in VIEWS)) hash = "#live";
  history.replaceState(null, "", `?${new URLSearchParams({ line })}${hash}`);
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === hash ? "page" : null;
  say("#fault", "");
  driftDue = 0;
  view = VIEWS[hash](line);
  fill($("main"), view.element);
  view.refresh?.().catch(() => {}); // The next round of `keepUp` reports it.
}

async function start() {
  const [health, lines] = await Promise.all([get("health"), get("lines")]);
  $("#user").textContent = health.user;
  const wanted = new URLSearchParams(location.search).get("line");
  fill($("#line"), lines.map(({ name }) => h("option", { selected: name === wanted }, name)));
  if (!lines.length) fill($("main"), empty("There is no line yet", "Create one with “woodqc line apply”."));
  open();
  return lines.length ? health.poll_seconds : null;
}

async function showDrift() {
  if (Date.now() < driftDue) return;
  driftDue = Date.now() + DRIFT_MILLISECONDS;
  const line = $("#line").value;
  const notices = await get(`lines/${line}/drift`);
  // The history shows the drift of its own period.
  if (line === $("#line").value) say("#drift", location.hash === "#history" ? "" : notices.join("\n"));
}

async function keepUp() {
  let seconds = null;
  for (;;) {
    try {
      if (!seconds) seconds = await start();
      else if (!document.hidden) await Promise.all([view.refresh?.(), showDrift()]);
      say("#offline", "");
    } catch (error) {
      say("#offline", `What is shown may be out of date. ${error.message}`);
    }
    document.body.classList.toggle("stale", !$("#offline").hidden);
    await pause(seconds && $("#offline").hidden ? seconds : RETRY_SECONDS);
  }
}

async function send(files) {
  const line = $("#line").value;
  if (!line) throw new Error("There is no line to inspect with.");
  const faults = [];
  for (const file of files) {
    say("#notice", `Inspecting ${file.name}…`);
    try {
      const { photo } = await sendPhoto(line, file.name, file);
      if (line !== $("#line").value) continue;
      if (!view.showSent) open("#live");
      await view.showSent(photo);
    } catch (error) {
      faults.push(`${file.name}: ${error.message}`);
    }
  }
  say("#notice", "");
  if (faults.length) throw new Error(faults.join("\n"));
}

$("#line").onchange = () => open();
window.onhashchange = () => open();
$("#choose").onclick = () => $("#file").click();
$("#file").onchange = ({ target }) => attempt(() => send([...target.files]).finally(() => (target.value = "")));
$("#open-camera").onclick = () => attempt(async () => send([await takePhoto()].filter(Boolean)));
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  attempt(() => send([...event.dataTransfer.files]));
};
document.addEventListener("pending", ({ detail }) => say("#pending", detail || ""));
new MutationObserver(() => $("#notice").getAnimations().forEach((fade) => (fade.currentTime = 0))).observe($("#notice"), { childList: true });
document.onkeydown = pressHotkey;
keepUp();

// Choosing between two masks. Each choice is saved at once, and Finish makes them a version of the data set.

import { call, get, url } from "./api.js";
import { $, attempt, empty, fill, h, pressHotkey } from "./dom.js";

const post = async (path) => (await call(url(path), { method: "POST" })).json();
const { question, colours, pairs } = await get("sitting");
let isBare = false;

function show(place) {
  const pair = pairs[place];
  const button = (text, hotkey, onclick, disabled = false) => h("button", { type: "button", "data-hotkey": hotkey, onclick, disabled }, text);
  const back = button("Back", "b", () => show(place - 1), place === 0);
  if (!pair) return fill($("main"), back, empty("That was the last pair", "Finish makes a new version of the data set."));

  async function choose(side) {
    await post(`pairs/${pair.id}/sides/${side}`);
    pair.chosen = side;
    show(place + 1);
  }

  // A side can be chosen only once its picture shows, so that a double touch never answers the next pair unseen.
  const sides = pair.captions.map((caption, side) => {
    const src = url(isBare ? `pairs/${pair.id}/photo` : `pairs/${pair.id}/sides/${side}`);
    const choice = button([h("img", { src, alt: "", onload: () => setTimeout(() => (choice.disabled = false), 300) }), h("b", {}, `${side + 1}: ${caption}`)],
      String(side + 1), () => attempt(() => choose(side)), true);
    choice.setAttribute("aria-pressed", pair.chosen === side);
    return choice;
  });
  const bare = button("Hide the masks", "p", () => ((isBare = !isBare), show(place)));
  bare.setAttribute("aria-pressed", isBare);
  const key = Object.entries(colours).map(([label, background]) => h("span", {}, h("span", { className: "swatch", style: { background } }), label));
  fill($("main"),
    h("div", { className: "strip" }, back, button("Skip", "n", () => show(place + 1)), bare),
    h("p", { className: "caption" }, h("b", {}, pair.name), h("span", {}, `${place + 1} of ${pairs.length}`)),
    h("div", { className: "sides" }, sides),
    h("p", { className: "key" }, key),
  );
}

$("#question").textContent = question;
$("#finish").onclick = () =>
  attempt(async () => {
    fill($("main"), empty("Finished", await post("finish")));
    $("#finish").hidden = true;
  });
document.onkeydown = pressHotkey;
show([...pairs, { chosen: null }].findIndex((pair) => pair.chosen === null));

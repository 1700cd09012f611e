// Two queues of photos that wait for a person. Deciding one brings the next.

import { get, getDetail, listResults } from "./api.js";
import { attempt, empty, fill, h } from "./dom.js";
import { inspection } from "./inspection.js";

// Those that the models could not decide, worst doubt first.
export const review = (line) =>
  worklist(line, {
    list: () => listResults(line, { pending: true, limit: 30 }),
    why: (row) => `doubt ${Math.round(100 * row.doubt)}`,
    none: ["Nothing waits for review", "Photos that the models are unsure of appear here."],
  });

// Those that the next model would learn most from.
export const label = (line) =>
  worklist(line, {
    list: async () => ({ rows: (await get(`lines/${line}/picks`)).rows.slice(0, 30) }),
    why: (row) => row.why,
    none: ["Nothing waits for a label", "“woodqc labels pick” chooses the photos that appear here."],
  });

function worklist(line, { list, why, none }) {
  const photo = inspection(line, () => refresh());
  const [body, queue] = [h("div"), h("div", { className: "recent" })];
  const skip = h("button", { type: "button", "data-hotkey": "n", onclick: () => attempt(next) }, "Skip");
  const bar = h("div", { className: "strip", hidden: true }, skip, queue);
  const same = (one, other) => one.name === other?.name && one.sha256 === other.sha256;
  let [rows, current, drawn, latest] = [[], null, null, 0];

  const next = () => choose(rows[(rows.findIndex((row) => same(row, current)) + 1) % rows.length]);

  async function choose(row) {
    if (!photo.element.isConnected) fill(body, photo.element);
    await photo.show(row);
    current = row;
    drawQueue();
  }

  function drawQueue() {
    if (drawn === JSON.stringify([rows, current])) return;
    drawn = JSON.stringify([rows, current]);
    bar.hidden = !rows.length;
    fill(queue, rows.map((row) =>
      h("button", { type: "button", "data-key": row.sha256 + row.name, "aria-pressed": same(row, current), onclick: () => attempt(() => choose(row)) },
        h("b", {}, why(row)), h("span", { className: "name" }, row.name)),
    ));
    if (!rows.length) fill(body, empty(...none));
  }

  // The photo on show stays while it waits, even if worse ones arrive.
  async function refresh() {
    const turn = ++latest;
    const page = await list();
    const isCrowdedOut = current && page.next && !page.rows.some((row) => same(row, current)) && (await stillWaits());
    if (turn !== latest) return;
    rows = isCrowdedOut ? [current, ...page.rows] : page.rows;
    if (rows.length && !rows.some((row) => same(row, current))) await choose(rows[0]);
    else drawQueue();
  }

  const stillWaits = async () => !(await getDetail(line, current)).reviews.at(-1)?.verdict;

  return { element: h("div", {}, bar, body), refresh };
}

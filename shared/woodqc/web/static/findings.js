// What the models found, and the buttons that confirm or correct it.

import { badge, h, percent, sign, when } from "./dom.js";

export function verdictBanner({ result, reviews }) {
  const said = reviews.at(-1)?.verdict;
  const verdict = said ?? result.verdict ?? "failed";
  const reasons = result.error ? [result.error.message] : result.reasons;
  return h("section", { className: `verdict ${verdict}` },
    h("h2", {}, sign(verdict), verdict),
    said && h("p", {}, `By ${reviews.at(-1).by}. The model said ${result.verdict}:`),
    h("ul", {}, reasons.map((reason) => h("li", {}, reason))),
  );
}

// Each grade's bar is a button. One touch gives that grade, and the verdict that the line's rules have for it.
export function gradePanel({ result: { grade, unfamiliar }, reviews, verdict_by_grade: verdicts }, review) {
  // Keys that look like numbers come first in an object, so the order is taken from the list.
  const labels = verdicts.map(([label]) => label);
  const [low, high] = grade.range ?? [];
  const range = grade.range ? `90% range: ${low === high ? low : `${low} to ${high}`}` : "range not measured";
  const peak = Math.max(...Object.values(grade.probabilities));
  const bars = verdicts.map(([label, verdict], rank) => {
    const chance = grade.probabilities[label];
    const decides = verdict !== "review" && !unfamiliar;
    return h("button", {
        type: "button",
        className: grade.range && labels.indexOf(low) <= rank && rank <= labels.indexOf(high) ? "in-range" : "",
        "data-key": `grade ${label}`,
        "aria-label": `Grade ${label}, ${percent(chance)} likely${decides ? `, ${verdict}` : ""}`,
        "aria-pressed": reviews.at(-1)?.grade === label,
        onclick: () => review({ grade: label, verdict: decides ? verdict : null }),
      },
      h("small", {}, chance >= 0.005 && Math.round(100 * chance)),
      h("span", { className: "bar", style: { height: `${(3.2 * chance) / peak}rem` } }),
      h("b", {}, label),
      decides && h("span", { className: `outcome ${verdict}` }, sign(verdict)),
    );
  });
  return h("section", { className: "card" },
    h("h3", {}, "Grade ", h("strong", {}, grade.label), h("span", {}, range)),
    h("div", { className: "grades" }, bars),
    h("p", { className: "hint" }, "Chances in percent. Touch a grade to confirm or correct it."),
  );
}

export function defectPanel({ result: { defects }, defects: rules }) {
  const listed = Object.entries(rules).filter(([label, rule]) => rule.limit !== null || defects.shares[label] > 0);
  const rows = listed.map(([label, { limit, band, colour }]) => {
    const share = defects.shares[label];
    const end = Math.max(share * 1.05, limit === null ? 0.05 : 2 * limit + band, 1e-6);
    const along = (value) => `${(100 * Math.max(value, 0)) / end}%`;
    return h("tr", {},
      h("th", {}, h("span", { className: "swatch", style: { background: colour } }), label),
      h("td", { className: "meter" }, h("div", {},
        limit !== null && h("span", { className: "band", style: { left: along(limit - band), right: along(end - limit - band) } }),
        h("span", { className: "share", style: { width: along(share), background: colour } }),
        limit !== null && h("span", { className: "limit", style: { left: along(limit) } }),
      )),
      h("td", { className: limit !== null && share > limit ? "over" : "" }, percent(share)),
      h("td", { className: "hint" }, limit === null ? "no limit" : `max ${percent(limit)}`),
    );
  });
  return h("section", { className: "card" },
    h("h3", {}, "Defects", h("span", {}, "share of the wood")),
    rows.length ? h("table", { className: "defects" }, rows) : h("p", {}, "None found."),
  );
}

export function reviewPanel({ result, reviews }, review) {
  const last = reviews.at(-1);
  const grade = last?.grade ?? result.grade?.label;
  const decide = (verdict, text) =>
    h("button", { type: "button", className: verdict, "data-key": verdict, "data-hotkey": text[0], onclick: () => review({ verdict, grade }) },
      sign(verdict), text[1], grade && h("small", {}, `as grade ${grade}`));
  const flag = { type: "button", "data-key": "mask", "data-hotkey": "m", "aria-pressed": Boolean(last?.mask_is_wrong) };
  const said = last && [last.verdict, last.grade && `grade ${last.grade}`, last.mask_is_wrong && "mask is wrong"].filter(Boolean);
  return h("section", { className: "decision" },
    h("div", {},
      decide("accept", ["a", "Accept"]),
      decide("reject", ["r", "Reject"]),
      result.defects && h("button", { ...flag, onclick: () => review({ mask_is_wrong: !last?.mask_is_wrong }) }, "Mask is wrong"),
    ),
    last && h("p", { className: "hint reviewed" }, `${last.by}, ${when(last.at)}: ${said.join(", ") || "no finding"}`),
  );
}

export const rowVerdict = (row) => badge(row.review?.verdict ?? row.verdict ?? "failed");

// Why this risk: each predictor's share in the gap from the average.

import { el, quiet, svg } from "./dom.js";
import { percent, points, spaced } from "./format.js";
import { hasNoRisk } from "./risks.js";

const MOST_BARS = 8;

function bar(share, largest) {
  const length = (48 * Math.abs(share)) / largest;
  return svg("svg", { viewBox: "0 0 100 10", preserveAspectRatio: "none", "aria-hidden": "true" },
    svg("rect", { class: `area ${share > 0 ? "c1" : "c0"}`, x: share > 0 ? 50 : 50 - length, y: 1.5, width: length, height: 7 }),
    svg("rect", { class: "area ink", x: 49.7, width: 0.6, height: 10 }));
}

export const whyPanel = (card) => ({
  name: "why",
  title: "Why this risk",
  async draw(query, ask) {
    if (hasNoRisk(card, query)) return null;
    const rows = await ask("explain", query.reading.body(query.time, { horizon: query.horizon.text || null }));
    if (rows.some(({ contribution }) => contribution == null)) return null;
    const named = [...card.predictors, ...(card.markers?.columns ?? []), ...card.history];
    const shares = rows
      .map((row) => [named.find(({ name }) => name === row.predictor)?.label ?? spaced(row.predictor), row.contribution])
      .sort((one, other) => Math.abs(other[1]) - Math.abs(one[1]));
    if (shares.length > MOST_BARS) {
      const rest = shares.splice(MOST_BARS - 1);
      shares.push([`The other ${rest.length}`, rest.reduce((sum, [, share]) => sum + share, 0)]);
    }
    const largest = Math.max(0.001, ...shares.map(([, share]) => Math.abs(share)));
    return [
      el("p", {}, `The study's average is ${percent(rows[0].average)}, and this patient's risk is ${percent(rows[0].risk)}. The gap, in percentage points:`),
      el("ul", { class: "bars" }, shares.map(([label, share]) =>
        el("li", {}, el("span", {}, label), bar(share, largest), el("b", {}, points(share))))),
      quiet("These are associations in the model, not causes."),
    ];
  },
});

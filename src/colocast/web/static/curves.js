// Cumulative incidence of each event, and how the main one's curve moved as visits were added.

import { asPercent, colour, legend, ticks, timeChart } from "./chart.js";
import { quiet } from "./dom.js";
import { capital, eventLabel, percent } from "./format.js";
import { isBy } from "./reading.js";
import { hasNoRisk } from "./risks.js";

const MOST_CURVES = 4;

const along = (rows, time, column) =>
  [[time.days, 0], ...rows.map((row) => [time.days + row.days, row[column]])];

const riskChart = (card, time, rows, title, column) => timeChart({
  title,
  timeZero: card.time_zero,
  span: [time.days, time.days + rows.at(-1).days],
  marks: ticks(0, Math.max(0.05, ...rows.map((row) => row[column] ?? row.risk))),
  format: asPercent,
});

export const curvesPanel = (card) => ({
  name: "curves",
  title: "Risk over time",
  async draw(query, ask) {
    if (hasNoRisk(card, query)) return null;
    const { reading, time } = query, rows = await ask("curves", reading.body(time));
    const chart = riskChart(card, time, rows, "Cumulative risk of each event", "upper");
    card.events.forEach(({ name }, place) => {
      const own = rows.filter((row) => row.event === name);
      if (own.every((row) => row.upper != null)) {
        chart.area(along(own, time, "lower"), along(own, time, "upper"), `band ${colour(place)}`);
      }
      chart.line(along(own, time, "risk"), `${colour(place)} ${place ? "dashed" : ""}`);
    });
    return [
      chart.element,
      legend(card.events.map(({ label }, place) => [colour(place), capital(label)])),
      quiet(`Bands are 95% intervals.${card.events.length > 1 ? " Only a patient's first event counts." : ""}`),
    ];
  },
});

export const updatesPanel = (card) => ({
  name: "updates",
  title: "With each visit",
  async draw(query, ask) {
    const { reading, time } = query, known = reading.visits.filter(({ when }) => isBy(when.days, time));
    if (known.length < 2 || hasNoRisk(card, query)) return null;
    const sizes = known.map((_, place) => place + 1).slice(-MOST_CURVES);
    const curves = await Promise.all(sizes.map(async (size) => {
      const rows = await ask("curves", reading.body(time, { markers: reading.markers.slice(0, size) }));
      return rows.filter((row) => row.event === card.event);
    }));
    const chart = riskChart(card, time, curves.flat(), "The risk, as visits are added", "risk");
    const entries = curves.map((rows, place) => {
      const last = place === curves.length - 1, style = last ? "c0" : `${colour(place + 2)} dashed`;
      chart.line(along(rows, time, "risk"), style);
      return [style, `Visits to ${known[sizes[place] - 1].when.words}: ${percent(rows.at(-1).risk)}`];
    });
    return [
      chart.element, legend(entries),
      quiet(`Risk of ${eventLabel(card)} over the same ${card.horizons.at(-1).words}, had only the earlier visits been known.`),
    ];
  },
});

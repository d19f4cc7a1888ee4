// Each marker's measurements and fitted course.

import { logTicks, ticks, timeChart } from "./chart.js";
import { el, quiet } from "./dom.js";
import { withUnit } from "./format.js";
import { isBy } from "./reading.js";

function courseChart(card, marker, rows, { reading, time }) {
  const measured = reading.visits
    .filter(({ when }) => isBy(when.days, time))
    .flatMap(({ when, values }) => values.filter(({ name }) => name === marker.name).map(({ value }) => [when.days, value]))
    .filter(([, value]) => value > 0 || !marker.log);
  const along = (column) => rows.map((row) => [row.days, row[column]]);
  const points = [...along("lower"), ...along("upper"), ...measured];
  const days = points.map(([at]) => at), values = points.map(([, value]) => value);
  if (marker.upper_limit != null) values.push(marker.upper_limit);
  const span = [Math.min(...days), Math.max(...days)];
  const chart = timeChart({
    title: `The course of ${marker.label}`,
    timeZero: card.time_zero,
    span,
    marks: (marker.log ? logTicks : ticks)(Math.min(...values), Math.max(...values)),
    log: marker.log,
    height: 150,
  });
  chart.area(along("lower"), along("upper"), "band c0");
  if (marker.upper_limit != null) chart.line(span.map((at) => [at, marker.upper_limit]), "c1 dashed thin");
  chart.line(along("fitted"), "c0");
  for (const [at, value] of measured) chart.dot(at, value, "ink");
  const caption = withUnit(marker) + (marker.log ? ", log scale" : "");
  return el("figure", {}, el("figcaption", {}, caption, !measured.length && ": not measured yet, so this is the mean course"), chart.element);
}

export const coursesPanel = (card) => ({
  name: "courses",
  title: "The markers' courses",
  async draw(query, ask) {
    if (query.isWithheld) return null;
    const rows = await ask("trajectories", query.reading.body(query.time));
    const charts = card.markers.columns.map((marker) => {
      const own = rows.filter((row) => row.marker === marker.name);
      return own.length > 0 && courseChart(card, marker, own, query);
    });
    const hasLimit = card.markers.columns.some((marker) => marker.upper_limit != null);
    return [
      el("div", { class: "multiples" }, charts),
      quiet("Dots are measurements; the line is the fitted course, with its 95% band.", hasLimit && " A dashed line is the upper limit of normal."),
    ];
  },
});

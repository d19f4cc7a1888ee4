// About this model: whom it was built on, how it performed, and which file it is.

import { asPercent, ticks } from "./chart.js";
import { cautions, el, quiet, svg, table } from "./dom.js";
import { count, eventLabel } from "./format.js";

const METRICS = [
  ["auc", "AUC"], ["brier", "Brier score"], ["ipa", "IPA"],
  ["observed_expected", "Observed / expected"], ["calibration_slope", "Calibration slope"],
];

const questionOf = ({ landmark, horizon }) => (horizon ? `From ${landmark}, within ${horizon}` : "All patients");

function performanceTable(rows) {
  const cell = (row) => {
    if (row?.estimate == null) return "–";
    const digits = (value) => value.toFixed(row.metric === "brier" ? 3 : 2).replace(/^-(?=[0.]+$)/, "").replace("-", "−");
    const limited = row.lower != null && row.upper != null;
    return [digits(row.estimate), limited && el("span", { class: "limits" }, ` (${digits(row.lower)} to ${digits(row.upper)})`)];
  };
  const metrics = METRICS.filter(([name]) => rows.some(({ metric }) => metric === name));
  const lines = [...new Set(rows.map(questionOf))].map((question) => {
    const own = rows.filter((row) => questionOf(row) === question);
    const verdict = own.find((row) => row.verdict)?.verdict;
    return [
      [question, verdict && el("span", { class: "hint" }, verdict)],
      `${own[0].events ?? "–"} / ${own[0].patients ?? "–"}`,
      ...metrics.map(([name]) => cell(own.find(({ metric }) => metric === name))),
    ];
  });
  const element = table(["", "Events / patients", ...metrics.map(([, label]) => label)], lines);
  element.tabIndex = 0;
  return element;
}

function calibrationPlot(groups) {
  const marks = ticks(0, Math.min(1, Math.max(...groups.flatMap((own) => [own.predicted, own.upper ?? own.observed]))));
  const x = (chance) => 56 + (200 * chance) / marks.at(-1), y = (chance) => 210 - (200 * chance) / marks.at(-1);
  return el("figure", { class: "calibration" },
    svg("svg", { class: "chart", viewBox: "0 0 276 250", role: "img", "aria-label": "Observed against predicted risk" },
      marks.map((mark) => [
        svg("line", { class: "grid", x1: 56, x2: 256, y1: y(mark), y2: y(mark) }),
        svg("text", { x: 50, y: y(mark) + 4, "text-anchor": "end" }, asPercent(mark)),
        svg("text", { x: x(mark), y: 227, "text-anchor": "middle" }, asPercent(mark)),
      ]),
      svg("line", { class: "line ink thin dashed", x1: 56, y1: 210, x2: 256, y2: 10 }),
      groups.map(({ predicted, observed, lower, upper }) => [
        lower != null && upper != null &&
          svg("line", { class: "line c0 thin", x1: x(predicted), x2: x(predicted), y1: y(lower), y2: y(upper) }),
        svg("circle", { class: "dot c0", cx: x(predicted), cy: y(observed), r: 3.5 }),
      ]),
      svg("text", { x: 156, y: 246, "text-anchor": "middle" }, "Predicted"),
      svg("text", { transform: "translate(11 110) rotate(-90)", "text-anchor": "middle" }, "Observed")),
    el("figcaption", {}, `Calibration in groups of patients, with 95% intervals. ${questionOf(groups[0])}. The dashed line is perfect agreement.`));
}

function origin(card) {
  const { patients, events } = card.about;
  const had = events == null ? "" : `, with ${count(events, "event")} (${eventLabel(card)})`;
  const how = card.given ? "made elsewhere and checked on" : "built on";
  return `${card.kind_title}, ${how} ${count(patients, card.simulated ? "simulated patient" : "patient")}${had}.`;
}

const version = ({ colocast_version: made, checksum }, length) =>
  `${made ? `Made with colocast ${made}. ` : ""}SHA-256 ${checksum.slice(0, length)}`;

export const modelCautions = (card) => cautions([
  ...(card.simulated ? ["This model was fitted on simulated data. Its risks say nothing about real patients."] : []),
  ...(!card.given && card.about.apparent_only
    ? ["This model was scored only on the patients it was built on, which flatters it."] : []),
  ...card.about.cautions,
]);

export function aboutSection(card) {
  const { cohort, validation, performance, calibration, method, updates, verdict } = card.about;
  const groups = calibration.filter((own) => own.predicted != null && own.observed != null);
  return el("section", { id: "about", class: "screen" },
    el("h2", {}, "About this model"),
    el("p", {}, origin(card), " This is a research tool, not a medical device. Its risks may not hold for patients unlike these, or treated elsewhere or later."),
    modelCautions(card),
    cohort.length > 0 && [el("h3", {}, `Who it was ${card.given ? "checked" : "built"} on`),
      el("ul", { class: "cohort" }, cohort.map((row) => el("li", {}, el("b", {}, `${row.predictor}: `), row.summary)))],
    el("h3", {}, "How well it predicts"),
    !card.about.cautions.includes(verdict) && el("p", {}, verdict),
    performance.length > 0
      ? [el("p", {}, `Scored ${validation}, with 95% intervals.`), performanceTable(performance),
        quiet("An AUC of 0.5 is chance, and 1 is perfect. An IPA above 0 beats giving everyone the same risk. Observed / expected and the slope should be near 1.")]
      : cautions(["This file holds no record of a validation. See its study's report."]),
    groups.length > 0 && calibrationPlot(groups),
    el("h3", {}, "Method and version"),
    el("p", {}, method),
    updates.map((own) => el("p", {}, `Updated (${own.method}) on ${count(own.patients, "patient")}, from the file ${own.parent.slice(0, 12)}.`)),
    quiet(version(card.about)));
}

export function printedFooter(card, name) {
  const { validation, performance } = card.about;
  const scored = performance.length ? `Scored ${validation}.` : "Its file holds no record of a validation.";
  return el("p", { class: "paper quiet" }, `Model "${name}": ${origin(card)} ${scored} ${version(card.about, 12)}.`);
}

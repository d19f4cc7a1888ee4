// The answer: each risk with its interval and notes, and the icon array.

import { colour, legend } from "./chart.js";
import { button, cautions, el, quiet, svg, table } from "./dom.js";
import { capital, eventLabel, fromWhen, interval, notesOf, percent, riskTitle, worded } from "./format.js";

const MOST_NAMED = 3;
const PERSON = "a2.6 2.6 0 1 0 .01 0zm-4.2 12.4v-2.6a4.2 3.8 0 0 1 8.4 0v2.6z";

function ofHundred(risk) {
  if (risk < 0.005) return "fewer than 1";
  return risk >= 0.995 ? "more than 99" : `about ${Math.round(100 * risk)}`;
}

function iconArray(card, rows, sentence) {
  const styles = rows.flatMap((row, place) => Array(Math.round(100 * row.risk)).fill(colour(place)));
  const people = Array.from({ length: 100 }, (_, place) => svg("path", {
    class: `person ${styles[place] ?? "rest"}`,
    d: `M${6 + 11.5 * (place % 20)} ${1 + 15 * Math.floor(place / 20)}${PERSON}`,
  }));
  const entries = rows.map((row, place) => [colour(place), capital(eventLabel(card, row.event))]);
  return el("figure", {},
    svg("svg", { class: "icons", viewBox: "0 0 231 76", role: "img", "aria-label": sentence }, people),
    legend([...entries, ["rest", rows.length > 1 ? "None of these" : "The others"]]));
}

function sentenceFor(card, { time, horizon }, risk) {
  const event = eventLabel(card), state = card.terminal ? "alive" : `alive and free of ${event}`;
  const who = time.days ? ` who are ${state} at ${time.words}` : "";
  const by = card.timed ? ` within ${time.days ? "the next " : ""}${horizon.words}` : "";
  return `${capital(event)}${by} is expected in ${ofHundred(risk)} of 100 patients like this${who}.`;
}

function riskTable(card, rows) {
  const cell = (event, horizon) => {
    const row = rows.find((own) => own.event === event.name && own.horizon === horizon.text);
    return el("span", { "data-event": event.name, "data-horizon": horizon.text },
      el("b", {}, percent(row.risk)), interval(row) && el("span", { class: "limits" }, ` (${interval(row)})`));
  };
  return table(
    ["Risk (95% interval)", ...card.horizons.map(({ words }) => `Within ${words}`)],
    card.events.map((event) => [capital(event.label), ...card.horizons.map((own) => cell(event, own))]));
}

// What was entered but plays no part must never pass for having been counted.
function unused(card, { reading, time }, when) {
  const later = reading.after(time).sort((one, other) => one.days - other.days);
  if (!later.length) return null;
  const named = later.slice(0, MOST_NAMED).map(({ label }) => label).join("; ");
  const more = later.length > MOST_NAMED ? `; and ${later.length - MOST_NAMED} more` : "";
  const stop = later.map(when.reaching).findLast(Boolean);
  const beyond = !when.reaching(later.at(-1)) &&
    ` This model cannot predict from later than ${fromWhen(card, card.landmarks.at(-1))}.`;
  return el("div", { class: "cautions", id: "unused" },
    `Not counted, because the prediction is from ${fromWhen(card, time)}: ${named}${more}.`, beyond, " ",
    stop && button(`Predict from ${stop.words}`, () => when.moveTo(stop), { class: "screen" }));
}

export const alreadyHad = (card, { reading, time }) => reading.hasHad(card.event, time);

// Panels that derive from the risk are hidden where there is none. The first panel sets `isWithheld`.
export const hasNoRisk = (card, query) => alreadyHad(card, query) || Boolean(query.isWithheld);

export const risksPanel = (card, when) => ({
  name: "answer",
  async draw(query, ask, said) {
    if (alreadyHad(card, query)) {
      return [unused(card, query, when), el("h2", {}, `This patient has had ${eventLabel(card)}`),
        el("p", {}, "Its risk no longer applies, and is not shown.")];
    }
    const rows = await ask("predict", query.reading.body(query.time));
    const now = rows.filter((row) => row.horizon === query.horizon.text);
    const main = now.find((row) => row.event === card.event);
    const sentence = main.risk != null && sentenceFor(card, query, main.risk);
    const notes = notesOf(rows);
    for (const note of notes) said.add(note);
    if (rows.every((row) => row.risk == null)) {
      query.isWithheld = true;
      return [unused(card, query, when), el("h2", {}, "No prediction for this patient"), cautions(notes.map((note) => worded(note, rows)))];
    }
    const nameOf = (row) => `${eventLabel(card, row.event)} within ${card.horizons.find(({ text }) => text === row.horizon).words}`;
    return [
      unused(card, query, when),
      el("h2", {}, riskTitle(card, query)),
      el("div", { class: "headline" },
        el("div", {},
          el("p", { id: "risk" }, percent(main.risk)),
          el("p", { id: "interval" }, interval(main) ? `95% interval ${interval(main)}` : sentence && "This model gives no interval."),
          el("p", { id: "sentence" }, sentence)),
        sentence && iconArray(card, [main, ...now.filter((row) => row !== main)], sentence)),
      cautions(notes.map((note) => worded(note, rows, nameOf))),
      rows.length > 1 && riskTable(card, rows),
      interval(main) && quiet("An interval shows the uncertainty in the fitted model. It does not cover a different hospital or era."),
    ];
  },
});

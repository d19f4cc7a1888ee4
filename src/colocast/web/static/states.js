// The chance of cure, and of being in each state over time.

import { asPercent, legend, ticks, timeChart } from "./chart.js";
import { cautions, el, quiet, table } from "./dom.js";
import { capital, fromWhen, interval, notesOf, percent, spaced, worded } from "./format.js";

const STEPS = 16;
const STYLES = ["c5", "c4", "c1", "c3", "c2", "c0"];

// The table's other quantities are states, which sum to one.
const isState = (name) => !["cured", "overall_survival"].includes(name);

// Only the patient's own history gives a chance an upper limit of 0.
const isRuledOut = ({ estimate, upper }) => estimate === 0 && upper === 0;
const chanceOf = (row) => (isRuledOut(row) ? "ruled out" : percent(row.estimate));
const limitsOf = (row) => (isRuledOut(row) ? "" : interval(row));

const nameOf = ({ quantity }) => (quantity === "cured" ? "the chance of cure" : spaced(quantity).toLowerCase());

export const statesPanel = (card) => ({
  name: "states",
  title: "Cure, and what may follow",
  async draw({ reading, time, horizon, isWithheld }, ask, said) {
    if (isWithheld) return null;
    const steps = Array.from({ length: STEPS }, (_, step) => Math.floor((horizon.days * step) / STEPS));
    const days = new Map([...steps.map((day) => [`${day || 1}d`, day || 1]), [horizon.text, horizon.days]]);
    const all = await ask("states", reading.body(time, { horizon: [...days.keys()] }));
    const rows = all.filter(({ quantity }) => !quantity.startsWith("hazard_"));
    const last = rows.filter((row) => row.horizon === horizon.text);
    const cured = last.find(({ quantity }) => quantity === "cured");
    const states = last.map(({ quantity }) => quantity).filter(isState);
    const chart = timeChart({
      title: "The chance of being in each state",
      timeZero: card.time_zero,
      span: [time.days, time.days + horizon.days],
      marks: ticks(0, 1),
      format: asPercent,
    });
    let below = [...days.values()].map((day) => [time.days + day, 0]);
    states.forEach((name, place) => {
      const own = rows.filter(({ quantity }) => quantity === name);
      const above = below.map(([at, chance], step) => [at, chance + own[step].estimate]);
      chart.area(below, above, `area ${STYLES[place % STYLES.length]}`);
      below = above;
    });
    const complete = rows.every(({ quantity, estimate }) => !isState(quantity) || estimate != null);
    return [
      cured && el("p", {}, `Chance of being cured, as known at ${fromWhen(card, time)}: `,
        el("strong", { id: "cured" }, chanceOf(cured)), limitsOf(cured) && ` (95% interval ${limitsOf(cured)})`),
      cautions(notesOf(last).filter((note) => !said.has(note)).map((note) => worded(note, last, nameOf))),
      el("div", { class: "multiples" },
        complete && el("figure", {}, chart.element,
          legend(states.map((name, place) => [STYLES[place % STYLES.length], spaced(name)]))),
        table([`${capital(horizon.words)} later`, "Chance", "95% interval"],
          last.filter((row) => row !== cured).map((row) => [spaced(row.quantity), chanceOf(row), limitsOf(row)]))),
      quiet("Cure is inferred by the model, and cannot be observed in any one patient."),
    ];
  },
});

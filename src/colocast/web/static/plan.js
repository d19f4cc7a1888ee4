// The follow-up planner: this patient's schedule beside the usual one.

import { legend, timeChart } from "./chart.js";
import { cautions, el, labelled, quiet, select, table, textBox } from "./dom.js";
import { flag, readNumber } from "./fields.js";
import { capital, eventLabel, months, notesOf, percent } from "./format.js";
import { hasNoRisk } from "./risks.js";

const SCHEDULES = [["planned", "Planned", "c0", 2], ["usual", "Usual", "ink", 1]];

export function planPanel(card, changed) {
  const goal = select([
    ["usual", "As many visits as usual"],
    ["visits", "This many visits"],
    ["max_risk", "Risk between visits under (%)"],
  ], { id: "goal", oninput() { amount.value = ""; } });
  const amount = textBox({ id: "amount", inputmode: "decimal", "aria-label": "The number of visits, or the percentage", hidden: true });

  function request() {
    amount.hidden = goal.value === "usual";
    if (amount.hidden) return {};
    const { value } = flag(amount, readNumber(amount));
    if (goal.value === "visits") return Number.isInteger(value) && value >= 1 && value <= 100 && { visits: value };
    return value > 0 && value < 100 && { max_risk: value / 100 };
  }

  return {
    name: "plan",
    title: "Follow-up plan",
    controls: el("div", { class: "controls screen", oninput() { request(); changed(); } }, labelled("Plan for", goal), amount),
    async draw(query, ask, said) {
      if (hasNoRisk(card, query)) return null;
      const wanted = request();
      if (!wanted) return quiet(goal.value === "visits" ? "Enter a whole number of visits." : "Enter a percentage between 0 and 100.");
      const rows = await ask("plan", query.reading.body(query.time, wanted));
      const schedules = SCHEDULES.map(([name]) => rows.filter(({ schedule }) => schedule === name));
      const chart = timeChart({
        title: "The planned and the usual visits",
        timeZero: card.time_zero,
        span: [query.time.days, Math.max(...rows.map(({ days }) => days))],
        marks: [0.4, 2.3],
        format: () => "",
        height: 96,
      });
      SCHEDULES.forEach(([, , style, height], place) => {
        chart.line([[query.time.days, height], [schedules[place].at(-1).days, height]], `${style} thin`);
        for (const { days } of schedules[place]) chart.dot(days, height, style);
      });
      const delay = ([{ expected_delay_days: days }]) => (days == null ? "not known" : `${Math.round(days)} days`);
      const notes = notesOf(rows).filter((note) => !said.has(note)).map((note) => `${capital(note)}.`);
      const exceeded = schedules[0].some((row) => row.risk_since_last_visit > wanted.max_risk);
      return [
        exceeded && cautions(["This plan does not keep the risk between visits under your limit."]),
        el("div", { class: "multiples" },
          el("figure", {}, chart.element, legend(SCHEDULES.map(([, label, style]) => [style, label]))),
          table(["", ...SCHEDULES.map(([, label]) => label)], [
            ["Visits", ...schedules.map((own) => String(own.length))],
            [`Expected delay in finding ${eventLabel(card)}`, ...schedules.map(delay)],
            ["Highest risk between visits", ...schedules.map((own) => percent(Math.max(...own.map((row) => row.risk_since_last_visit))))],
          ])),
        el("p", { id: "planned" }, `Planned visits, in months since ${card.time_zero}: ${schedules[0].map(({ days }) => months(days)).join(", ")}.`),
        quiet("Usual is every 3 months for 2 years, then every 6 months to year 5, with a last visit where the plan ends. ", notes.join(" ")),
      ];
    },
  };
}

// The patient's form, built from the model's card. Nothing has a default: a blank is not "unknown".

import { cautions, el, fileBox, labelled, quiet, show } from "./dom.js";
import { categoryField, numberField, timeField } from "./fields.js";
import { count } from "./format.js";
import { historyField } from "./history.js";
import { Reading } from "./reading.js";
import { visitTable } from "./visits.js";

function buildFields(card) {
  const fields = [], since = `time since ${card.time_zero}`;
  const add = (column, field, isTime) => fields.push({ column, field, isTime });
  for (const spec of card.predictors) {
    if (spec.is_time) add(spec.name, timeField(`${spec.label}: ${since}`, "Empty if it has not happened."), true);
    else add(spec.name, spec.levels.length ? categoryField(spec) : numberField(spec), false);
    if (spec.known_from && !fields.some(({ column }) => column === spec.known_from)) {
      const labels = card.predictors.filter((own) => own.known_from === spec.known_from).map((own) => own.label);
      add(spec.known_from, timeField(`${labels.join(", ")}: ${since}`, "When it became known. Empty if not yet."), true);
    }
  }
  return fields;
}

export function patientForm(card, api, changed) {
  const fields = buildFields(card);
  const history = new Map(card.history.map((spec) => [spec.name, historyField(card, spec)]));
  const visits = card.markers && visitTable(card, edited);
  const fixed = Object.entries(card.fixed);
  const confirmed = el("input", { type: "checkbox", id: "confirmed" });
  let uploads = 0, uploadFault = "", vouchedFor = [], extractionNote = "";

  function edited(event) {
    // A file vouches only for the values that it brought.
    if (vouchedFor.includes(event?.target.dataset.name)) {
      confirmed.checked = false;
      vouchedFor = [];
    }
    uploadFault = "";
    changed();
  }

  function uploader(label, route, part, fill) {
    const outcome = el("div", { role: "status" });
    const box = fileBox({ "data-upload": part, async onchange() {
      if (!box.files.length) return;
      uploads += 1;
      box.disabled = true;
      show(outcome);
      changed();
      try {
        const answer = await (await api.upload(route, { [part]: box.files[0] })).json();
        show(outcome, quiet(fill(answer)), cautions(answer.warnings));
      } catch (error) {
        uploadFault = error.message;
      }
      uploads -= 1;
      box.disabled = false;
      box.value = "";
      changed();
    } });
    return labelled(label, box, outcome);
  }

  function fillRow({ values, times, history: events, vouched_for, extraction_note }) {
    // A scan's warnings stay until another file replaces all of its features.
    if (vouched_for.length || extraction_note) extractionNote = extraction_note;
    const given = new Map(Object.entries({ ...values, ...times }));
    for (const { column, field } of fields) if (given.has(column)) field.set(given.get(column));
    for (const [name, event] of Object.entries(events)) history.get(name)?.set(event);
    if (vouched_for.length) {
      vouchedFor = vouched_for;
      confirmed.checked = true;
    }
    const left = fields.filter(({ column }) => !given.has(column)).map(({ field }) => field.label);
    // These may still be the previous patient's.
    for (const [name, field] of history) if (!Object.hasOwn(events, name)) left.push(field.label);
    if (read().visits.length) left.push("the visits");
    const done = `Read ${count(given.size, "value")} from the file.`;
    return left.length ? `${done} Not in it, and left as they were: ${left.join(", ")}.` : done;
  }

  function fillVisits({ rows }) {
    visits.set(rows);
    return `Read ${count(rows.length, "visit")} from the file.`;
  }

  const element = el("form", { autocomplete: "off", oninput: edited, onsubmit: (event) => event.preventDefault() },
    fields.length > 0 && el("fieldset", {}, el("legend", {}, "The patient"),
      fields.map(({ field }) => field.element),
      [...history.values()].map((field) => field.element),
      fixed.length > 0 && el("div", { class: "field" },
        el("label", { class: "tick" }, confirmed, "The features were made with these settings"),
        fixed.map(([column, value]) => el("p", { class: "hint" }, `${column}: ${value}`))),
      uploader("Or upload one row (CSV)", "read-row", "patient", fillRow)),
    visits && el("fieldset", {}, el("legend", {}, "Visits"), visits.element,
      uploader("Or upload the visits (CSV)", "read-visits", "visits", fillVisits)));

  function read() {
    const reading = new Reading();
    for (const { column, field, isTime } of fields) {
      const answer = field.read();
      if (reading.check(field.label, answer, !isTime)) reading.lines.push([field.label, answer.words]);
      reading.put(column, answer.value ?? null);
      if (answer.days !== undefined) reading.dated.push({ label: `${field.label} (${answer.words})`, ...answer });
    }
    for (const field of history.values()) field.readInto(reading);
    visits?.readInto(reading);
    if (extractionNote) reading.put("note", extractionNote);
    if (confirmed.checked) for (const [column, value] of fixed) reading.put(column, value);
    else if (fixed.length) reading.missing.push("confirmation of the features' settings");
    if (uploadFault) reading.faults.push(uploadFault);
    if (uploads) reading.missing = ["the file, which is being read"];
    return reading;
  }

  return { element, read };
}

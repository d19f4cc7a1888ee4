"""The verdict, which comes first."""

from collections.abc import Iterator

from colocast.data.questions import Question
from colocast.report.cautions import write_cautions
from colocast.report.contents import Contents, asked, where
from colocast.report.document import Block, Bullets, Heading, Paragraph, TextTable
from colocast.report.findings import judge_ipa
from colocast.report.formats import points, sentence_case, with_interval
from colocast.report.suppression import format_count
from colocast.report.tables import MOST_LANDMARKS
from colocast.report.terms import VALIDATIONS
from colocast.report.verdict import write_verdict


def subtitle(contents: Contents) -> str:
    description, event = contents.description, contents.task.event
    patients, events = (
        description.sizes[contents.sample],
        description.events[contents.sample][event],
    )
    size = f"{patients:,} patients" + " for development" * (len(description.sizes) > 1)
    names = {
        "external": "external validation",
        "cross_validation": f"{contents.folds}-fold cross-validation",
    }
    checks = [
        names.get(kind, VALIDATIONS[kind].title.lower())
        for kind in contents.validations
        if kind != "apparent"
    ]
    return (
        f"{size} · {format_count(events)} with {contents.causes[event]} · "
        f"{', '.join(checks) or 'not validated'}"
    )


def write(contents: Contents) -> Iterator[Block]:
    verdict = write_verdict(contents)
    yield from map(Paragraph, verdict.answer)
    yield _table(contents, verdict.model)
    terms = (
        "A landmark is the time at which a prediction is made, for a patient who has had no event "
        "so far. The horizon is how far ahead it looks. "
    )
    yield Paragraph(
        f"{terms * contents.task.timed}Brackets hold 95% confidence intervals.", tone="quiet"
    )
    if cautions := write_cautions(contents, verdict.model):
        yield Heading("What to distrust")
        yield Bullets(cautions)


def _table(contents: Contents, model: str) -> TextTable:
    task, validation = contents.task, contents.validation
    scored = contents.featured_questions(1, validation)
    horizon = scored[0].horizon if scored else task.window
    # The observed risk is that of the patients behind the scores beside it.
    observed = contents.rows("observed_risks", sample=VALIDATIONS[validation].sample)
    rows = []
    for landmark in contents.featured_landmarks(MOST_LANDMARKS):
        question = Question(task.event, landmark, horizon)
        seen = next(iter(where(observed, **asked(question)).to_dict("records")), {"patients": 0})
        auc, ipa = (contents.score(model, question, metric) for metric in ("auc", "ipa"))
        cells = [
            format_count(seen["patients"]),
            with_interval(seen, points, "risk"),
            with_interval(auc),
            "not validated"
            if validation == "apparent"
            else judge_ipa(ipa.get("lower"), ipa.get("upper"), contents.risk),
        ]
        rows.append([contents.when(landmark)] * task.timed + cells)
    header = ["Prediction made", "Event-free patients"] if task.timed else ["Patients"]
    caption = (
        f"{sentence_case(contents.outcome_words(horizon))}: the {contents.model_name(model)}, "
        f"{VALIDATIONS[validation].phrase}"
    )
    header += [f"Observed {contents.risk}, %", "AUC", "Verdict"]
    # Unnumbered, so that the table of patients is Table 1, as journals expect.
    return TextTable(caption, header, rows, numbered=False)

"""The report's sections. Each is a function that yields blocks from a study's `Contents`."""

from collections.abc import Callable, Iterable

from colocast.report.contents import Contents
from colocast.report.document import Block, Document
from colocast.report.sections import (
    answer,
    calibration,
    checklist,
    cohort,
    cure,
    decisions,
    effects,
    explanations,
    incidence,
    markers,
    methods,
    performance,
    rivals,
    robustness,
    small_trees,
    trends,
    updating,
)


def write_document(contents: Contents) -> Document:
    sections: list[tuple[str, str, Callable[[Contents], Iterable[Block]]]] = [
        ("answer", "The answer", answer.write),
        ("cohort", "Cohort", cohort.write),
        ("incidence", "Incidence", incidence.write),
        ("trends", "Trends", trends.write),
        ("performance", performance.title(contents), performance.write),
        ("rivals", "Apparent and honest figures", rivals.write),
        ("calibration", "Calibration", calibration.write),
        ("updating", updating.title(contents), updating.write),
        ("decisions", "Use in decisions", decisions.write),
        ("robustness", "Further checks", robustness.write),
        ("markers", "Repeated markers", markers.write),
        ("cure", "Cure", cure.write),
        ("small_trees", "Screening and trees", small_trees.write),
        ("effects", effects.title(contents), effects.write),
        ("explanations", f"What drives the {contents.risk}", explanations.write),
        ("methods", "Methods", methods.write),
    ]
    document = Document(contents.title, answer.subtitle(contents), contents.simulated)
    for key, title, write in sections:
        document.add(key, title, write(contents))
    # Last, because it points to the numbers that the other sections were given.
    document.add("checklist", "Reporting checklist", checklist.write(document))
    return document

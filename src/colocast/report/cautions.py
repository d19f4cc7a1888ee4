"""What a reader should distrust."""

from collections.abc import Iterator
from statistics import NormalDist

import pandas as pd

from colocast.analysis.reliability import FindingCode, get_finding, list_sparse_causes
from colocast.numerics.privacy import MIN_GROUP_SIZE
from colocast.numerics.steps import Z_95
from colocast.report.contents import Contents, where
from colocast.report.findings import FINDING_TEXTS, describe_targets
from colocast.report.formats import fixed, sentence_case
from colocast.report.restrictions import describe_restrictions, describe_withheld_scores
from colocast.report.terms import VALIDATIONS


def write_cautions(contents: Contents, chosen: str) -> list[str]:
    """The chosen model's faults one by one, then each other model's together, then the study's."""
    subject, cautions = f"The {contents.model_name(chosen)}", []
    for validation in contents.validations:
        found = _findings(contents, chosen, validation)
        if validation == contents.validation:
            cautions += [f"{subject} {finding}." for finding in found.values()]
            continue
        grave = [text for code, text in found.items() if code != "no_clear_gain"]
        if grave and validation != "apparent":
            phrase = sentence_case(VALIDATIONS[validation].phrase)
            cautions.append(f"{phrase}, the {contents.model_name(chosen)} {'; it '.join(grave)}.")
    for name in contents.models:
        if name != chosen and (found := _findings(contents, name, contents.validation)):
            cautions.append(f"The {contents.model_name(name)} {'; it '.join(found.values())}.")
    cautions += [*_unchecked(contents), *_too_few_events(contents), *run_warnings(contents)]
    return [*cautions, *_reach(contents)]


def run_warnings(contents: Contents) -> Iterator[str]:
    """Faults of the data, the fits and the validation, which are also printed after a run."""
    yield from contents.notices
    yield from describe_withheld_scores(contents.scores)
    for name, model in contents.models.items():
        subject = f"The {contents.model_name(name)}"
        yield from (f"{subject} {caution}" for caution in model.summary.cautions)
        yield from _describe_sparse_causes(contents, name)
        for tip in model.summary.tables.get("advice", []):
            yield f"For the {contents.model_name(name)}, {tip['advice']}"
        for row in contents.rows("refits", model=name).to_dict("records"):
            kind = "bootstrap" if row["validation"] == "bootstrap" else "leave-one-centre-out"
            if row["failed"]:
                yield (
                    f"{subject} failed in {row['failed']:,} of {row['refits']:,} {kind} refits. "
                    f"{row['reasons']}"
                )
        if (auc := find_shuffled_skill(contents, name)) is not None:
            yield (
                f"{subject} still showed skill (AUC {fixed(auc)}) when each patient was given "
                "another’s predictors. That points to a leak: trust none of its scores until it "
                "is explained."
            )


def _findings(contents: Contents, model: str, validation: str) -> dict[FindingCode, str]:
    rows = contents.rows("performance", model=model, validation=validation)
    codes = pd.Series(
        map(get_finding, rows["metric"], rows["lower"], rows["upper"], strict=True),
        rows.index,
        dtype=object,
    )
    return {
        code: text.format(risk=contents.risk) + _describe_rows(rows[codes == code], contents)
        for code, text in FINDING_TEXTS.items()
        if (codes == code).any()
    }


def _describe_sparse_causes(contents: Contents, name: str) -> Iterator[str]:
    model, event_counts = contents.models[name], contents.informative_events
    for cause in (
        () if model.is_prefitted else list_sparse_causes(event_counts, model.summary.parameters)
    ):
        event_count = event_counts[cause]
        size = str(event_count) if event_count >= MIN_GROUP_SIZE else f"fewer than {MIN_GROUP_SIZE}"
        group = (
            f"events of {contents.cause_words(cause)}"
            if contents.task.timed
            else "patients with the rarer outcome"
        )
        yield (
            f"The {contents.model_name(name)} rests on {size} {group}. That is too few, so its "
            f"{contents.risk}s{' of that event' * contents.task.timed} are unreliable."
        )


def find_shuffled_skill(contents: Contents, model: str) -> float | None:
    """The clearest AUC above chance, if it survives Bonferroni's allowance for trying many."""
    rows = contents.rows("shuffled_control", model=model, metric="auc").dropna(subset="estimate")
    if rows.empty:
        return None
    margin = (rows["estimate"] - rows["lower"]) * NormalDist().inv_cdf(1 - 0.025 / len(rows)) / Z_95
    skilled = rows[rows["estimate"] - margin > 0.5]
    return float(skilled["estimate"].max()) if len(skilled) else None


def _unchecked(contents: Contents) -> Iterator[str]:
    yield from describe_restrictions(contents.scores)
    briers, phrase = where(contents.scores, metric="brier"), VALIDATIONS[contents.validation].phrase
    # A failed validation has its own warning, with its cause.
    failed = [
        name for name in contents.models if contents.validation in contents.get_failed_stages(name)
    ]
    briers = briers[~briers["model"].isin(failed)]
    if len(unscored := briers[briers["estimate"].isna()]):
        yield (
            f"{contents.risk.capitalize()}s of {contents.causes[contents.task.event]} are unchecked"
            f"{_describe_rows(unscored, contents)}"
            f"{f', {phrase}' * (len(contents.validations) > 2)}: there were too few "
            f"events{', or too few patients followed that long' * contents.task.timed}."
        )
    for validation in contents.validations:
        if validation not in (contents.validation, "apparent") and not contents.is_scored(
            validation
        ):
            yield f"Nothing could be scored {VALIDATIONS[validation].phrase}."
    for name in contents.models:
        if name not in set(contents.scores["model"]):
            yield f"The {contents.model_name(name)} was not validated, and so is not compared."


def _too_few_events(contents: Contents) -> Iterator[str]:
    for row in contents.rows("sample_size").to_dict("records"):
        if row["patients"] < row["patients_needed"]:
            yield (
                f"The {contents.model_name(row['model'])} had too few events for its "
                f"{row['parameters']:,} parameters: {row['events']:,} in {row['patients']:,} "
                f"patients, where Riley’s criteria ask for {row['events_needed']:,.0f} in "
                f"{row['patients_needed']:,.0f}. It may be overfitted."
            )


def _reach(contents: Contents) -> Iterator[str]:
    """How far from home the models were tested."""
    if contents.seed is None:
        if contents.validation != "apparent":
            yield "This test is fair only if these patients played no part in making the model."
    elif contents.is_scored("external"):
        return
    elif contents.is_scored("leave_centre_out"):
        yield (
            "The models were tested on centres left out of the fit, but all of those belong to "
            "one data set. A test on independent data should come before they guide care."
        )
    else:
        source = "scores" if "external" in contents.validations else "patients"
        yield (
            f"All {source} come from one data set. The models should be tested at another hospital "
            "before they guide care."
        )


def _describe_rows(rows: pd.DataFrame, contents: Contents) -> str:
    return describe_targets(zip(rows["landmark"], rows["horizon"], strict=True), contents.task)

"""The methods, written from what was run."""

import platform
from collections.abc import Iterator
from importlib.metadata import version

from colocast.data.incomplete_follow_up import SURPLUS_EVENT_PREFIX
from colocast.data.marker_schema import Marker
from colocast.report.contents import Contents
from colocast.report.document import Block, Details, Paragraph, TextTable
from colocast.report.formats import join, sentence_case
from colocast.report.history import at_risk_words, history_sentence
from colocast.report.sections import equation
from colocast.version import __version__

_LIBRARIES = ("numpy", "scipy", "pandas", "numba", "scikit-learn", "matplotlib")
_BOOTSTRAP_ESTIMATORS = {
    False: "the mean optimism was taken from the apparent scores and their limits",
    True: "each refit was scored on the patients outside its resample (the out-of-bag estimate)",
}


def write(contents: Contents) -> Iterator[Block]:
    yield Paragraph(" ".join(_outcome(contents)))
    for name, model in contents.models.items():
        yield Paragraph(model.summary.method, lead=f"{model.title} “{name}”.")
    if contents.failures:
        yield Paragraph(
            " ".join(failure.message for failure in contents.failures), lead="Failures."
        )
    for name, model in contents.updating.models.items() if contents.updating else ():
        yield Paragraph(model.summary.method, lead=f"Updated model “{name}”.")
    yield Paragraph(" ".join(_validation(contents)), lead="Validation.")
    yield Paragraph(" ".join(_measures(contents)), lead="Measures.")
    for name in contents.models:
        blocks = list(equation.write(contents, name))
        yield Details(f"The equation of the {contents.model_name(name)}", blocks)
    rows = [["colocast", __version__], ["Python", platform.python_version()]]
    rows += [[library, version(library)] for library in _LIBRARIES]
    seed = "" if contents.seed is None else f", seed {contents.seed}"
    rows += [["Seed", str(contents.seed)]] * bool(seed)
    rows += [[f"SHA-256 of {name}", value] for name, value in contents.checksums.items() if value]
    table = TextTable("Software and inputs", ["Item", "Value"], rows, labels=2, name="provenance")
    yield Details("Versions and checksums", [table])
    yield Paragraph(
        f"colocast {__version__}{seed}. Every result is in the CSV files of the tables folder. "
        "This is a research tool, not a medical device.",
        tone="quiet",
    )


def _outcome(contents: Contents) -> Iterator[str]:
    task, (event, *competing) = contents.task, contents.causes.values()
    if task.timed:
        yield (
            f"At {'each' if task.landmarks[1:] else 'the'} landmark "
            f"({', '.join(map(str, task.landmarks))} after {contents.time_zero}), the patients who "
            f"were {at_risk_words(contents)} were followed for up to {task.window.words}. The risk "
            f"of {event} was predicted within {join(horizon.words for horizon in task.horizons)}."
        )
        if sentence := history_sentence(contents):
            yield sentence
    else:
        yield f"The outcome was {contents.outcome_words(task.window)}, taken as yes or no."
        reasons = (step.reason for steps in contents.flows.values() for step in steps)
        if any(reason.startswith(SURPLUS_EVENT_PREFIX) for reason in reasons):
            yield (
                "Patients who were censored earlier were excluded. So that this does not inflate "
                "the risk, a patient with an event at time t was retained with probability "
                "G(end of the period) / G(t), by systematic sampling, where G is the Kaplan-Meier "
                "estimate of the probability of remaining uncensored."
            )
    if competing:
        yield f"{sentence_case(join(competing))} competed with {event}."
    if len(names := contents.rows("cohort")["predictor"].unique()):
        yield f"The inputs were: {'; '.join(map(contents.predictor_label, names))}."
    for settings in sorted({contents.schema.column(name).extraction or "" for name in names}):
        if settings:
            yield f"Radiomic features were extracted with these settings: {settings}."
    if markers := contents.schema.markers:
        each = (contents.predictor_label(n) + _treatment(own) for n, own in markers.columns.items())
        yield f"Measured repeatedly: {'; '.join(each)}. Values at the same time were averaged."
        if window := markers.preoperative_window:
            yield f"Those from over {window.words} before {contents.time_zero} were not used."
    if any(contents.rows(table)["missing"].any() for table in ("cohort", "cohorts")):
        yield (
            "Missing predictors were imputed by chained predictive mean matching, without "
            "the outcomes."
        )


def _treatment(marker: Marker) -> str:
    steps = [] if marker.floor is None else [f"raised to at least {marker.floor:g}"]
    steps += [f"capped at {marker.highest:g}"] * (marker.cap is not None)
    steps += ["taken as its natural logarithm"] * marker.log
    return f", {join(steps)}" if steps else ""


def _validation(contents: Contents) -> Iterator[str]:
    plan, sizes = contents.plan, contents.description.sizes
    if contents.seed is None:
        scored = f"{contents.risk}s were scored on {sizes[contents.sample]:,} patients"
        yield (
            f"The {scored}, before any update."
            if contents.updating
            else f"Nothing was fitted or updated: the {scored}."
        )
        if contents.validation == "apparent":
            yield "They include the model’s training patients, so the scores are apparent."
        return
    if contents.validations == ["apparent"]:
        yield "None was run: the models were scored on the patients that they were fitted to."
    if contents.folds:
        how = f" by {contents.predictor_label(plan.fold_column)}" if plan.fold_column else ""
        yield (
            f"Patients were divided among {contents.folds} folds{how}"
            f"{f', {plan.repeats} times over' * (plan.repeats > 1)}, and every step of the "
            f"modelling was repeated without each fold. Measures of ranking, such as AUC, compare "
            f"patients within a fold only, and the average {contents.risk} behind the gain comes "
            f"from the training folds.{' Curves use the first repeat.' * (plan.repeats > 1)}"
        )
    resampled = contents.rows("refits", validation="bootstrap")["model"]
    for is_out_of_bag, estimator in _BOOTSTRAP_ESTIMATORS.items():
        if names := [
            name for name in resampled if contents.models[name].memorises == is_out_of_bag
        ]:
            yield (
                f"For {join(f'the {contents.model_name(name)}' for name in names)}, every step was "
                f"repeated in {plan.bootstrap:,} bootstrap resamples of patients, and {estimator}."
            )
    if plan.holdout:
        yield (
            f"The {sizes['holdout']:,} patients with {plan.holdout.describe(contents.schema)} were "
            "kept out of every fit, and scored with the final models."
        )
    if "external" in sizes:
        yield (
            f"The final models were applied, unchanged, to {sizes['external']:,} external patients."
        )
    if plan.centre:
        yield (
            f"Each of {contents.rows('centres')['centre'].nunique()} centres "
            f"({contents.predictor_label(plan.centre)}) was left out in turn, and their "
            "scores were "
            "pooled by random effects (restricted maximum likelihood, with Hartung-Knapp limits)."
        )
    if plan.shuffled_control:
        yield "As a control, cross-validation was repeated with predictors shuffled among patients."


def _measures(contents: Contents) -> Iterator[str]:
    if contents.task.timed:
        by = [contents.predictor_label(name) for name in contents.plan.censoring_by]
        within = f" estimated within each group of {join(by)}" if by else ""
        yield (
            "Each landmark was scored on its own, with inverse-probability-of-censoring "
            f"weights{within}. Censoring was tested against each predictor. Where it depended on "
            "one, the weights and observed risks were estimated within strata from a tree on the "
            "censoring hazard, and strata with under a 10% probability of remaining uncensored "
            "were excluded."
        )
    yield (
        "Confidence intervals of scores come from influence functions, and treat the "
        "predictions as fixed."
    )
    if set(contents.validations) - {"cross_validation", "apparent"}:
        yield (
            f"Outside cross-validation, the average {contents.risk} behind the gain is that of the "
            "scored patients."
        )
    if len(contents.rows("calibration")):
        yield (
            "Calibration intercept and slope are on the log-odds scale, and the smooth curve is a "
            "restricted cubic spline where the events allow one. Net benefit was computed over a "
            "range of thresholds; shares at a cut-off have Wilson’s limits."
        )
    if len(contents.rows("comparisons")):
        yield (
            "Models were compared in pairs on the same patients, and ranked by their gain"
            f"{', averaged over landmarks and horizons, weighted by events' * contents.task.timed}."
        )
    if len(variables := contents.rows("subgroups")["variable"].unique()):
        yield f"Subgroups were formed by: {'; '.join(map(contents.predictor_label, variables))}."
    yield "No p value or interval in the tables is adjusted for multiple comparisons."

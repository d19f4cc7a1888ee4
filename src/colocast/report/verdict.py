"""The answer in plain words: which model to use, and how good it is."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from colocast.data.durations import Duration
from colocast.data.questions import Question
from colocast.report.contents import Contents, where
from colocast.report.formats import fixed, join, points, sentence_case
from colocast.report.history import at_risk_words, history_sentence
from colocast.report.ratios import ratio_rows
from colocast.report.restrictions import describe_restrictions
from colocast.report.terms import SAMPLES, VALIDATIONS
from colocast.validation.plan import updated_name

# Mean gains closer than this are called a draw.
_DRAW = 0.01
_MOST_NAMED = 4


@dataclass(frozen=True)
class Verdict:
    """`choice` is the part of `answer` that says which model to use.

    `recommended` is `model` followed by those that would serve about as well. It is empty if no
    model can be recommended.
    """

    model: str
    choice: str
    answer: list[str]
    recommended: tuple[str, ...] = ()


def write_verdict(contents: Contents) -> Verdict:
    gains = _mean_gains(contents, contents.validation)
    candidates = [name for name in contents.models if contents.is_recommendable(name)]
    scores = contents.scores[contents.scores["model"].isin(candidates)]
    best, rest = next(iter([*scores["model"], *candidates, *contents.models])), []
    recommended: tuple[str, ...] = ()
    if gains:
        best = max(gains, key=gains.__getitem__)
        recommended = _list_recommended(contents, gains, best)
        choice = " ".join(_choice(contents, gains, best, recommended))
        rest = [*_how_good(contents, best), *_elsewhere(contents, best)]
        first_landmark = contents.task.landmarks[0].text
        rest += describe_restrictions(where(contents.scores, model=best, landmark=first_landmark))
        rest += _clearest_predictors(contents)
    elif not candidates:
        choice = "Every model failed at some stage, so none can be recommended."
    elif scores.query("metric == 'ipa'")["estimate"].isna().all():
        choice = (
            "There are too few events, or too little follow-up, to tell how well any model "
            "predicts. Do not use these models for patients."
        )
    elif contents.seed is None:
        choice = (
            "This cohort has patients on whom the model was fitted or updated, so its scores are "
            "apparent. They are too optimistic, and do not show how well it predicts new patients."
        )
    else:
        choice = (
            "Cross-validation was switched off, so the models were scored on the patients they "
            "were fitted to. Such scores are too optimistic, and "
            " cannot say which model to use."
        )
    failed = dict.fromkeys(failure.model for failure in contents.failures)
    if candidates and (
        excluded := [name for name in failed if not contents.is_recommendable(name)]
    ):
        names = join(f"“{name}”" for name in excluded)
        choice += f" {names} failed, and {'were' if excluded[1:] else 'was'} not considered."
    if contents.updating and updated_name(best) in contents.updating.models:
        rest.append(
            f"“{updated_name(best)}” is that model with its {contents.risk}s set again in the "
            f"{SAMPLES[contents.updating.sample]}. It suits patients like those, but has not been "
            "checked in any others."
        )
    return Verdict(best, choice, [*_observed(contents), choice, *rest], recommended)


def _mean_gains(contents: Contents, validation: str) -> dict[str, float]:
    """Each fairly scored model's IPA, averaged in proportion to events over shared questions."""
    scores = contents.rows("performance", validation=validation, metric="ipa")
    fair = [name for name in contents.models if contents.is_recommendable(name)]
    fair *= validation != "apparent"
    scores = scores[scores["model"].isin(fair)].dropna(subset="estimate")
    models_scored = scores.groupby(["landmark", "horizon"])["model"].transform("size")
    return {
        str(name): float(np.average(rows["estimate"], weights=rows["events"]))
        for name, rows in scores[models_scored == scores["model"].nunique()].groupby(
            "model", sort=False
        )
    }


def _observed(contents: Contents) -> Iterator[str]:
    task = contents.task
    rows = contents.rows("observed_risks", sample=contents.sample, horizon=task.window.text)
    rows = rows.dropna(subset="risk")
    risks = dict(zip(rows["landmark"], rows["risk"], strict=True))
    first, last = task.landmarks[0], contents.featured_landmarks(2)[-1]
    if first.text not in risks:
        return

    def share(landmark: Duration) -> str:
        risk = risks[landmark.text]
        return f"{1000 * risk:.0f} in 1,000" if risk < 0.05 else f"{100 * risk:.0f} in 100"

    cohort = (
        "this cohort" if len(contents.description.sizes) == 1 else f"the {SAMPLES[contents.sample]}"
    )
    if not task.timed:
        outcome = contents.outcome_words(task.window)
        yield f"In {cohort} the {contents.risk} of {outcome} was {share(first)}."
        return
    event, window = contents.causes[task.event], task.window.words
    if task.competing:
        event += f" before any {join(map(contents.schema.label, task.competing), 'or')}"
    start = f"of {contents.time_zero}"
    if first.days:
        start = f"for those {at_risk_words(contents)} after {first.words}"
    sentence = f"In {cohort} the risk of {event} was {share(first)} within {window} {start}."
    if last > first and last.text in risks:
        sentence += (
            f" For patients {at_risk_words(contents)} after {last.words}, it was {share(last)} "
            f"over the next {window}."
        )
    yield sentence


def _list_recommended(contents: Contents, gains: dict[str, float], best: str) -> tuple[str, ...]:
    """Return `best` and those that it does not clearly beat; none if its gain could be chance."""
    if (
        gains[best] <= 0
        or not (where(contents.scores, model=best, metric="ipa")["lower"] > 0).any()
    ):
        return ()
    leads = {
        name: _lead(contents, best, name, gains[best] - gains[name])
        for name in gains
        if name != best
    }
    return best, *(
        name for name, (lead, lower, _) in leads.items() if lead < _DRAW or not lower > 0
    )


def _choice(
    contents: Contents, gains: dict[str, float], best: str, recommended: tuple[str, ...]
) -> Iterator[str]:
    task, name, phrase = contents.task, contents.model_name, VALIDATIONS[contents.validation].phrase
    if gains[best] <= 0:
        yield (
            f"Overall, no model predicted new patients better than giving everyone the average "
            f"{contents.risk}{' for their landmark' * task.timed}, {phrase}."
        )
        return
    gain = (
        f"its prediction error {phrase} was {points(gains[best])}% lower than that of giving "
        f"everyone the average {contents.risk}"
    )
    if len(task.landmarks) * len(task.horizons) > 1:
        gain = f"averaged over landmarks and horizons, {gain}"
    others = [own for own in gains if own != best]
    if others:
        rest = join(f"{points(gains[own])}% for the {name(own)}" for own in others)
        yield f"The {name(best)} did best: {gain}, against {rest}."
    else:
        yield f"For the {name(best)}, {gain}."
    for other in others:
        lead, lower, upper = _lead(contents, best, other, gains[best] - gains[other])
        yield (
            f"Its lead{f' over the {name(other)}' if others[1:] else ''} "
            f"{_size(lead, lower, upper)}."
        )
    if sentence := history_sentence(contents):
        yield sentence
    if not recommended:
        yield "That gain could be chance, so no model can be recommended yet."
    elif close := recommended[1:]:
        rivals = join(f"the {name(own)}" for own in close)
        yield (
            f"Use the {name(best)}; {rivals.replace(' and the ', ' or the ')} would serve about "
            "as well."
        )
    elif others:
        yield f"Of these models, use the {name(best)}."


def _lead(contents: Contents, best: str, other: str, gap: float) -> tuple[float, float, float]:
    """The paired difference in mean gain with its limits, which are NaN if there was no pairing."""
    rows = contents.rows(
        "comparisons", validation=contents.validation, metric="mean_ipa_difference"
    )
    for row in where(rows, model=best, reference=other).to_dict("records"):
        return row["estimate"], row["lower"], row["upper"]
    for row in where(rows, model=other, reference=best).to_dict("records"):
        return -row["estimate"], -row["upper"], -row["lower"]
    return gap, np.nan, np.nan


def _size(lead: float, lower: float, upper: float) -> str:
    if np.isnan(lower):
        return "is too small to matter" if lead < _DRAW else "was not tested, and could be chance"
    numbers = f"({points(lead)} points, 95% interval {points(lower)} to {points(upper)})"
    if lead < _DRAW:
        return f"is too small to matter{', and could be chance' * (lower <= 0)} {numbers}"
    return f"{'is unlikely to' if lower > 0 else 'could'} be chance {numbers}"


def _how_good(contents: Contents, model: str) -> Iterator[str]:
    task = contents.task
    for horizon in reversed(task.horizons):
        question = Question(task.event, task.landmarks[0], horizon)
        auc = contents.score(model, question, "auc").get("estimate", np.nan)
        if not np.isnan(auc):
            take = f"{contents.when(question.landmark)}, take" if task.timed else "Take"
            yield (
                f"{take} one patient who will have {contents.outcome_words(horizon)} and one who "
                f"will not: the {contents.model_name(model)} gives the first the higher "
                f"{contents.risk} {100 * auc:.0f} times in 100 (AUC {fixed(auc)}), where "
                "guessing would manage 50."
            )
            return


def _elsewhere(contents: Contents, model: str) -> Iterator[str]:
    """What the other validations say, so that one favourable cohort is not all that is heard."""
    found, dissent = [], ""
    for validation in contents.validations:
        gains, phrase = _mean_gains(contents, validation), VALIDATIONS[validation].phrase
        if validation != contents.validation and model in gains:
            found.append(f"{points(gains[model])}% {phrase}")
            if (leader := max(gains, key=gains.__getitem__)) != model:
                dissent += (
                    f" {sentence_case(phrase)} the {contents.model_name(leader)} was ahead, with "
                    f"{points(gains[leader])}%."
                )
    if found:
        gain = f"its gain on the average {contents.risk} was {join(found)}"
        yield f"In the other validations {gain}.{dissent}"


def _clearest_predictors(contents: Contents) -> Iterator[str]:
    tests = where(contents.effects, measure="global_test", note="", part=contents.task.event)
    tests = tests[(tests["p"] < 0.01) & tests["predictor"].isin(ratio_rows(contents)["predictor"])]
    if len(tests) and contents.seed is not None:
        names = tests.sort_values("p")["predictor"].unique()[:_MOST_NAMED]
        yield (
            f"The clearest evidence of an association with {contents.causes[contents.task.event]} "
            f"was for: {'; '.join(map(contents.predictor_label, names))}."
        )

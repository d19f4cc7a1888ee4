"""Updating finished models in newer patients, and scoring the result there."""

from collections.abc import Mapping
from dataclasses import replace

from colocast.analysis.background import Background
from colocast.analysis.updating import Update, Updated
from colocast.analysis.updating.learning import learn_update
from colocast.core.sample import Sample
from colocast.core.work import Workers
from colocast.errors import InputError
from colocast.report.contents import ModelContents, Updating
from colocast.study.model import Model
from colocast.study.overlap import compute_fingerprints
from colocast.validation.evidence import Evidence
from colocast.validation.failures import FailureLog
from colocast.validation.plan import UpdateMethod, updated_name
from colocast.validation.predictions import Predictions

_FEWEST_AT_RISK = 5


def update_models(
    models: Mapping[str, Model],
    checksums: Mapping[str, str],
    sample: Sample,
    source: str,
    method: UpdateMethod,
    workers: Workers,
    log: FailureLog,
) -> tuple[dict[str, Model], Updating | None]:
    """Return the models that could be updated, and their apparent scores if there are any.

    `checksums` are those of the parents' files, if any.
    """
    task, children, runs, described = next(iter(models.values())).fitted.task, {}, {}, {}
    evidence = Evidence(task, max((own.events for own in models.values()), key=len), workers)
    for name, model in models.items():
        with log.capture_failure(name, "update"):
            try:
                adjustments = learn_update(model.fitted, sample, method)
            except InputError as error:
                raise InputError(f"In the {source} patients: {error}") from None
            parent = checksums.get(name) or model.checksum
            update = Update(method, parent, name, len(sample), "", adjustments)
            fingerprints = model.provenance.fingerprints + compute_fingerprints(
                model, sample.cohort
            )
            child = replace(
                model,
                fitted=Updated.of(model.fitted, update),
                provenance=replace(model.provenance, fingerprints=fingerprints),
            )
            questions = [q for q in evidence.questions if model.settings.answers(task, q)]
            run = Predictions.of("apparent", child.fitted, sample.cohort, questions)
            child = replace(child, background=_background(child, sample, run))
            described[updated_name(name)] = ModelContents.of(child.settings, child.summary())
            children[updated_name(name)], runs[updated_name(name)] = child, run
    if not children:
        return {}, None
    evidence.score(sample, runs)
    return children, Updating(method, source, described, evidence.tables())


def _background(model: Model, sample: Sample, run: Predictions) -> Background:
    """Patients are now compared with the newer cohort, at each landmark that it reaches."""
    task, old = model.fitted.task, model.background
    reached = [at for at in task.landmarks if len(sample.outcome.eligible(at)) >= _FEWEST_AT_RISK]
    asked = task.questions(model.events)
    questions = [question for question in asked if question.landmark in reached]
    markers = model.settings.marker_names(model.schema)
    new = Background.learn(sample, run, questions, model.predictors, markers)
    averages = dict(zip(asked, old.averages, strict=True)) | dict(
        zip(questions, new.averages, strict=True)
    )
    return Background(new.comparators + old.comparators[len(reached) :], tuple(averages.values()))

"""Running a study: fit, validate and describe."""

import warnings
from dataclasses import replace

from colocast.analysis.background import Background
from colocast.analysis.description import describe
from colocast.analysis.domain import Domain
from colocast.analysis.sample_size import sample_sizes
from colocast.core.work import Workers
from colocast.data.cohort import Cohort
from colocast.errors import InputWarning
from colocast.numerics.threads import one_blas_thread
from colocast.report.contents import Contents, ModelContents
from colocast.study.explanations import explain_models
from colocast.study.fitting import FinalModel, fit_final_models
from colocast.study.model import Model, Provenance
from colocast.study.origin import Origin
from colocast.study.overlap import (
    compute_fingerprints,
    read_source_cohorts,
    remove_overlapping_external,
)
from colocast.study.prepare import Prepared, prepare
from colocast.study.recording import build_record, count_informative_events
from colocast.study.result import StudyResult
from colocast.study.study_file import StudySource, read_study
from colocast.study.update import update_models
from colocast.validation.engine import Validated, score_models
from colocast.validation.failures import FailureLog
from colocast.validation.ladder import Ladder, climb
from colocast.validation.rivals import Contest, hold_contest


def run(
    study: StudySource,
    *,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: bool = False,
) -> StudyResult:
    """Fit and validate every model of a study. Nothing is written until `.save(folder)`.

    A model that fails gives an `InputWarning` and a row in `tables["failures"]`, and the others
    are kept. If no model can be fitted, `InputError` is raised.

    Parameters
    ----------
    study : path or dict
        A study file, or a dict with its keys. There, a table may be a data frame.
    jobs : int, optional
        Cores to use; by default, all. The results do not depend on it.
    cluster : str, optional
        The address of a dask scheduler, whose workers then get the patients' data and do the fits.
    progress : bool
        Show progress bars on standard error.
    """
    with Workers.asked_for(jobs, progress, cluster).with_processes(__name__) as workers:
        result = run_on(study, workers)
    for failure in result.contents.failures:
        warnings.warn(failure.message, InputWarning, stacklevel=2)
    return result


@one_blas_thread()
def run_on(source: StudySource, workers: Workers) -> StudyResult:
    declared = read_study(source)
    origin = Origin.from_study(source, declared)
    prepared = remove_overlapping_external(prepare(declared))
    source_cohorts = read_source_cohorts(prepared)
    log, notices = FailureLog(), list(prepared.notices)
    final_models = fit_final_models(prepared, workers, log, notices)
    predictors = prepared.study.predictors
    study = replace(
        prepared.study, models={name: model.settings for name, model in final_models.items()}
    )
    prepared = replace(prepared, study=study)
    design, cohort, outcome = prepared.design, prepared.cohort, prepared.outcome
    fits = {name: model.fit for name, model in final_models.items()}
    summaries = {name: model.summary for name, model in final_models.items()}
    validated = score_models(study.models, fits, design, workers, log)
    samples = {"development": design.development, **design.unseen}
    description = describe(
        samples,
        prepared.candidates,
        study.task,
        design.events,
        predictors,
        prepared.groups,
        summaries.values(),
    )
    description = replace(description, tables=description.tables | prepared.trends)
    ladder = _ladder(prepared, workers, log)
    contests = _contests(prepared, validated, workers, log)
    explanations = explain_models(prepared, validated.fitted, description, workers, log)
    contents = Contents(
        title=study.title,
        seed=study.seed,
        simulated=study.simulated,
        time_zero=study.time_zero,
        schema=cohort.schema,
        task=study.task,
        plan=study.validation,
        folds=len(set(design.folds[:1].ravel().tolist())),
        events=design.events,
        flows=prepared.flows,
        checksums=study.checksums | prepared.checksums,
        notices=tuple(notices),
        ladder=ladder,
        contests=contests,
        real_profiles=tuple(name for name, own in prepared.profiles.items() if own.events),
        description=description,
        models={
            name: ModelContents.of(model, summaries[name]) for name, model in study.models.items()
        },
        evidence=validated.tables
        | explanations
        | {"sample_size": sample_sizes(summaries, outcome, study.task)},
        failures=tuple(log.failures),
        informative_events=count_informative_events(outcome, study.task),
    )
    models = {}
    for name, final_model in final_models.items():
        with log.capture_failure(name, "packaging"):
            models[name] = _package(name, final_model, prepared, source_cohorts, contents)
    # Now, so that the report gives the cause, and saving can skip the model.
    for name, model in models.items():
        with log.capture_failure(name, "serialization"):
            model.to_bytes()
    children: dict[str, Model] = {}
    updating = None
    if (method := study.validation.update) and models:
        role = next(reversed(design.unseen))
        children, updating = update_models(
            models, {}, design.unseen[role], role, method, workers, log
        )
    notices += [failure.message for failure in log.failures]
    notices += ["No model was updated."] * bool(method and not children)
    contents = replace(
        contents, notices=tuple(notices), updating=updating, failures=tuple(log.failures)
    )
    return StudyResult(contents, models | children, validated.predictions, origin=origin)


def _package(
    name: str,
    final_model: FinalModel,
    prepared: Prepared,
    source_cohorts: list[Cohort],
    contents: Contents,
) -> Model:
    study, cohort, sample = prepared.study, prepared.cohort, prepared.design.development
    model, fitted, task = final_model.settings, final_model.fitted, final_model.fitted.task
    events = tuple(event for event in prepared.design.events if event in fitted.causes)
    names, markers = fitted.needs(model.predictor_names(task)), model.marker_names(cohort.schema)
    apparent = final_model.fit.predictions[-1]
    packaged = Model(
        model,
        fitted,
        cohort.schema,
        events,
        Provenance(study.title, study.simulated, len(cohort), study.time_zero),
        Background.learn(sample, apparent, task.questions(events), names, markers),
        build_record(contents, name, names),
        Domain.from_sample(sample, task, names, markers, is_fitted=not model.given),
    )
    # A model that was made elsewhere has not seen these patients.
    fingerprints = () if model.given else compute_fingerprints(packaged, cohort, source_cohorts)
    return replace(packaged, provenance=replace(packaged.provenance, fingerprints=fingerprints))


def _contests(
    prepared: Prepared, validated: Validated, workers: Workers, log: FailureLog
) -> dict[str, Contest]:
    contests = {}
    for name, model in prepared.study.models.items():
        with log.capture_failure(name, "rivals"):
            if contest := hold_contest(name, model, validated, prepared.design, workers, log):
                contests[name] = contest
    return contests


def _ladder(prepared: Prepared, workers: Workers, log: FailureLog) -> Ladder | None:
    """Only where its model was fitted, and it can be scored on unseen patients."""
    study, design = prepared.study, prepared.design
    if not (study.ladder and study.marker_models and (len(design.folds) or design.unseen)):
        return None
    name = study.ladder if isinstance(study.ladder, str) else study.marker_models[0]
    if name in study.models:
        with log.capture_failure(name, "ladder"):
            return climb(name, study.models[name], design, workers)
    return None

"""Detecting training patients in a cohort that is offered as an external one."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.special import bdtrc

from colocast.core.fingerprint import CohortFingerprint, RecordHashes
from colocast.core.sample import Sample
from colocast.data.cohort import Cohort
from colocast.data.files.text import checksum
from colocast.data.patients import open_tables, read_cohort
from colocast.data.problems import Findings
from colocast.errors import InputError
from colocast.study.model import Model
from colocast.study.prepare import Prepared

_SIGNIFICANCE_LEVEL = 1e-6


def read_source_cohorts(prepared: Prepared) -> list[Cohort]:
    """Return the study's table after its selection rules and, if they removed rows, before them.

    A user who validates a model on the study's own file passes one of these, of which the training
    patients may be any proportion.
    """
    study, schema = prepared.study, prepared.cohort.schema
    cohorts = [prepared.candidates["development"].cohort]
    if prepared.flows["development"][0].remaining > len(cohorts[0]):
        # Excluded rows may be unreadable, and `validate` then refuses the table too.
        with suppress(InputError):
            files, findings = study.files, Findings()
            columns = [*study.predictors, *schema.outcome_columns]
            tables = open_tables(
                files.patients, files.join, files.markers, schema, columns, findings
            )
            cohorts.append(
                read_cohort(tables, schema, study.predictors, findings, outcomes=True)[1]
            )
    return cohorts


def compute_fingerprints(
    model: Model, training: Cohort, source_cohorts: Sequence[Cohort] = ()
) -> tuple[CohortFingerprint, ...]:
    """Return the fingerprints of `training` and of the larger cohorts that it was taken from."""
    training_records = _hash_records(model, training)
    records = [training_records] + [
        _hash_records(model, cohort)
        for cohort in source_cohorts
        if len(cohort) > len(training)
        and {*cohort.values, *cohort.markers} >= set(_get_variables(model))
        and cohort.events.keys() == training.events.keys()
    ]
    return tuple(CohortFingerprint.from_records(hashes, training_records) for hashes in records)


def has_training_patients(model: Model, table_cohort: Cohort, sample: Sample) -> bool:
    """Return whether `model` was fitted or updated on these patients, or on most of them.

    `sample` is what the entry rule leaves of `table_cohort`.
    """
    for cohort in [table_cohort, *[sample.cohort] * (len(sample) < len(table_cohort))]:
        records = _hash_records(model, cohort)
        if any(stored.matches_records(records) for stored in model.provenance.fingerprints):
            return True
    return _matches_older_format(model, sample)


def _get_variables(model: Model) -> tuple[str, ...]:
    return *model.predictors, *model.settings.marker_names(model.schema)


def _hash_records(model: Model, cohort: Cohort) -> RecordHashes:
    return RecordHashes.from_cohort(cohort, _get_variables(model), model.fitted.task.event)


def _matches_older_format(model: Model, sample: Sample) -> bool:
    """Recognise the identical cohort from what model formats 1 to 3 store."""
    if stored_checksums := {update.cohort for update in model.updates if update.cohort}:
        values = (sample.cohort.values[name] for name in model.predictors)
        columns = np.nan_to_num((sample.outcome.days, sample.outcome.cause, *values))
        if checksum(np.sort(columns).round(6).tobytes()) in stored_checksums:
            return True
    if (
        model.provenance.fingerprints
        or model.settings.given
        or len(sample) != model.provenance.patients
    ):
        return False
    if model.record.events not in (None, np.sum(sample.outcome.cause == 1)):
        return False
    question = model.fitted.task.questions(model.events)[0]
    eligible = sample.cohort[sample.outcome.eligible(question.landmark)]
    return len(eligible) > 0 and math.isclose(
        model.fitted.predict_risk(eligible, [question]).mean(),
        model.background.averages[0],
        rel_tol=1e-9,
    )


def remove_overlapping_external(prepared: Prepared) -> Prepared:
    """Return `prepared` without its external cohort, if that has development patients."""
    study, design = prepared.study, prepared.design
    if "external" not in design.unseen or all(model.given for model in study.models.values()):
        return prepared

    def hash_records(sample: Sample) -> RecordHashes:
        variables = (*study.predictors, *sample.cohort.markers)
        return RecordHashes.from_cohort(sample.cohort, variables, study.task.event)

    training, external = hash_records(design.development), hash_records(design.unseen["external"])
    table_digests = {hash_records(sample).digest for sample in prepared.candidates.values()}
    is_same = len(table_digests) == 1 or training.digest == external.digest
    if not (is_same or _has_excess_matches(training, external)):
        return prepared
    notices = [
        "The `external` table under [validation] has patients of the development cohort, so scores "
        "on it would be apparent. It was not used. Remove those patients from it."
    ]
    plan = design.plan.model_copy(update={"external": None, "update": None})
    notices += ["No model was updated, because the `external` table was not used."] * bool(
        design.plan.update
    )

    def remove_external[Value](values: dict[str, Value]) -> dict[str, Value]:
        return {role: value for role, value in values.items() if role != "external"}

    return replace(
        prepared,
        study=replace(study, external=None, validation=plan),
        design=replace(design, plan=plan, unseen=remove_external(design.unseen)),
        flows=remove_external(prepared.flows),
        candidates=remove_external(prepared.candidates),
        notices=(*prepared.notices, *notices),
    )


def _has_excess_matches(first: RecordHashes, second: RecordHashes) -> bool:
    """Test whether identical records lie in different cohorts more often than chance allows.

    Of the records that occur exactly twice in two independent samples of one population, a
    proportion 2pq has one copy in each, where p and q are the samples' proportions of the total.
    """
    records, counts = np.unique(np.concatenate([first.stable, second.stable]), return_counts=True)
    pairs = records[counts == 2]
    split_count = int(np.sum(np.isin(pairs, first.stable) & np.isin(pairs, second.stable)))
    proportion = len(first.stable) / counts.sum()
    probability = 2 * proportion * (1 - proportion)
    return bool(
        split_count and bdtrc(split_count - 1, len(pairs), probability) < _SIGNIFICANCE_LEVEL
    )

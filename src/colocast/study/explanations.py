"""The tables that explain a study's models: importance, dependence, and particular patients."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd

from colocast.analysis.description import Description
from colocast.analysis.profiles import partial_dependence, profile_curves
from colocast.analysis.updates import MADE_UP, follow, with_mean_course
from colocast.core.contract import FittedModel, RiskModel
from colocast.core.work import Workers
from colocast.data.problems import Findings
from colocast.study.prepare import Prepared
from colocast.study.profiles import read_profile
from colocast.validation.failures import FailureLog

_EXPLANATIONS = {
    "importance": ["event", "predictor", "estimate"],
    "minimal_depth": ["event", "predictor", "depth"],
    "partial_dependence": ["predictor", "level", "value", "risk"],
    "profiles": ["profile", "event", "landmark", "days", "risk"],
    "updates": ["profile", "known_days", "days", "risk", "event_free"],
    "trajectories": [
        *("profile", "known_days", "marker", "days"),
        *("measured", "fitted", "lower", "upper"),
    ],
}


def explain_models(
    prepared: Prepared,
    fitted: Mapping[str, FittedModel],
    description: Description,
    workers: Workers,
    log: FailureLog,
) -> dict[str, pd.DataFrame]:
    study, sample = prepared.study, prepared.design.development
    followed = prepared.profiles
    has_visits = any(len(own.days) for each in followed.values() for own in each.markers.values())
    if study.marker_models and not has_visits:
        courses = description.tables["marker_courses"]
        typical = read_profile(MADE_UP, {}, sample.cohort, Findings())
        followed = {
            MADE_UP: with_mean_course(typical, courses[courses["group"] == study.task.event])
        }

    profiles, explains = prepared.profiles, study.explain
    marker_models, seed = study.marker_models, study.seed

    # It may run on a cluster, so it does not hold the study, whose tables have identifiers.
    def explain(
        name: str, model: RiskModel, own: FittedModel, jobs: int
    ) -> dict[str, list[dict[str, Any]]]:
        tables: dict[str, Any] = {"profiles": list(profile_curves(own, profiles))}
        if name in marker_models:
            tables |= follow(own, followed)
        if explains:
            names = own.needs(model.predictor_names(own.task))
            tables["partial_dependence"] = list(partial_dependence(own, sample, names))
            tables |= model.importance(own, sample.cohort, seed, jobs)
        return tables

    rows: dict[str, list[dict[str, Any]]] = {table: [] for table in _EXPLANATIONS}
    # One at a time, with every core: a forest takes far longer than the rest together.
    for name, model in study.models.items():
        with log.capture_failure(name, "explanation"):
            task = partial(explain, name, model, fitted[name])
            (tables,) = workers.run(f"Explaining {name}", [task])
            for table, table_rows in rows.items():
                table_rows += [{"model": name} | row for row in tables.get(table, ())]
    return {
        table: pd.DataFrame(rows[table], columns=["model", *columns])
        for table, columns in _EXPLANATIONS.items()
    }

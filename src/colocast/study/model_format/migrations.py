"""One migration for each format version. Each edits a document in place, into the next version.

A migration uses only stored keys, never a class or the report's wording, which may change.
"""

from collections.abc import Callable, Iterator
from typing import Any

from colocast.study.model_format.migrate_record import (
    build_domain,
    convert_record,
    get_inputs,
    parse_moved_days,
)

Document = dict[str, Any]


def migrate_document(document: Document) -> None:
    """Bring `document` to the current format."""
    for migration in _MIGRATIONS[document["format_version"] - 1 :]:
        migration(document)
        document["format_version"] += 1


def _list_models(document: Document) -> Iterator[tuple[str, Document, Document]]:
    """Yield the kind, settings and state of the model or, for an average, of each member."""
    if document["kind"] != "average":
        yield document["kind"], document["settings"], document["state"]
        return
    members = zip(document["settings"]["members"], document["state"]["members"], strict=True)
    for settings, state in members:
        yield state["kind"], settings["settings"], state["state"]


def _add_keys(mapping: Document, **values: Any) -> None:
    """Add the keys of a later format. One that is already there means that the file is damaged."""
    if not mapping.keys().isdisjoint(values):
        raise ValueError(f"unexpected keys: {sorted(mapping.keys() & values.keys())}")
    mapping.update(values)


def _migrate_1_to_2(document: Document) -> None:
    """Add marker scores and entry rules, the study's record, updates and extraction settings."""
    empty: Document = {"cohort": [], "ranges": {}, "performance": [], "calibration": []}
    record = empty | {"events": None, "validation": "", "colocast_version": ""}
    _add_keys(document, record=record, updates=[])
    for column in document["schema"]["columns"].values():
        _add_keys(column, extraction=None)
    if markers := document["schema"]["markers"]:
        _add_keys(markers, preoperative_window=None, entry=None)
        for marker in markers["columns"].values():
            _add_keys(marker, upper_limit=None)
    fpca = {"components": "aic", "variance": 0.95}
    for kind, settings, state in _list_models(document):
        if kind in _LANDMARK_KINDS:
            _add_keys(settings, fpca=fpca)
            _add_keys(state["inputs"], scores=None)
            _add_keys(state["inputs"]["recipe"], scored=[], fpca=fpca, damping=0.0)


def _migrate_2_to_3(document: Document) -> None:
    """Add the levels that no training patient had, which format 2 did not record."""
    for kind, _, state in _list_models(document):
        for fit in {"landmark_cox": state.get("fits"), "multistate_cure": [state]}.get(kind) or ():
            _add_keys(fit, absent_levels={})


def _migrate_3_to_4(document: Document) -> None:
    """Replace sentences with codes, and add the domain of inputs that the model can score.

    The keys for pooled baselines, masked levels, priors and pilot-based intervals are added empty.
    """
    models = [(kind, state) for kind, _, state in _list_models(document)]
    _add_keys(document, domain=build_domain(document, models))
    document["record"] = convert_record(document, models)
    _add_keys(document["provenance"], fingerprints=[])
    _add_keys(document["schema"], encoding=None)
    if document["kind"] == "average":
        # Learned weights are never exactly equal, as those of the fallback are.
        is_learned = len(set(document["state"]["weights"])) > 1
        _add_keys(document["state"], has_learned_weights=is_learned)
        _add_keys(document["state"], interval=None, interval_inputs=None)
    for kind, state in models:
        _migrate_state_3_to_4(kind, state)


def _migrate_state_3_to_4(kind: str, state: Document) -> None:
    if inputs := get_inputs(kind, state):
        _add_keys(inputs, masked_levels={}, constants={})
    if kind in (*_LANDMARK_KINDS, "response_forest"):
        _add_keys(state, interval=None)
    match kind:
        case "landmark_cox":
            del state["method"]
            for hazards in state["hazards"]:
                _add_keys(hazards, knots=[])
        case "landmark_forest":
            del state["method"]
            _add_keys(state, timings=[])
        case "logistic":
            del state["method"]
        case "response_forest":
            _add_keys(state, split_candidate_count=None)
        case "multistate_cure":
            _add_keys(state, moved_days=parse_moved_days(state.pop("method")))
            _add_keys(state, regularization=None, candidate_term_count=None)
            _add_keys(state["terms"], level_constraints=None)
            _add_keys(state["follow_up"], has_plateau=None)


_LANDMARK_KINDS = ("landmark_cox", "landmark_forest", "landmark_network")
_MIGRATIONS: tuple[Callable[[Document], None], ...] = (
    _migrate_1_to_2,
    _migrate_2_to_3,
    _migrate_3_to_4,
)

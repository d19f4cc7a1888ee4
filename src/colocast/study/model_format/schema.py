"""The keys and types of model format 4 that every kind shares. `kind_schemas.py` has the rest.

These declarations are the format, whatever the classes that are built from them call their fields.
Every key is required, and no other is allowed. To change one, raise `FORMAT_VERSION` and add a
migration.
"""

from typing import Any, Literal, TypedDict

from colocast.study.model_format.arrays import FloatMatrix, FloatVector, IntVector

ValidationCode = Literal[
    "external", "holdout", "cross_validation", "leave_centre_out", "bootstrap", "apparent"
]


class Clock(TypedDict):
    time_unit: Literal["days", "months", "years"] | None
    origin: str | None
    last_seen: str | None


class Column(TypedDict):
    type: Literal["number", "category"] | None
    label: str | None
    unit: str | None
    per: float
    levels: list[str]
    recode: dict[str, str]
    missing: list[str]
    missing_level: bool
    required: bool
    labelled: bool
    range: tuple[float, float] | None
    known_from: str | None
    before: str | None
    extraction: str | None


class Event(TypedDict):
    time: str
    status: str | None
    within: str | None
    value: list[str]
    censored: list[str]
    terminal: bool
    label: str | None


class Marker(TypedDict):
    log: bool
    floor: float | None
    cap: float | str | None
    upper_limit: float | None


class Entry(TypedDict):
    preoperative: bool
    postoperative: int
    within: str | None
    markers: list[str] | None


class Markers(TypedDict):
    time: str
    columns: dict[str, Marker]
    preoperative_window: str | None
    entry: Entry | None


class TextEncoding(TypedDict):
    name: str
    is_guessed: bool


class DataSchema(TypedDict):
    id: str | None
    clock: Clock
    columns: dict[str, Column]
    events: dict[str, Event]
    markers: Markers | None
    encoding: TextEncoding | None


class Task(TypedDict):
    event: str
    predictors: list[str]
    competing: list[str]
    landmarks: list[str]
    horizons: list[str]
    max_gap: str | None


class CohortFingerprint(TypedDict):
    digest: str
    sketch: str
    max_unseen_similarity: float


class Provenance(TypedDict):
    title: str
    simulated: bool
    patients: int
    time_zero: str
    fingerprints: list[CohortFingerprint]


class Comparators(TypedDict):
    values: dict[str, FloatVector]
    histories: dict[str, FloatMatrix]
    visit_days: FloatVector


class Background(TypedDict):
    comparators: list[Comparators]
    averages: list[float]


class PredictorSummary(TypedDict):
    predictor: str
    percentages: dict[str, float | None]
    quartiles: list[float | None]


class Score(TypedDict):
    validation: ValidationCode
    landmark: str
    horizon: str
    metric: str
    estimate: float | None
    lower: float | None
    upper: float | None
    patients: float | None
    events: float | None


class CalibrationGroup(TypedDict):
    landmark: str
    horizon: str
    predicted: float | None
    observed: float | None
    lower: float | None
    upper: float | None
    patients: float | None


class Record(TypedDict):
    events: int | None
    informative_events: dict[str, int]
    cohort: list[PredictorSummary]
    validation: ValidationCode | None
    performance: list[Score]
    calibration: list[CalibrationGroup]
    required_patients: int | None
    better_model: str | None
    validation_failed: bool
    has_leak: bool
    colocast_version: str


class NumberDomain(TypedDict):
    training: tuple[float, float]
    plausible: tuple[float, float] | None


class Domain(TypedDict):
    numbers: dict[str, NumberDomain]
    markers: dict[str, NumberDomain]
    unseen_levels: dict[str, list[int]]


class Adjustment(TypedDict):
    intercepts: FloatMatrix
    errors: FloatMatrix
    reached: list[int]
    slope: float
    slope_error: float
    centre: float


class Update(TypedDict):
    method: Literal["intercept", "slope"]
    parent: str
    parent_name: str
    patients: int
    cohort: str
    adjustments: list[Adjustment]


class Fpca(TypedDict):
    components: Literal["aic", "bic", "fve"] | int
    variance: float


class Recipe(TypedDict):
    predictors: list[str]
    flagged: list[str]
    markers: list[tuple[str, Literal["baseline", "first", "last", "slope"]]]
    scored: list[str]
    fpca: Fpca
    damping: float


class ImputerTerms(TypedDict):
    variable: IntVector
    level: IntVector


class Matcher(TypedDict):
    terms: ImputerTerms
    coef: FloatVector
    edges: FloatVector
    pool_values: FloatVector


class Imputer(TypedDict):
    typical: FloatVector
    matchers: list[Matcher]


class FpcaBasis(TypedDict):
    grid: FloatVector
    mean: FloatVector
    eigenvalues: FloatVector
    eigenfunctions: FloatMatrix
    noise_variance: float
    n_components: int
    bandwidth_mean: float
    bandwidth_covariance: float


class Rotation(TypedDict):
    eigenvalues: FloatVector
    vectors: FloatMatrix
    weights: FloatVector
    sizes: list[int]


class MarkerScores(TypedDict):
    bases: dict[str, FpcaBasis]
    rotation: Rotation
    n_scores: int


class Inputs(TypedDict):
    recipe: Recipe
    n_levels: list[int]
    ranges: dict[str, tuple[float, float]]
    imputer: Imputer
    marker_medians: list[float]
    scores: MarkerScores | None
    masked_levels: dict[str, list[int]]
    constants: dict[str, float]


class Block(TypedDict):
    name: str
    n_levels: int
    quartiles: list[float]
    knots: list[float]


class Design(TypedDict):
    blocks: list[Block]


class Document(TypedDict):
    """`settings` and `state` follow the schemas of `kind`."""

    format_version: int
    colocast_version: str
    kind: str
    provenance: Provenance
    events: list[str]
    settings: dict[str, Any]
    schema: DataSchema
    background: Background
    record: Record
    domain: Domain
    state: dict[str, Any]
    updates: list[Update]

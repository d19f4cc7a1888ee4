"""The keys and types of each kind's settings and fitted state in model format 4."""

from typing import Any, Literal, TypedDict

from colocast.study.model_format.arrays import (
    BoolMatrix,
    BoolVector,
    FloatCube,
    FloatMatrix,
    FloatVector,
    IntMatrix,
    IntVector,
)
from colocast.study.model_format.schema import Design, Fpca, Inputs, Task


class LandmarkCoxSettings(TypedDict):
    predictors: list[str] | None
    markers: list[str] | None
    marker_features: list[Literal["baseline", "first", "last", "slope", "fpca"]]
    fpca: Fpca
    baseline: Literal["stratified", "shared", "reset"]
    ties: Literal["efron", "breslow"]
    splines: dict[str, int]
    penalty: float | Literal["auto"]
    time_varying: list[str] | None
    landmark_degree: Literal[1, 2]


class PilotBasis(TypedDict):
    level_counts: IntVector
    knots: FloatMatrix
    scores: FloatMatrix


class PilotRegression(TypedDict):
    terms: IntMatrix
    time_covariates: IntVector
    baseline: FloatMatrix
    coefficients: FloatMatrix


class TimeGrid(TypedDict):
    edges: FloatVector
    covariates: FloatCube


class Pilot(TypedDict):
    basis: PilotBasis
    regressions: list[PilotRegression]
    time_grid: TimeGrid | None


class RiskInterval(TypedDict):
    pilot: Pilot | None
    rms_discrepancies: FloatMatrix


class CoxTerms(TypedDict):
    design: Design
    time_varying: list[str]
    landmark_degree: int


class CauseFit(TypedDict):
    coef: FloatVector
    covariance: FloatMatrix
    pull: FloatVector
    centre: FloatVector
    separated: BoolVector
    aliased: BoolVector
    sparse: BoolVector
    sparse_levels: dict[str, list[int]]
    events: int
    absent_levels: dict[str, list[int]]


class Hazards(TypedDict):
    times: FloatVector
    jumps: FloatMatrix
    knots: list[FloatVector]


class Uncertainty(TypedDict):
    pivots: FloatMatrix
    events: FloatMatrix
    window: float


class LandmarkCoxState(TypedDict):
    task: Task
    causes: list[str]
    inputs: Inputs
    rare_levels: list[dict[str, list[int]]]
    effective_patients: FloatMatrix | None
    interval: RiskInterval | None
    terms: CoxTerms
    fits: list[CauseFit]
    hazards: list[Hazards]
    uncertainty: list[Uncertainty]


class LandmarkForestSettings(TypedDict):
    predictors: list[str] | None
    markers: list[str] | None
    marker_features: list[Literal["baseline", "first", "last", "slope", "fpca"]]
    fpca: Fpca
    n_estimators: int
    max_features: list[int] | None
    min_samples_leaf: list[int] | None
    max_cuts: int
    sample_fraction: float
    split_rule: Literal["logrank", "gray"]
    cause_weights: dict[str, float] | None
    recalibrate: bool
    tune: Literal["brier", "concordance"]
    grid: Literal["auto", "paper"]


class Forest(TypedDict):
    n_causes: int
    horizon: float
    cuts: FloatMatrix
    n_levels: IntVector
    grid: FloatVector
    tree_start: IntVector
    feature: IntVector
    left_child: IntVector
    right_bins: IntMatrix
    jump_start: IntVector
    jump_step: IntVector
    jump_cause: IntVector
    jump_size: FloatVector
    seed: int
    n_patients: int
    patients_per_tree: int


class ForestRecalibration(TypedDict):
    intercepts: FloatMatrix
    slopes: FloatCube


class Trial(TypedDict):
    max_features: int
    min_samples_leaf: int
    out_of_bag_error: float | None


class CurveTiming(TypedDict):
    knots: FloatVector
    positions: FloatVector


class LandmarkForestState(TypedDict):
    task: Task
    causes: list[str]
    inputs: Inputs
    rare_levels: list[dict[str, list[int]]]
    effective_patients: FloatMatrix | None
    interval: RiskInterval | None
    forest: Forest
    recalibration: ForestRecalibration | None
    trials: list[Trial]
    timings: list[list[CurveTiming]]


class LandmarkNetworkSettings(TypedDict):
    predictors: list[str] | None
    markers: list[str] | None
    marker_features: list[Literal["baseline", "first", "last", "slope", "fpca"]]
    fpca: Fpca
    hidden_units: int
    penalty: list[float]


class Encoding(TypedDict):
    design: Design
    centre: FloatVector
    scale: FloatVector
    edges: FloatVector
    n_landmarks: int


class Network(TypedDict):
    hidden_weights: FloatMatrix
    hidden_bias: FloatVector
    output_weights: FloatMatrix
    output_bias: FloatVector


class LandmarkNetworkState(TypedDict):
    task: Task
    causes: list[str]
    inputs: Inputs
    rare_levels: list[dict[str, list[int]]]
    effective_patients: FloatMatrix | None
    interval: RiskInterval | None
    encoding: Encoding
    network: Network
    penalty: float


class LogisticSettings(TypedDict):
    predictors: list[str] | None
    splines: dict[str, int | list[float]]
    select: Literal["none", "aic", "forward"]
    entry_level: float
    shrink: bool


class LogisticEstimates(TypedDict):
    coef: FloatVector
    covariance: FloatMatrix
    separated: BoolVector
    aliased: BoolVector
    absent_levels: dict[str, list[int]]
    pure_levels: dict[str, list[int]]
    sparse_levels: dict[str, list[int]]
    events: int


class Shrinkage(TypedDict):
    factor: float
    error: float
    resamples: int


class SelectionStep(TypedDict):
    variable: str
    chisq: float
    df: int
    aic: float


class Selection(TypedDict):
    kept: list[str]
    first_aic: float
    steps: list[SelectionStep]


class LogisticState(TypedDict):
    task: Task
    causes: list[str]
    inputs: Inputs
    design: Design
    coef: FloatVector
    estimates: LogisticEstimates
    shrinkage: Shrinkage
    selection: Selection | None
    offered_terms: int
    stepped: list[str]
    ticks: dict[str, list[float]]


class ResponseForestSettings(TypedDict):
    predictors: list[str] | None
    n_estimators: list[int] | None
    max_splits: list[int]
    screen: bool | float
    procedure: Literal["calibrated", "paper"]
    forests: int
    volume: str | None
    compare: bool


class Feature(TypedDict):
    column: str
    level: int | None


class Trees(TypedDict):
    node: IntMatrix
    feature: IntMatrix
    cut: FloatMatrix
    share: FloatMatrix
    patients: IntMatrix


class Screening(TypedDict):
    features: list[Feature]
    areas: FloatMatrix
    p: FloatVector
    kept: BoolVector
    level: float | None


class ResponseRecalibration(TypedDict):
    average: float
    centre: float
    intercept: float
    slope: float
    slope_limits: tuple[float, float]


class Search(TypedDict):
    splits: list[int]
    trees: list[int]
    forests: int
    means: FloatMatrix
    variances: FloatMatrix


class ResponseForestState(TypedDict):
    task: Task
    causes: list[str]
    inputs: Inputs
    features: list[Feature]
    trees: Trees
    screening: Screening
    cutoff: float
    rare_levels: list[Feature]
    recalibration: ResponseRecalibration | None
    search: Search | None
    effective_patients: float | None
    interval: RiskInterval | None
    split_candidate_count: int | None


class Parts(TypedDict):
    cure: list[str] | None
    recurrence: list[str] | None
    death: list[str] | None
    death_if_cured: list[str] | None
    death_if_not_cured: list[str] | None
    death_after_recurrence: list[str] | None


class MultistateCureSettings(TypedDict):
    predictors: list[str] | None
    baseline: Literal["weibull", "cox"]
    death_hazards: Literal["same", "proportional", "same_baseline", "separate"]
    cured_after: str | None
    recurrence_time_effect: bool
    parts: Parts
    splines: dict[str, int]
    screen: bool | float
    bootstrap: int | None
    recurrence: str | None


class CureTerms(TypedDict):
    inputs: Inputs
    design: Design
    predictors: dict[str, list[str]]
    centred: bool
    level_constraints: FloatMatrix | None


class CureSpec(TypedDict):
    baseline: Literal["weibull", "cox"]
    death_hazards: Literal["same", "proportional", "same_baseline", "separate"]
    cured_after: float | None
    recurrence_time_effect: bool


class WeibullBaseline(TypedDict):
    log_scale: float
    shape: float
    is_zero: bool


class StepBaseline(TypedDict):
    log_scale: float
    times: FloatVector
    jumps: FloatVector


class PiecewiseHazard(TypedDict):
    log_scale: float
    edges: FloatVector
    totals: FloatVector
    log_slopes: FloatVector


class CureParameters(TypedDict):
    coef: FloatMatrix
    intercept: float
    log_death_ratio: float
    recurrence_time_coef: float
    baselines: list[WeibullBaseline | StepBaseline | PiecewiseHazard]


class FollowUp(TypedDict):
    last_recurrence: float
    longest: float
    on_plateau: int
    p: float
    late_recurrences: int
    unequal: int
    moved_recurrences: int
    moved_from_zero: int
    has_plateau: bool | None


class AtRisk(TypedDict):
    counts: list[int]


class Screened(TypedDict):
    predictor: str
    part: str
    p: float | None
    kept: bool


class Spread(TypedDict):
    covariance: FloatMatrix
    variants: list[CureParameters]
    scale: float
    failed: int


class CureRegularization(TypedDict):
    shrunk_terms: BoolMatrix
    shrunk_parts: BoolVector
    omitted_terms: BoolMatrix
    has_pseudo_death: bool


class CureState(TypedDict):
    task: Task
    causes: list[str]
    recurrence: str
    terms: CureTerms
    spec: CureSpec
    parameters: CureParameters
    aliased: BoolMatrix
    separated: BoolMatrix
    sparse: BoolMatrix
    follow_up: FollowUp
    event_free: AtRisk
    after_recurrence: AtRisk
    tells_cure: bool
    slow_patients: int
    screening: list[Screened]
    moved_days: float
    resamples: int
    spread: Spread | None
    absent_levels: dict[str, list[int]]
    regularization: CureRegularization | None
    candidate_term_count: int | None


class MemberSettings(TypedDict):
    kind: str
    settings: dict[str, Any]


class MemberState(TypedDict):
    kind: str
    state: dict[str, Any]


class AverageSettings(TypedDict):
    predictors: list[str] | None
    of: list[str]
    members: list[MemberSettings]


class AverageState(TypedDict):
    task: Task
    causes: list[str]
    names: list[str]
    members: list[MemberState]
    weights: list[float]
    has_learned_weights: bool
    interval: RiskInterval | None
    interval_inputs: Inputs | None


class Formula(TypedDict):
    coefficients: dict[str, float | list[float] | dict[str, float]]
    knots: dict[str, list[float]]
    centres: dict[str, float]
    if_missing: dict[str, float]
    intercept: float | None
    baseline_risks: dict[str, float]
    baseline_survival: dict[str, float]
    landmark: str


class EquationSettings(Formula):
    predictors: list[str] | None


class EquationState(TypedDict):
    task: Task
    causes: list[str]
    formula: Formula
    inputs: Inputs
    has_competitors: bool


class SuppliedRisksSettings(TypedDict):
    predictors: list[str] | None
    risks: list[str]


class SuppliedRisksState(TypedDict):
    task: Task
    causes: list[str]
    columns: list[str]


# For each kind, the schemas of its `settings` and of its `state`.
KIND_SCHEMAS: dict[str, tuple[type, type]] = {
    "landmark_cox": (LandmarkCoxSettings, LandmarkCoxState),
    "landmark_forest": (LandmarkForestSettings, LandmarkForestState),
    "landmark_network": (LandmarkNetworkSettings, LandmarkNetworkState),
    "logistic": (LogisticSettings, LogisticState),
    "response_forest": (ResponseForestSettings, ResponseForestState),
    "multistate_cure": (MultistateCureSettings, CureState),
    "average": (AverageSettings, AverageState),
    "equation": (EquationSettings, EquationState),
    "supplied_risks": (SuppliedRisksSettings, SuppliedRisksState),
}

"""What a model's study found, kept in its file so that a clinic can see what the risks rest on."""

from dataclasses import dataclass, field

from colocast.analysis.reliability import Score, ValidationCode


@dataclass(frozen=True)
class PredictorSummary:
    """A category's `percentages` by level, or a number's three `quartiles`. None is suppressed."""

    predictor: str
    percentages: dict[str, float | None]
    quartiles: tuple[float | None, ...]


@dataclass(frozen=True)
class CalibrationGroup:
    landmark: str
    horizon: str
    predicted: float | None
    observed: float | None
    lower: float | None
    upper: float | None
    patients: float | None


@dataclass(frozen=True)
class Record:
    """Aggregate results, as numbers and codes. `record_text.py` puts them into words.

    Attributes
    ----------
    events : int or None
        The training patients whose first event was the predicted one.
    informative_events : dict
        For each cause, the events within the model's horizons. For a yes/no outcome, the size of
        the smaller group. It is empty for a model that was made elsewhere.
    validation : str or None
        The most demanding one that scored the model.
    performance : tuple of Score
        The scores of that validation, and of every other one that was not apparent.
    required_patients : int or None
        Riley's minimum sample size, if the cohort was smaller.
    better_model : str or None
        The model that the report recommends in place of this one.
    validation_failed, has_leak : bool
        Whether a fit failed in cross-validation, and whether the shuffled control showed skill.
    """

    events: int | None = None
    informative_events: dict[str, int] = field(default_factory=dict)
    cohort: tuple[PredictorSummary, ...] = ()
    validation: ValidationCode | None = None
    performance: tuple[Score, ...] = ()
    calibration: tuple[CalibrationGroup, ...] = ()
    required_patients: int | None = None
    better_model: str | None = None
    validation_failed: bool = False
    has_leak: bool = False
    colocast_version: str = ""

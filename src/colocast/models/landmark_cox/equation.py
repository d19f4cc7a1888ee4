"""The supermodel written out in full, so that its risks can be computed without colocast."""

from collections.abc import Iterator, Sequence

from colocast.core.results import Row
from colocast.data.durations import Duration
from colocast.data.schema import Schema
from colocast.features.design import Block
from colocast.features.inputs import Inputs
from colocast.models.landmark_cox.effects import CauseFit
from colocast.models.landmark_cox.terms import Terms
from colocast.numerics.absolute_risk import Hazards

EQUATION = (
    "For each cause, the linear predictor LP is the sum of coefficient × (term − centre), where s "
    "is the landmark in years. On each day in the baseline table for that landmark, the cause's "
    "hazard is its baseline jump × exp(LP). Starting from an event-free chance of 1, each such day "
    "adds that chance × the hazard to the cause's risk, and then multiplies the chance by 1 − the "
    "sum of all causes' hazards."
)
ABSENT_LEVELS = " A level that no training patient had is not listed, and has no risk."
POOLING = (
    " That gives the risk at each horizon. The days and jumps are synthetic: they reproduce the "
    "exact Cox risks at the horizons to within 0.001, and describe no patient. At any other time, "
    "a cause's risk is interpolated linearly between its risks on the days that the interpolation "
    "table lists for it."
)


def coefficient_rows(
    causes: Sequence[str], fits: Sequence[CauseFit], terms: Terms, inputs: Inputs, schema: Schema
) -> Iterator[Row]:
    main = {block.name: _term_names(block, schema) for block in terms.design.blocks}
    names = [name for own in main.values() for name in own]
    names += [f"({name}) × s" for varying in terms.time_varying for name in main[varying]]
    names += ["s", "s²"][: terms.landmark_degree]
    # The coefficient of a level without patients would give it another level's risk.
    unlisted = {
        indices[level - 1]
        for name, levels in (*inputs.masked_levels.items(), *fits[0].absent_levels.items())
        for indices in (terms.main(name), terms.interaction(name))
        for level in levels
        if indices and level
    }
    for cause, fit in zip(causes, fits, strict=True):
        rows = zip(names, fit.coef.tolist(), fit.centre.tolist(), strict=True)
        for index, (name, coef, centre) in enumerate(rows):
            if index not in unlisted:
                yield {"part": cause, "term": name, "coefficient": coef, "centre": centre}


def baseline_rows(
    causes: Sequence[str], landmarks: Sequence[Duration], hazards: Sequence[Hazards]
) -> Iterator[Row]:
    for landmark, own in zip(landmarks, hazards, strict=True):
        for day, jumps in zip(own.times.tolist(), own.jumps.tolist(), strict=True):
            yield {"landmark": landmark.text, "day": day, **dict(zip(causes, jumps, strict=True))}


def list_interpolation_rows(
    causes: Sequence[str], landmarks: Sequence[Duration], hazards: Sequence[Hazards]
) -> list[Row]:
    return [
        {"landmark": landmark.text, "event": cause, "day": day}
        for landmark, landmark_hazards in zip(landmarks, hazards, strict=True)
        for cause, knots in zip(causes, landmark_hazards.knots, strict=True)
        for day in knots.tolist()
    ]


def _term_names(block: Block, schema: Schema) -> list[str]:
    if block.n_levels:
        return [f"{block.name} = {level}" for level in schema.column(block.name).levels[1:]]
    median = f"{block.quartiles[1]:.10g}"
    knots = [f"{knot:.10g}" for knot in block.knots]
    curved = (
        f"spline({block.name}) − spline({median}), at knot {knot} of {', '.join(knots)}"
        for knot in knots[:-2]
    )
    return [f"{block.name} − {median}", *curved]

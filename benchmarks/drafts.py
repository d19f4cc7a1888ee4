"""How often unedited drafts are right, and how often screening errs, on simulated cohorts.

Run `python benchmarks/drafts.py` from the repository's root.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from colocast.analysis.screening import gives_outcome_away, has_immortal_time
from colocast.data.cohort import Cohort, FollowUp
from colocast.data.schema import Column, Schema

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from cohort_factory import generate_cohort
from draft_variants import CONVENTIONAL, MISLEADING, classify_draft, generate_variant

VARIANT_COUNT, COHORT_COUNT = 100, 200
BASELINE_FACTORS = ("no effect", "hazard ratio 10", "rising hazard", "later era")
LATER_COLUMNS = ("after 25% of events", "given from day 200")


def measure_drafts() -> None:
    cohort = generate_cohort(250, seed=4)
    with tempfile.TemporaryDirectory() as directory:
        for name, vocabulary in (("conventional", CONVENTIONAL), ("misleading", MISLEADING)):
            rng = np.random.default_rng(2)
            tables = (generate_variant(cohort, vocabulary, rng) for _ in range(VARIANT_COUNT))
            results = Counter(classify_draft(cohort, table, Path(directory)) for table in tables)
            print(f"{name} names: {dict(results)}")


def simulate_column(scenario: str, patient_count: int, rng: np.random.Generator) -> Cohort:
    """Return a cohort with one binary column `x`, of which `scenario` gives the origin."""
    is_member = rng.random(patient_count) < 0.3
    days = rng.exponential(3000, patient_count)
    censoring_days = rng.uniform(700, 2900, patient_count)
    if scenario == "hazard ratio 10":
        days[is_member] /= 10
    elif scenario == "rising hazard":
        days[is_member] = 2500 * rng.weibull(1.5, is_member.sum())
    elif scenario == "later era":
        censoring_days[is_member] /= 3
    happened, days = days <= censoring_days, np.ceil(np.minimum(days, censoring_days))
    if scenario == "after 25% of events":
        is_member = happened & (rng.random(patient_count) < 0.25)
    elif scenario == "given from day 200":
        is_member = (days > 200) & (rng.random(patient_count) < 0.5)
    schema = Schema(columns={"x": Column(levels=("no", "yes"))})
    events = {"event": FollowUp(days, happened)}
    return Cohort(schema, {"x": is_member.astype(float)}, events, np.arange(patient_count))


def measure_screening() -> None:
    rng = np.random.default_rng(0)
    for scenario in (*BASELINE_FACTORS, *LATER_COLUMNS):
        rates = {}
        for patient_count in (200, 600, 5000):
            cohorts = (simulate_column(scenario, patient_count, rng) for _ in range(COHORT_COUNT))
            refusals = [
                bool(gives_outcome_away(c, "x")) or has_immortal_time(c, "x") for c in cohorts
            ]
            rates[patient_count] = f"{np.mean(refusals):.1%}"
        print(f"refused, {scenario}: {rates}")


if __name__ == "__main__":
    measure_screening()
    measure_drafts()

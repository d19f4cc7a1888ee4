"""How often a model's fingerprint recognises a cohort that overlaps its training cohort.

Records are simulated as distinct random hashes. Run: python benchmarks/cohort_overlap.py
"""

import numpy as np

from colocast.core.fingerprint import CohortFingerprint, RecordHashes

REPLICATE_COUNT = 200
COHORT_SIZES = (100, 400, 2000, 10_000)
# The training patients that are kept and the new ones that are added, as proportions of the former.
SCENARIOS = {
    "90% subset": (0.9, 0.0),
    "75% subset": (0.75, 0.0),
    "60% subset": (0.6, 0.0),
    "25% more patients": (1.0, 0.25),
    "50% more patients": (1.0, 0.5),
    "100% more patients": (1.0, 1.0),
    "independent": (0.0, 1.0),
}


def estimate_detection_rate(size: int, kept_proportion: float, added_proportion: float) -> float:
    rng, detection_count = np.random.default_rng(size), 0
    for _ in range(REPLICATE_COUNT):
        hashes = rng.integers(2**63, size=2 * size, dtype=np.uint64)
        training = RecordHashes(hashes[:size], hashes[:size])
        offered = hashes[
            size - round(kept_proportion * size) : size + round(added_proportion * size)
        ]
        fingerprint = CohortFingerprint.from_records(training, training)
        detection_count += fingerprint.matches_records(RecordHashes(offered, offered))
    return detection_count / REPLICATE_COUNT


def main() -> None:
    print("| Training patients |", " | ".join(SCENARIOS), "|")
    print("|---" * (len(SCENARIOS) + 1) + "|")
    for size in COHORT_SIZES:
        rates = (estimate_detection_rate(size, *scenario) for scenario in SCENARIOS.values())
        print(f"| {size:,} |", " | ".join(f"{rate:.0%}" for rate in rates), "|")


if __name__ == "__main__":
    main()

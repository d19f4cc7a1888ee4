"""An unedited draft reads the right events at the right times, or does not run."""

from collections import Counter

import numpy as np
from cohort_factory import generate_cohort
from draft_variants import CONVENTIONAL, MISLEADING, classify_draft, generate_variant

VARIANT_COUNT = 30


def count_results(vocabulary, directory):
    cohort, rng = generate_cohort(200, seed=4), np.random.default_rng(1)
    tables = (generate_variant(cohort, vocabulary, rng) for _ in range(VARIANT_COUNT))
    return Counter(classify_draft(cohort, table, directory) for table in tables)


def test_most_drafts_of_conventional_names_run_and_none_is_wrong(tmp_path):
    results = count_results(CONVENTIONAL, tmp_path)
    assert results["wrong"] == 0
    assert results["right"] >= 0.8 * VARIANT_COUNT


def test_no_draft_of_misleading_names_is_wrong(tmp_path):
    assert count_results(MISLEADING, tmp_path)["wrong"] == 0

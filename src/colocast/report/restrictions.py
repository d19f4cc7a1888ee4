"""Stating the patients whom a score excludes, or is withheld for, because of their censoring."""

import pandas as pd

from colocast.validation.population import RESTRICTION_PREFIX, WITHHOLDING_PREFIX


def describe_restrictions(rows: pd.DataFrame) -> list[str]:
    """Return a sentence for each landmark and horizon of these performance rows that has one."""
    restricted = rows[rows["note"].astype(str).str.startswith(RESTRICTION_PREFIX)]
    restricted = restricted.drop_duplicates(["landmark", "horizon"])
    return [
        f"The score at landmark {row['landmark']} and horizon {row['horizon']} {row['note']}."
        for row in restricted.to_dict("records")
    ]


def describe_withheld_scores(rows: pd.DataFrame) -> list[str]:
    """Return a sentence for each landmark and horizon at which censored strata prevent a score."""
    withheld = rows[rows["note"].astype(str).str.startswith(WITHHOLDING_PREFIX)]
    return [
        f"Landmark {row['landmark']} and horizon {row['horizon']} were {row['note']}."
        for row in withheld.drop_duplicates(["landmark", "horizon"]).to_dict("records")
    ]

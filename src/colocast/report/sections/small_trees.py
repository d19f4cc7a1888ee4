"""How a forest of small trees was made: the screen, the search for its size, and its trees."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from colocast.data.problems import count
from colocast.report import plots
from colocast.report.contents import Contents, where
from colocast.report.document import Block, Chart, Details, Paragraph, TextTable
from colocast.report.formats import fixed, p_equals, p_value, thousandths, with_interval
from colocast.report.plots.small_trees import MOST_LEAVES_DRAWN
from colocast.report.tables import without_repeats

_TREES_IN_A_FIGURE = 3


def write(contents: Contents) -> Iterator[Block]:
    for number, (name, model) in enumerate(contents.models.items(), 1):
        if "roc_screening" in model.summary.tables:
            yield from _screening(contents, name)
            yield from _search(contents, name, number)
            yield from _trees(contents, name, number)


def _screening(contents: Contents, model: str) -> Iterator[Block]:
    rows = contents.own_table("roc_screening", model)
    used = contents.own_table("forest", model)["features_used"].iloc[0]
    yield Paragraph(
        f"Of {count(len(rows), 'feature')}, {(rows['p'] < 0.05).sum():,} had p < 0.05 on their "
        f"own, where chance alone would give {0.05 * rows['p'].count():.1f} on average. The "
        f"{contents.model_name(model)} kept {rows['kept'].sum():,}, and its trees use {used:,}. "
        "Every validation repeated the screen, on its own training patients.",
        lead="The screen.",
    )
    body = [
        [
            contents.predictor_label(row["predictor"]) + f": {row['level']}" * bool(row["level"]),
            with_interval(row, thousandths, "auc"),
            p_value(row["p"]),
            "yes" if row["kept"] else "no",
        ]
        for row in rows.to_dict("records")
    ]
    note = (
        "An AUC under 0.5 means that lower values go with the event. The limits are DeLong’s, and "
        "p is the Mann-Whitney test’s, in the patients with a value. Neither allows for the "
        "number of features tried."
    )
    caption = f"Each feature alone, for {contents.outcome_words(contents.task.window)}"
    table = TextTable(caption, ["Feature", "AUC", "p", "Kept"], body, 1, [note])
    yield Details("Each feature’s AUC", [table])


def _search(contents: Contents, model: str, number: int) -> Iterator[Block]:
    rows = contents.own_table("search", model)
    if len(rows) < 2:
        return
    (chosen,) = where(rows, chosen=True).to_dict("records")
    is_own = "search" in contents.models[model].summary.tables
    yield Paragraph(
        f"The paper’s procedure grew {rows['forests'].sum():,} forests, and chose "
        f"{count(chosen['trees'], 'tree')} of up to {count(chosen['splits'], 'split')}. It scores "
        "each on the patients that it was grown on, so larger forests look better even on noise."
        + f" The {contents.model_name(model)}’s own {contents.risk}s do not rest on this "
        "search." * (not is_own),
        lead="The search.",
    )
    yield Chart(
        f"forest_search_{number}",
        f"The paper’s search: the mean apparent AUC of {chosen['forests']:,} forests of each size. "
        "The band is one standard deviation between forests, and the choice is marked.",
        [
            partial(draw, contents, model=model)
            for draw in (plots.forest_search, plots.search_trees)
        ],
        height=2.1,
    )
    analyses, steps = (contents.own_table(f"search_{n}", model) for n in ("anova", "steps"))
    yield Details("The search’s analysis of variance", [_anova(analyses, steps)])


def _anova(analyses: pd.DataFrame, steps: pd.DataFrame) -> TextTable:
    body = [
        [
            row["factor"].capitalize(),
            f"{row['from']} to {row['to']}",
            fixed(row["gain"], 4),
            p_value(row["p"]),
        ]
        for row in steps.to_dict("records")
    ]
    notes = [
        f"{row['factor'].capitalize()}: F({row['df']}, {row['residual_df']:,}) = "
        f"{fixed(row['f'], 1)}, {p_equals(row['p'])}; {row['chosen']} chosen."
        for row in analyses.to_dict("records")
    ]
    notes.append(
        "Splits are compared at the most trees, and trees at the chosen splits. The choice is the "
        "first number that the next does not clearly improve on. These tests are about the "
        "randomness of forests, and say nothing of new patients."
    )
    header = ["Number of", "Step", "Gain in apparent AUC", "p, Scheffé"]
    return TextTable("Post hoc tests of the search", header, without_repeats(body, 1), 2, notes)


def _trees(contents: Contents, model: str, number: int) -> Iterator[Block]:
    listed = contents.own_table("trees", model)["tree"].unique().tolist()
    (forest,) = contents.own_table("forest", model).to_dict("records")
    charts = []
    for part, first in enumerate(range(0, len(listed), _TREES_IN_A_FIGURE), 1):
        own = listed[first : first + _TREES_IN_A_FIGURE]
        which = f"Trees {own[0]} to {own[-1]}" if own[1:] else f"Tree {own[0]}"
        caption = (
            f"{which} of the {forest['trees']:,} in the {contents.model_name(model)}. A shaded "
            "line is a leaf, with the proportion of events in its bootstrap sample and, in "
            f"brackets, its distinct patients. A patient’s {contents.risk} is the mean over "
            "all trees"
            + ", recalibrated" * ("recalibration_slope" in forest)
            + "."
            + " “…” marks further splits." * (forest["max_splits"] >= MOST_LEAVES_DRAWN)
        )
        panels = [partial(plots.tree, contents, model=model, number=tree) for tree in own]
        charts.append(Chart(f"trees_{number}_{part}", caption, panels, 1, 0.125, by_row=True))
    yield charts[0]
    yield Details("The other trees", charts[1:])

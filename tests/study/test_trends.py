"""Trends, from the table to the report's section."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.stats import binomtest
from support import reference, shared_file

from colocast.analysis.description import Description
from colocast.analysis.trends import find_suppressed_periods
from colocast.data.groupings import Grouping
from colocast.data.patients import File, open_tables, read_development_cohort
from colocast.data.problems import Findings
from colocast.data.questions import Task
from colocast.data.schema import FileFormat, Schema
from colocast.errors import InputError
from colocast.numerics.suppression import SUPPRESSED_NOTE
from colocast.numerics.trend_tests import trend_in_proportions
from colocast.report.contents import Contents
from colocast.report.document import Paragraph, TextTable
from colocast.report.plots.trends import trend
from colocast.report.sections.trends import write
from colocast.study.audit_simulation import simulate_audit
from colocast.study.trends import Trends, read_trends
from colocast.validation.plan import Plan

DIED = {"died": {"status": "died"}}
TIMED = {"time": "days", "status": "died"}


def read(source, *, events=DIED, columns=None, clock=None, **keys):
    """What a report would be written from, if the study had only these trends."""
    schema = Schema(events=events, columns=columns or {}, clock=clock or {"time_unit": "days"})
    task, findings = Task.model_validate({"event": next(iter(events))}), Findings()
    tables = open_tables(
        File(source, FileFormat()), (), None, schema, schema.outcome_columns, findings
    )
    cohort = read_development_cohort(tables, schema, (), findings)
    found = read_trends(Trends(**{"time": "year"} | keys), tables.patients, cohort, task, findings)
    findings.raise_problems()
    return Contents(
        title="",
        seed=0,
        simulated=True,
        time_zero="surgery",
        schema=schema,
        task=task,
        plan=Plan(),
        folds=0,
        events=(),
        flows={},
        checksums={},
        notices=tuple(findings.notices),
        description=Description({}, {}, {}, found),
        models={},
        evidence={},
    )


def small(**columns):
    """Ten patients a year from 2010 to 2013, of whom 4, 3, 2 and 1 died."""
    died = np.concatenate([np.arange(10) < deaths for deaths in (4, 3, 2, 1)]).astype(int)
    table = pd.DataFrame({"year": np.repeat([2010, 2011, 2012, 2013], 10), "died": died})
    return table.assign(**{name: np.resize(own, 40) for name, own in columns.items()})


def text(contents):
    return " ".join(block.text for block in write(contents) if isinstance(block, Paragraph))


@pytest.mark.parametrize("time", ["diagnosis_year", "diagnosis_date"])
def test_the_slovenian_registry_gives_rs_counts_and_tests(time):
    in_r = reference("logistic")
    expected = in_r["trend_in_proportions"]["colrec_by_year"]
    events = {"early": {"time": "death_days", "status": "death", "within": "30d"}}
    found = read(shared_file("data/colrec_slovenia.csv"), events=events, time=time)
    rows, tests = found.rows("trends"), found.rows("trend_tests")
    assert rows.period.tolist() == list(range(1994, 2001))
    assert (rows.events.tolist(), rows.patients.tolist()) == (
        expected["events"],
        expected["totals"],
    )
    assert rows.missing.sum() == 3
    assert_allclose(tests.statistic, [expected["chisq"], -17])
    exact = in_r["mann_kendall"]["colrec_early_mortality"]["p_exact"]
    assert_allclose(tests.p, [expected["p"], exact])
    assert "9.7% in 1994 and 8.6% in 2000, no clear trend" in text(found)


def test_shares_have_wilsons_limits_and_amounts_their_quartiles():
    rows = read(small(stay=np.arange(1, 11)), outcomes=["died", "stay"]).rows("trends")
    assert_allclose(
        rows.loc[0, ["lower", "upper"]].tolist(), binomtest(4, 10).proportion_ci(method="wilson")
    )
    assert rows.loc[4, ["lower_quartile", "estimate", "upper_quartile"]].tolist() == [
        3.25,
        5.5,
        7.75,
    ]


def test_unrecorded_years_are_absent_and_keep_their_spacing():
    table = small()
    found = read(table.assign(leak=table.died.where(table.year != 2011)), outcomes="leak")
    assert found.rows("trends").period.tolist() == [2010, 2012, 2013]
    expected = trend_in_proportions([4, 2, 1], [10] * 3, [0, 2, 3]).p
    assert_allclose(found.rows("trend_tests").p[0], expected)
    line = trend(found, Figure().subplots()).lines[0]
    assert_allclose(line.get_ydata(), [0.4, np.nan, 0.2, 0.1])


@pytest.mark.parametrize(
    ("spelled", "column"),
    [
        (["No", "YES"], {}),
        ([False, True], {}),
        ([0, 1], {"type": "number"}),
        (["no", "yes"], {"levels": ["yes", "no"], "missing_level": True}),
        ([2, 1], {"recode": {"1": "yes", "2": "no"}}),
        (["", "x"], {"recode": {"x": "yes", "": "no"}}),
    ],
)
def test_every_spelling_of_yes_gives_the_same_shares(spelled, column):
    table = small(leak=np.array(spelled)[small().died])
    found = read(table, outcomes="leak", columns={"leak": column})
    assert found.rows("trends").events.tolist() == [4, 3, 2, 1]


def test_a_status_column_is_read_by_its_events_codes():
    found = read(small(), events={"alive": {"status": "died", "value": 0}}, outcomes="died")
    assert found.rows("trends").events.tolist() == [6, 7, 8, 9]
    assert set(found.rows("trends").label) == {"alive"}


def test_a_small_period_and_its_complement_are_suppressed_and_left_out_of_the_tests():
    found = read(small().iloc[:34].assign(stay=np.arange(34)), outcomes=["died", "stay"])
    suppressed = found.rows("trends", note=SUPPRESSED_NOTE)
    assert suppressed.period.tolist() == [2010, 2013] * 2
    assert suppressed.loc[:, "patients":"upper_quartile"].isna().all(axis=None)
    expected = trend_in_proportions([3, 2], [10, 10]).p
    assert_allclose(found.rows("trend_tests", outcome="died").p, [expected])
    assert "30.0% in 2011 and 20.0% in 2012" in text(found)


def test_a_small_group_without_values_is_not_disclosed_by_the_missing_counts():
    table = small(site=["a"] * 10 + ["a", "b"] * 15)
    table["leak"] = table.died.astype(float)
    table.loc[0, ["site", "leak"]] = "b", np.nan
    rows = read(table, outcomes="leak", by="site").rows("trends", period=2010, by="site")
    assert rows.note.tolist() == [SUPPRESSED_NOTE]


@pytest.mark.parametrize("seed", range(20))
def test_no_small_cell_follows_from_the_published_totals(seed):
    rng = np.random.default_rng(seed)
    periods = Grouping(
        rng.choice([-1, 0, 1, 2, 3], 200, p=[0.01, 0.4, 0.3, 0.26, 0.03]), tuple("0123")
    )
    groups = Grouping(rng.choice([-1, 0, 1, 2], 200, p=[0.04, 0.5, 0.36, 0.1]), tuple("abc"))
    is_held_out = periods.codes > 1
    is_suppressed = find_suppressed_periods(periods, groups, is_held_out)
    in_period, in_group = (
        np.equal.outer(range(len(own.labels)), own.codes) for own in (periods, groups)
    )
    in_group = np.vstack([in_group, np.ones(200, dtype=bool)])
    # Each published number is a sum over one of these sets of patients.
    published = (
        np.vstack([(in_period[:, None] & in_group)[~is_suppressed], in_group, is_held_out]) * 1.0
    )
    rank = np.linalg.matrix_rank(published)
    for period, group in itertools.product([None, -1, 0, 1, 2, 3], [None, -1, 0, 1, 2]):
        cell = ((periods.codes == period) | (period is None)) & (
            (groups.codes == group) | (group is None)
        )
        if period is not None and 0 < cell.sum() < 5:
            assert np.linalg.matrix_rank(np.vstack([published, cell])) > rank


@pytest.mark.parametrize(
    ("columns", "keys", "message"),
    [
        ({"year": 2010}, {}, "only one period, 2010"),
        ({"year": [2010.5, 2011]}, {}, "not a whole number"),
        ({"year": ["early", "late"]}, {}, "A period is a year"),
        ({"year": [2010] * 20 + [2011] * 19 + [99]}, {}, r"jump from 99 to 2010 \(row 4\d\)"),
        ({"year": [201411, 201412, 201501]}, {}, "jump from 201412 to 201501"),
        ({"x": [1, 2]}, {"outcomes": "x"}, "may be codes"),
        ({"x": [0, 1, 9]}, {"outcomes": "x"}, "like a code for missing"),
        ({"x": ["alive", "dead"]}, {"outcomes": "x"}, "which value means yes"),
        ({"x": [1, np.nan]}, {"outcomes": "x"}, "every share would be 100%"),
        ({"x": [*range(39), 999]}, {"outcomes": "x"}, "like a code for missing"),
        ({"x": np.nan}, {"outcomes": "x"}, "is empty"),
        ({}, {"outcomes": "dide"}, "Did you mean 'died'"),
        ({"x": list("abcdefgh")}, {"by": "x"}, "has 8 groups"),
        ({"days": 50}, {"events": {"death": TIMED}}, "how long patients were followed"),
        ({"days": 50}, {"events": {"death": TIMED}, "outcomes": "days"}, "how long patients"),
        (
            {"days": 50},
            {"events": {"early": TIMED | {"within": "30d"}}, "outcomes": "died"},
            "Name the event itself",
        ),
    ],
)
def test_refusals(columns, keys, message):
    with pytest.raises(InputError, match=message):
        read(small(**columns), **keys)


def test_too_many_periods():
    with pytest.raises(InputError, match="70 different periods"):
        read(pd.DataFrame({"year": range(70), "died": [0, 1] * 35}))


def test_changes_in_recording_are_pointed_out():
    table = pd.concat([small()] * 5, ignore_index=True)
    table["leak"] = table.died.where(table.year > 2010, 0) + 0.0
    table.loc[table.year > 2010, "leak"] = np.resize([0, 1, 1, np.nan], 150)
    table["year"] = table.year.mask(table.index == 0)
    with pytest.raises(InputError, match=r"Nobody has 'leak' in 2010.*`true_zeros`"):
        read(table, outcomes="leak")
    notices = " ".join(read(table, outcomes="leak", true_zeros="leak").notices)
    assert "over 10% of patients in 2011, 2012, 2013" in notices
    assert "'year' is empty for 1 patient" in notices


def test_the_section_on_the_simulated_audit():
    patients = simulate_audit(20_000).patients
    outcomes = ["death_30d", "surgical_complication", "stay_days"]
    found = read(patients, events={"death": {"status": "death_30d"}}, outcomes=outcomes, by="stage")
    expected = patients.groupby(["stage", "year"]).surgical_complication.mean().dropna()
    rows = found.rows("trends", outcome="surgical_complication", by="stage")
    assert_allclose(rows.estimate, expected.to_numpy(float))
    first, *_, last = patients.query("stage == 'I-III'").groupby("year").stay_days.median()
    assert f"I-III: median {first:g} in 2009 and {last:g} in 2017, a falling trend" in text(found)
    table = next(block for block in write(found) if isinstance(block, TextTable))
    assert [row[2] for row in table.rows[::3]] == ["2009–2017", "2011–2017", "2009–2017"]
    assert table.rows[-1][-1].endswith("*")
    ax = trend(found, Figure().subplots(), outcome="surgical_complication")
    lines, labels = ax.get_legend_handles_labels()
    assert labels == ["Stage I-III", "Stage IV"]
    assert np.isnan(lines[0].get_ydata()[:2]).all()
    assert not list(write(replace(found, description=Description({}, {}, {}, {}))))


def test_a_section_with_next_to_nothing_to_show():
    table = small(none=0, rare=[*range(3), *[np.nan] * 37], once=[*range(10), *[np.nan] * 30])
    table["group"] = ["all"] * 38 + ["_$b"] * 2
    outcomes, columns = ["none", "rare", "once"], {"rare": {"type": "number"}}
    found = read(table, outcomes=outcomes, columns=columns, by="group")
    for words in ("0.0% in 2010, and the same in each", "too few in any", "the only period"):
        assert words in text(found)
    for name in outcomes:
        trend(found, Figure().subplots(), outcome=name)

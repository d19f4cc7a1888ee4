"""The report says what the numbers say, and keeps users' text as text."""

import html
import io
import re
from dataclasses import replace
from xml.etree import ElementTree

import docx
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image
from studies import COLON_PREDICTORS, COX, QUICK_FOREST, colon_study
from support import colon

import colocast
from colocast.report.cautions import write_cautions
from colocast.report.html import render_html
from colocast.report.page import write_report
from colocast.report.sections import write_document

AT_ENTRY = {"landmarks": "0y", "horizons": "3y"}
MARKUP = "<script>alert(1)</script> $x_$"


def page_of(study):
    """Without drawing, which takes most of the time."""
    document = write_document(colocast.run(study).contents)
    return render_html(document, {chart.name: b"" for chart in document.charts})


def words(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def test_the_answer_comes_first_and_the_page_is_self_contained():
    models = {"none": COX | {"predictors": ["sex"]}, "full": COX}
    page = page_of(colon_study(models=models, validation={"folds": 5}))
    headings = re.findall(r"<h2>(.*?)</h2>", page)
    assert headings[:3] == ["The answer", "Cohort", "Incidence"]
    assert "the risk of recurrence was 44 in 100 within 3 years" in words(page)
    assert "“full” did best" in words(page)
    assert "death without recurrence in 38" in words(page)
    assert all(
        link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="(.*?)"', page)
    )


def test_useless_predictors_are_called_useless():
    table = colon()
    table[COLON_PREDICTORS] = table[COLON_PREDICTORS].sample(
        frac=1, random_state=0, ignore_index=True
    )
    text = words(page_of(colon_study(table, validation={"folds": 5})))
    assert "no model predicted new patients better" in text


def test_apparent_scores_choose_no_model():
    text = words(page_of(colon_study(models={"cox": COX, "forest": QUICK_FOREST})))
    assert "These scores are apparent" in text
    assert "did best" not in text


def test_a_cohort_too_small_to_score_still_gets_a_report():
    page = page_of(colon_study(colon().head(14), predict={"predictors": ["age"]}))
    assert "too few events" in words(page)
    assert "Observed against predicted" not in page


@pytest.fixture(scope="module")
def full():
    """Every validation at once, with awkward text, on data that is marked as simulated."""
    table = colon().assign(year=lambda t: t.id % 4, centre=lambda t: t.id // 4 % 3)
    table["sex"] = np.where(table.sex == "male", MARKUP, "=cmd")
    plan = {
        "folds": 3,
        "bootstrap": 2,
        "holdout": {"column": "year", "after": 2},
        "external": {"patients": table[:300]},
        "centre": "centre",
        "shuffled_control": True,
    }
    columns = {"age": {"label": f"{MARKUP}\x07"}, "positive_nodes": {"label": "pN count"}}
    study = colon_study(table[300:], predict=AT_ENTRY, data={"simulated": True}, columns=columns)
    result = colocast.run(study | {"title": f"{MARKUP}\x01", "validation": plan})
    return result, write_report(result.contents)


def test_users_text_stays_text_and_labels_replace_names(full):
    page = full[1]["report.html"].decode()
    assert "<script>" not in page
    assert MARKUP in words(page)
    assert "pN count − " in words(page)
    assert "positive_nodes" not in words(page)
    assert "$x_$" in "".join(ElementTree.fromstring(full[1]["figures/subgroups.svg"]).itertext())


def test_figures_are_300_dpi_and_simulated_data_is_labelled_everywhere(full):
    result, files = full
    assert "Nothing in this report describes real patients." in files["report.html"].decode()
    for name in [name for name in files if name.endswith(".svg")]:
        assert b"Simulated data" in files[name]
        assert round(Image.open(io.BytesIO(files[name[:-3] + "png"])).info["dpi"][0]) == 300
    assert all((table["data"] == "simulated").all() for table in result.tables.values())


def test_word_has_the_same_tables_and_the_external_numbers(full):
    result, files = full
    word = docx.Document(io.BytesIO(files["report.docx"]))
    assert len(word.tables) == files["report.html"].count(b"<table>")
    auc = result.performance.query("validation == 'external' and metric == 'auc'").iloc[0]
    cells = [cell.text for cell in word.tables[0].rows[1].cells]
    assert cells[1] == "300"
    assert cells[3] == f"{auc.estimate:.2f} ({auc.lower:.2f}–{auc.upper:.2f})"
    assert b"another hospital" not in files["report.html"]


def test_failed_refits_and_a_leak_are_distrusted(full):
    contents = full[0].contents
    faults = {
        "refits": contents.evidence["refits"].assign(failed=1),
        "shuffled_control": contents.evidence["shuffled_control"].assign(estimate=0.7, lower=0.65),
    }
    text = " ".join(write_cautions(replace(contents, evidence=contents.evidence | faults), "cox"))
    assert "failed in 1 of 2 bootstrap refits" in text
    assert "still showed skill (AUC 0.70)" in text


def test_a_plot_draws_on_the_given_axes(full):
    ax = Figure().subplots()
    assert full[0].plot.calibration(ax=ax, horizon="36m") is ax
    assert ax.get_xlabel() == "Predicted risk"
    with pytest.raises(colocast.InputError, match="not a landmark"):
        full[0].plot.roc(ax=ax, landmark="9y")


def test_a_forests_bootstrap_is_named_as_out_of_bag():
    plan = {"folds": 0, "bootstrap": 2}
    study = colon_study(predict=AT_ENTRY, models={"forest": QUICK_FOREST}, validation=plan)
    assert "the out-of-bag estimate" in words(page_of(study))


def test_supplied_yes_no_risks_have_no_words_of_time():
    table = colon().assign(risk=lambda t: t.age / 100)
    page = write_report(colocast.validate_risks(table, status="death").contents)["report.html"]
    assert not re.search("landmark|horizon|hazard|seed", words(page.decode()), re.IGNORECASE)


def test_an_external_cohort_is_cut_where_the_development_cohort_was():
    table, others = colon()[::2], colon()[1::2]
    plan = {"folds": 0, "external": {"patients": others[others.age > 50]}}
    rows = colocast.run(colon_study(table, predict=AT_ENTRY, validation=plan)).tables["subgroups"]
    groups = rows.query("validation == 'external' and variable == 'age'").group
    median = table.age.median()
    assert set(groups) == {f"{median:g} or less", f"over {median:g}"}


def test_explanations_are_drawn_from_their_tables():
    profiles = {"few": {"positive_nodes": 1}, "many": {"positive_nodes": 12}}
    study = colon_study(models={"forest": QUICK_FOREST}, predict={"landmarks": ["0y", "1y"]})
    result = colocast.run(study | {"profiles": profiles, "report": {"explain": True}})
    document = write_document(result.contents)
    assert "leans most on “Positive nodes”" in words(
        render_html(document, {chart.name: b"" for chart in document.charts})
    )
    for ranking in (result.plot.importance, result.plot.minimal_depth):
        assert ranking(Figure().subplots()).get_yticklabels()[0].get_text() == "Positive nodes"
    ax = result.plot.partial_dependence(Figure().subplots(), predictor="positive_nodes")
    assert ax.lines[0].get_ydata()[-1] > ax.lines[0].get_ydata()[0] + 0.1
    few, many = result.plot.profiles(Figure().subplots()).lines
    assert np.nanmax(many.get_ydata()) > np.nanmax(few.get_ydata()) + 0.1
    assert np.nanmax(few.get_xdata()) == pytest.approx(1 + 3)

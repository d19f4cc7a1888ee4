"""The page in a real browser. Every test also checks its requests, its console and its storage."""

import os
import re
import shutil
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from studies import colon_study
from support import ROOT, colon
from web.examples import EXTRACTION, MARKUP, PATIENT, PATIENTS, VISITS, as_csv, visits_of
from web.serving import TOKEN, serving

import colocast
from colocast.numerics.cure.follow_up import AtRisk
from colocast.study.csv_output import to_csv
from colocast.web.access import Access

expect.set_options(timeout=15_000)


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        stop = pytest.fail if os.environ.get("COLOCAST_REQUIRE_BROWSER") else pytest.skip
        stop("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def tab(browser, client):
    tab = browser.new_page()
    tab.set_default_timeout(15_000)
    tab.goto(str(client.base_url))
    return tab


@contextmanager
def watched(page, client):
    addresses, errors = [], []
    listeners = {
        "request": lambda request: addresses.append(request.url),
        "console": lambda message: errors.append(message.text),
        "pageerror": lambda error: errors.append(str(error)),
    }
    for event, listener in listeners.items():
        page.on(event, listener)
    yield
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    origin = re.escape(str(client.base_url).rstrip("/"))
    assert addresses
    assert [own for own in addresses if not re.fullmatch(rf"{origin}/[\w./-]*", own)] == []
    # The browser itself reports each request that the server rightly refuses.
    assert [own for own in errors if not re.search("status of (401|422)", own)] == []
    assert page.evaluate("localStorage.length + sessionStorage.length") == 0
    assert page.context.cookies() == []


@pytest.fixture
def page(tab, client):
    tab.set_viewport_size({"width": 1280, "height": 900})
    with watched(tab, client):
        yield tab


def choose(page, name):
    page.select_option("#model", name)
    page.wait_for_selector(f"main[data-model={name}]")


def upload(page, selector, content):
    page.set_input_files(selector, {"name": "t.csv", "mimeType": "text/csv", "buffer": content})


def enter(page, name):
    choose(page, name)
    for column, value in PATIENTS[name].items():
        if column == "extraction":
            page.check("#confirmed")
        elif column == "recurrence_days":
            page.fill(".time input", value.removesuffix("d"))
            page.select_option(".time select", "d")
        elif isinstance(value, str):
            page.select_option(f"[data-name={column}]", label=value)
        else:
            page.fill(f"[data-name={column}]", str(value))
    if name == "cure":
        page.select_option("[data-name=recurrence]", label="no")
    if visits_of(name):
        upload(page, "[data-upload=visits]", as_csv(*VISITS))
        expect(page.locator(".visit")).to_have_count(len(VISITS))


def settled(page):
    page.wait_for_selector("#results[data-state=ready]")
    assert page.locator(".error").all_inner_texts() == []


def shown(chance):
    return "<0.1%" if chance < 0.001 else f"{100 * chance:.1f}%"


def assert_risk(page, model, patient, visits=None, landmark=None):
    settled(page)
    card = model.card()
    times = (landmark or card["landmarks"][0]["text"], card["horizons"][-1]["text"])
    risk = model.predict(patient, visits, *(times if card["timed"] else ())).risk[0]
    assert page.inner_text("#risk") == shown(risk)
    return risk


@pytest.mark.parametrize("name", PATIENTS)
def test_each_kind_shows_pythons_numbers_and_fits_a_phone_and_one_sheet(page, models, name):
    model, card = models[name], models[name].card()
    enter(page, name)
    at = None
    if card["between_landmarks"]:
        page.fill("#time", "3")
        at = f"{round(card['landmarks'][0]['days'] * 12 / 365.25) + 3}m"
    risk = assert_risk(page, model, PATIENTS[name], visits_of(name), at)
    assert page.locator(".person.c0").count() == round(100 * risk)
    for row in model.predict(PATIENTS[name], visits_of(name), at).dropna().itertuples():
        limits = f"{shown(row.lower)} to {shown(row.upper)}"
        if card["timed"]:
            cell = page.inner_text(f"[data-event={row.event}][data-horizon='{row.horizon}']")
            assert cell == f"{shown(row.risk)} ({limits})"
        else:
            assert limits in page.inner_text("#interval")
    panels = {"trajectories": "courses", "explain": "why"}
    for offer in card["offers"]:
        assert page.locator(f"#{panels.get(offer, offer)} svg").first.is_visible()
    assert ("fitted on simulated data" in page.inner_text("#about")) == card["simulated"]
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="Letter"))) == 1
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_an_older_answer_is_never_shown_over_a_newer_input(page, models):
    enter(page, "logistic")
    settled(page)
    # This answer arrives late, and whether or not it is cancelled.
    page.evaluate("""() => {
        const real = window.fetch;
        window.fetch = async (address, options) => {
            window.fetch = real;
            const answer = await real(address, { ...options, signal: null });
            await new Promise((resolve) => { window.release = resolve; });
            return answer;
        };
    }""")
    with page.expect_response("**/predict"):
        page.fill("[data-name=positive_nodes]", "20")
    assert not page.is_visible("#risk")
    page.fill("[data-name=positive_nodes]", "1")
    settled(page)
    page.evaluate("window.release()")
    page.wait_for_timeout(200)
    assert_risk(page, models["logistic"], PATIENT | {"positive_nodes": 1})


def test_no_number_stands_beside_a_fault_or_a_blank(page, models):
    enter(page, "logistic")
    settled(page)
    faults = {"6o": "not a number", "1,234": "decimal point", "": "Age", "1e99": "valid range"}
    for typed, message in faults.items():
        page.fill("[data-name=age]", typed)
        expect(page.locator("#status")).to_contain_text(message)
        assert "%" not in page.text_content("#results")
    page.fill("[data-name=age]", "120,5")
    assert_risk(page, models["logistic"], PATIENT | {"age": 120.5})
    assert "outside the training range" in page.inner_text("#answer")
    page.get_by_label("Age: unknown").check()
    assert_risk(page, models["logistic"], PATIENT | {"age": None})
    assert "imputed" in page.inner_text("#answer")


def test_a_typed_visit_counts_only_once_the_prediction_reaches_it(page, models):
    patient = PATIENTS["markers"]
    enter(page, "markers")
    page.click("text=Add a visit")
    page.locator(".visit .time input").last.fill("250")
    page.locator("[data-marker=cea]").last.fill("30")
    assert_risk(page, models["markers"], patient, VISITS)
    assert "the visit at 250 days" in page.inner_text("#unused")
    page.click("#unused button")
    visits = [*VISITS, {"day": "250d", "cea": 30}]
    risk = assert_risk(page, models["markers"], patient, visits, "250d")
    assert not page.is_visible("#unused")
    assert f"Visits to 250 days: {shown(risk)}" in page.inner_text("#updates")


def test_after_a_recurrence_its_risk_gives_way_to_the_states(page, models):
    enter(page, "cure")
    page.fill("#time", "12")
    settled(page)
    free = models["cure"].predict_states(PATIENT, None, "1y", "3y").set_index("quantity").estimate
    assert page.inner_text("#cured") == shown(free["cured"])
    patient = PATIENT | {"recurrence": 1, "recurrence_days": 200}
    upload(page, "[data-upload=patient]", as_csv(patient))
    expect(page.locator("#answer h2")).to_have_text("This patient has had recurrence")
    settled(page)
    assert not any(page.is_visible(part) for part in ("#risk", "#curves", "#plan", "#why"))
    after = models["cure"].predict_states(patient, None, "1y", "3y").set_index("quantity").estimate
    assert f"Overall survival\t{shown(after['overall_survival'])}" in page.inner_text("#states")
    assert page.inner_text("#cured") == "ruled out"
    assert "The patient shows" not in page.inner_text("#results")
    upload(page, "[data-upload=patient]", as_csv(PATIENT))
    expect(page.locator("form")).to_contain_text("left as they were: Recurrence so far.")


def test_a_chance_that_the_model_cannot_give_is_not_known_and_says_why(browser):
    model = colocast.load(ROOT / "tests/stored/format_2/multistate_cure_cox.colocast")
    briefly = AtRisk.of(np.linspace(0.1, 2, 100))
    model = replace(model, fitted=replace(model.fitted, tells_cure=False, after_recurrence=briefly))
    page = browser.new_page()
    with serving({"cure": model}) as client, watched(page, client):
        page.goto(str(client.base_url))
        upload(page, "[data-upload=patient]", as_csv(PATIENT | {"recurrence": 0}))
        settled(page)
        assert page.inner_text("#cured") == "not known"
        assert "For the chance of cure: the training data cannot" in page.inner_text("#states")
        page.select_option("[data-name=recurrence]", label="yes")
        page.fill(".time input", "6")
        page.fill("#time", "12")
        settled(page)
        text = page.inner_text("#states")
        assert "Overall survival\tnot known" in text
        assert "overall survival: too few training patients were followed" in text
        assert "%" not in text.replace("95% interval", "")
        assert page.locator("#states svg").count() == 0
    page.close()


def test_a_recurrence_has_its_share_in_a_risk_of_death(browser):
    models = {"cure": {"kind": "multistate_cure"}}
    predict = {"event": "death", "predictors": ["age"], "landmarks": "1y"}
    model = colocast.run(colon_study(predict=predict, models=models)).models["cure"]
    patient, page = {"age": 61, "recurrence": 1, "recurrence_days": 200}, browser.new_page()
    with serving({"cure": model}) as client, watched(page, client):
        page.goto(str(client.base_url))
        upload(page, "[data-upload=patient]", as_csv(patient))
        assert_risk(page, model, patient)
        share = model.explain(patient).set_index("predictor").contribution["recurrence"]
        assert page.locator("#why li").first.text_content() == f"Recurrence+{100 * share:.1f}"
        assert "scored only on the patients it was built on" in page.inner_text("#about")
    page.close()


def test_a_file_vouches_for_its_features_and_typing_needs_confirmation(page, models):
    choose(page, "response")
    page.fill("[data-name=age]", "61")
    upload(page, "[data-upload=patient]", as_csv({"stat_max": 12.125, "extraction": EXTRACTION}))
    assert_risk(page, models["response"], PATIENTS["response"])
    upload(page, "[data-upload=patient]", as_csv({"stat_max": 3, "extraction": "other"}))
    expect(page.locator("#status")).to_contain_text("these settings are needed")
    assert not page.is_visible("#risk")
    page.fill("[data-name=stat_max]", "3")
    assert "confirmation" in page.inner_text("#status")


def test_markup_from_a_model_or_a_file_stays_text(page, models):
    choose(page, "timed")
    upload(page, "[data-upload=patient]", as_csv(PATIENTS["timed"] | {"group": MARKUP + "2"}))
    expect(page.locator("#status")).to_contain_text("<img")
    upload(page, "[data-upload=patient]", as_csv(PATIENTS["timed"]))
    page.fill("#time", "6")
    assert_risk(page, models["timed"], PATIENTS["timed"], landmark="1y")
    assert page.inner_text("h1") == MARKUP
    assert page.locator("main img").count() == 0


def test_the_comparison_the_plan_and_the_batch(page, models):
    model = models["cox"]
    enter(page, "cox")
    page.click("text=Keep this patient")
    page.fill("[data-name=positive_nodes]", "1")
    patient = PATIENT | {"positive_nodes": 1}
    risk = assert_risk(page, model, patient)
    kept = model.predict(PATIENT, None, "0y", "3y").risk[0]
    assert f"{shown(kept)}\t{shown(risk)}" in page.inner_text("#compare")
    assert "not the effect of a treatment" in page.inner_text("#compare")

    page.select_option("#goal", "visits")
    page.fill("#amount", "4")
    settled(page)
    days = model.plan_follow_up(patient, visits=4).query("schedule == 'planned'").days
    assert ", ".join(f"{own * 12 / 365.25:.1f}" for own in days) in page.inner_text("#planned")

    upload(page, "#batch-patients", as_csv(PATIENT, patient))
    with page.expect_download() as download:
        page.click("text=Download the risks")
    assert download.value.path().read_bytes() == to_csv(model.predict([PATIENT, patient]))

    page.click("text=New patient")
    expect(page.locator("[data-name=age]")).to_have_value("")


def test_a_recoded_level_and_an_event_with_only_a_time_mean_what_they_say(browser):
    table = colon().assign(
        stage=lambda t: np.where(t.positive_nodes > 3, 2, 1),
        blocked=lambda t: np.where(t.id % 4 == 0, "x", ""),
        relapse_days=lambda t: t.recurrence_days.where(t.recurrence == 1),
    )
    study = colon_study(
        table,
        data={"last_seen": "death_days"},
        columns={
            "stage": {"recode": {"1": "0", "2": "1"}},
            "blocked": {"recode": {"": "no", "x": "yes"}},
            "relapse": {"known_from": "relapse_days"},
        },
        predict={
            "event": "death",
            "predictors": ["stage", "blocked", "relapse"],
            "landmarks": "1y",
        },
    )
    study["events"] = {"relapse": {"time": "relapse_days"}, "death": study["events"]["death"]}
    model, page = colocast.run(study).models["cox"], browser.new_page()
    with serving({"cox": model}) as client, watched(page, client):
        page.goto(str(client.base_url))
        page.select_option("[data-name=stage]", label="1")
        page.select_option("[data-name=blocked]", label="no")
        assert "unknown" not in page.inner_text("[data-name=blocked]")
        patient = {"stage": 2, "blocked": "no", "relapse_days": None}
        assert_risk(page, model, patient)
        page.fill(".time input", "6")
        assert_risk(page, model, patient | {"relapse_days": 182.625})
        patient = {"stage": 2, "blocked": "x", "relapse_days": 400}
        upload(page, "[data-upload=patient]", as_csv(patient))
        expect(page.locator("#unused")).to_contain_text("400 days")
        assert_risk(page, model, patient)
    page.close()


def test_from_the_token_to_the_slider_by_keyboard_alone(browser, models):
    page = browser.new_page()
    with serving({"cox": models["cox"]}, access=Access(TOKEN)) as client, watched(page, client):
        page.goto(str(client.base_url))
        expect(page.get_by_label("Access token")).to_be_focused()
        page.keyboard.type(TOKEN + "\n")
        page.wait_for_selector("main[data-model=cox]")
        typed = {"age": "61", "sex": "m", "extent": "se", "positive_nodes": "7", "treatment": "l"}
        for name in [*typed, "time"]:
            for _ in range(10):
                page.keyboard.press("Tab")
                if page.evaluate("(e => e.dataset.name ?? e.id)(document.activeElement)") == name:
                    break
            page.keyboard.type(typed.get(name, ""))
        page.keyboard.press("ArrowRight")
        assert_risk(page, models["cox"], PATIENT, landmark="1m")
        unnamed = "all => all.filter(e => !e.labels.length && !e.ariaLabel).length"
        assert page.locator("input, select").evaluate_all(unnamed) == 0
    page.close()


def test_implausible_value_shows_its_reason_and_no_number(page):
    enter(page, "cox")
    page.fill("[data-name=age]", "780")
    expect(page.locator("#answer")).to_contain_text("is implausibly far outside the training range")
    settled(page)
    assert "%" not in page.locator("#results").inner_text()

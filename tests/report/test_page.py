import re
from xml.etree import ElementTree

import pandas as pd
import pytest

from mmm_pipeline.analysis.plan import plan_findings
from mmm_pipeline.analysis.roas import geo_roas_table, roas_table
from mmm_pipeline.report.page import write_report
from mmm_pipeline.report.wording import Units
from mmm_pipeline.results import Check
from tests.plan.known import fit_of, panel_of
from tests.plan.published import NAMES, published_run
from tests.support.browser import (
    OVERLAPS,
    PHONE,
    SCREEN,
    assert_fits_a_phone_and_paper,
    chromium_page,
    unfold,
)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return published_run(tmp_path_factory.getbasetemp())[1]


@pytest.fixture(scope="module")
def tables(run):
    return {name: run.table(name) for name in run.table_names}


@pytest.fixture(scope="module")
def page():
    with chromium_page(offline=True) as page:
        yield page


@pytest.fixture
def show(page, run, tmp_path):
    def opened(tables, checks=(), **settings):
        write_report(tmp_path / "report.html", run.settings().model_copy(update=settings), tables, checks)
        page.goto((tmp_path / "report.html").as_uri())
        return page

    return opened


def test_the_published_report_opens_offline_and_answers_the_director_on_one_screen(page, run, tables):
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto((run.folder / "report.html").as_uri())

    assert (len(requests), complaints) == (1, [])
    assert page.locator(".points h2").all_text_contents() == [
        "What it gains",
        "How sure we are",
        "What it rests on",
        "What to test next",
    ]
    box, units, plan = page.locator("#summary").bounding_box(), Units(run.settings()), tables["plan"]
    assert box["y"] + box["height"] < SCREEN["height"]
    assert (
        page.locator("h1")
        .inner_text()
        .startswith(f"Move {units.money(plan['change'].clip(lower=0).sum())} from")
    )
    assert page.locator(".figure").first.inner_text() == units.outcome(plan["gain"].sum(), signed=True)
    assert "Break-even" in page.locator("#returns svg").text_content()
    assert page.locator("#returns svg title", has_text=tables["anchors"]["id"][0]).count() == 1
    assert not page.locator("#checks").is_visible()
    page.goto(f"{page.url}#checks")
    page.locator("#checks").wait_for()
    unfold(page)
    for part in ("curves", "decomposition", "ranking", "experiments", "priors", "causal", "predictive"):
        assert page.locator(f"#{part}").is_visible()
    assert page.evaluate(OVERLAPS) == []
    assert_fits_a_phone_and_paper(page)


def test_users_text_stays_text(page, run):
    page.goto((run.folder / "report.html").as_uri())
    assert page.locator("b, script, td i:not(.more, .less)").count() == 0
    assert page.title() == "R&D <script>: media plan"
    assert set(page.locator(".moves .name").all_inner_texts()) == set(NAMES)
    assert not re.search(r"\b(nan|None|NaT|inf)\b|\$", page.locator("main").text_content())


def test_a_channel_has_one_contribution_on_the_page(page, run, tables):
    page.goto((run.folder / "report.html").as_uri())
    titles = page.locator("th").all_text_contents()
    assert [each for each in titles if re.search("contribution|total", each, re.I)] == [
        "Contribution to revenue"
    ]
    row = tables["roas"].query("model == 'calibrated'").iloc[0]
    shown = page.locator("#returns tr", has_text=row["channel"]).inner_text()
    assert Units(run.settings()).money(row["roas"] * row["spend"]) in shown


def test_long_names_that_differ_in_the_middle_stay_apart_on_a_phone_and_on_paper(show, run):
    names = [f"Paid social, prospecting, audience {i:02}, North America, always on" for i in range(15)]
    panel = panel_of(
        {name: 1e4 * (i + 1) for i, name in enumerate(names)}, outcome=1e6, geos=tuple("abcdefghijk")
    )
    fit = fit_of(panel, [1.5**i for i in range(15)], spread=0.2, draws=50)
    roas = roas_table([fit], 0.9).assign(model="calibrated")
    roas["total_roas"] = roas["roas"].mask(roas["channel"] == names[0], 77.7)
    by_geo = geo_roas_table([fit], 0.9).assign(model="calibrated")
    tables = plan_findings(fit, fit, run.settings()).tables
    page = show({**tables, "roas": roas, "geo_roas": by_geo}, currency="CHF")
    unfold(page)
    assert page.locator(".moves tbody tr").count() == 8
    assert "77.7" in page.locator(f"#returns tr:has-text('{names[0]}') + tr").inner_text()
    for chart in ("#returns", "#curves .panels"):
        words = " ".join(page.locator(f"{chart} svg text").all_text_contents())
        assert all(name in words for name in names)
    assert page.evaluate(OVERLAPS) == []
    assert_fits_a_phone_and_paper(page)
    page.set_viewport_size(PHONE)
    assert page.locator("h1").bounding_box()["height"] < 4 * 26
    page.set_viewport_size(SCREEN)


def test_euros_and_conversions_show_cpa_and_no_dollar_sign(show, tables):
    some = {name: tables[name] for name in ("plan", "plan_summary", "roas", "ranking")}
    page = show(some, outcome_kind="count", outcome_label="sign-ups")
    best = tables["roas"].query("model == 'calibrated'")["roas"].max()
    assert page.locator("#returns h2").inner_text() == "CPA by channel"
    assert page.locator("#returns tbody td").nth(2).inner_text().startswith(f"€{1 / best:#.3g}")
    assert "€" not in page.locator(".figure").first.inner_text()
    assert not re.search(r"\$|ROAS", page.locator("main").text_content())


def test_a_held_run_restated_history_readouts_conflicts_and_changes_are_shown(show, tables):
    restated = {
        "week": pd.to_datetime(["2024-03-04"]),
        "geo": "national",
        "measure": "outcome",
        "name": "revenue",
    }
    restated |= {"previous": 100.0, "current": 90.0, "change": -10.0}
    path = {"id": "spring", "date": pd.date_range("2024-03-04", periods=4, freq="7D"), "stage": "plateau"}
    path |= {"cumulative": [1, 2, 3, 4], "cumulative_low": 0.0, "cumulative_high": 6.0}
    change = {"quantity": ["roas", "planned_spend"], "channel": "tv", "previous": 2.0, "current": 3.0}
    change |= dict.fromkeys(["change", "anchors"], 1.0)
    change |= dict.fromkeys(["restated_history", "new_weeks", "settings", "sampling_noise"], 0.0)
    conflict = {"first": ["spring"], "second": "autumn", "channel": "tv", "z": 4.2}
    added = {"restatements": restated, "readout_paths": path, "changes": change, "anchor_conflicts": conflict}
    page = show(
        {name: tables[name] for name in ("plan", "plan_summary", "anchors")}
        | {name: pd.DataFrame(columns) for name, columns in added.items()},
        [Check("new_weeks", "fail", "Sales are <u>ten</u> times too large.")],
    )
    unfold(page)
    assert "Sales are <u>ten</u> times too large." in page.get_by_role("alert").inner_text()
    assert page.get_by_role("alert").bounding_box()["y"] < page.locator("h1").bounding_box()["y"]
    assert "1 past week" in page.locator("#summary").inner_text()
    assert page.locator("#experiments .panels svg").get_attribute("aria-label") == "spring"
    assert "4.20" in page.locator("#experiments tr", has_text="autumn").inner_text()
    assert page.locator("#changes th").all_inner_texts()[3:5] == ["Change", "Experiments"]


def test_the_page_is_written_whichever_table_is_absent_or_empty(run, tables, tmp_path):
    path, names = tmp_path / "report.html", sorted(tables)
    for some in (names[start::3] for start in range(3)):
        write_report(path, run.settings(), {name: tables[name] for name in some})
        write_report(path, run.settings(), tables | {name: tables[name].head(0) for name in some})
        assert ('id="ranking"' in path.read_text(encoding="utf-8")) == ("ranking" not in some)


def test_key_plots_are_svg_files_of_their_own(run):
    drawn = {path.stem: ElementTree.parse(path) for path in run.folder.glob("plots/*.svg")}
    assert drawn.keys() >= {"plan", "roas", "response_curves", "frontier", "decomposition"}
    assert set(NAMES) <= {element.text for element in drawn["response_curves"].iter()}


def test_a_sign_stays_on_the_line_of_its_amount(page, run):
    page.goto((run.folder / "report.html").as_uri())
    page.add_style_tag(content=".points p { width: 1px }")
    amounts = page.locator(".points .amount")
    assert amounts.count() == len(re.findall("[+\u2212]€", page.locator(".points").inner_text())) > 0
    assert set(amounts.evaluate_all("all => all.map(each => each.getClientRects().length)")) == {1}

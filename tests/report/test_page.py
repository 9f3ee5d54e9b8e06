import re
import shutil
from xml.etree import ElementTree

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from mmm_pipeline.analysis.plan import describe, plan_findings
from mmm_pipeline.analysis.roas import geo_roas_table, roas_table
from mmm_pipeline.report.page import write_report
from mmm_pipeline.report.wording import Units
from mmm_pipeline.results import Check
from tests.plan.known import fit_of, panel_of, plan_of
from tests.plan.published import NAMES, published_run

SCREEN = {"width": 1280, "height": 800}
OVERLAPS = """() => [...document.querySelectorAll("svg")].flatMap(svg => {
    const frame = svg.getBoundingClientRect();
    const labels = [...svg.querySelectorAll("text")].map(t => [t.textContent, t.getBoundingClientRect()]);
    const apart = (a, b) => a.right <= b.left || b.right <= a.left
        || a.bottom <= b.top + 2 || b.bottom <= a.top + 2;
    return labels.filter(([, a], i) => a.left < frame.left - 1 || a.right > frame.right + 1
        || labels.slice(0, i).some(([, b]) => !apart(a, b))).map(([words]) => words);
})"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return published_run(tmp_path_factory.getbasetemp())[1]


@pytest.fixture(scope="module")
def tables(run):
    return {name: run.table(name) for name in run.table_names}


@pytest.fixture(scope="module")
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser.new_context(offline=True, viewport=SCREEN).new_page()
        browser.close()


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
    sections = {section.get_attribute("id") for section in page.locator("section").all()}
    assert sections >= {
        "returns",
        "curves",
        "decomposition",
        "ranking",
        "experiments",
        "priors",
        "causal",
        "predictive",
        "checks",
    }
    assert "Break-even" in page.locator("#returns svg").text_content()
    assert page.locator("#returns svg title", has_text=tables["anchors"]["id"][0]).count() == 1
    assert page.evaluate(OVERLAPS) == []


def test_users_text_stays_text(page, run):
    page.goto((run.folder / "report.html").as_uri())
    assert page.locator("b, script, td i:not(.more, .less)").count() == 0
    assert page.title() == "R&D <script>: media plan"
    assert set(page.locator(".moves td:first-child").all_inner_texts()) == set(NAMES)
    assert not re.search(r"\b(nan|None|NaT|inf)\b|\$", page.locator("main").text_content())


def test_it_fits_a_phone_and_a_sheet_of_paper(page, run):
    page.goto((run.folder / "report.html").as_uri())
    for width, media in ((375, "screen"), (688, "print")):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(media=media)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("details table").first.evaluate("table => table.checkVisibility()")
    page.emulate_media(media="screen")
    page.set_viewport_size(SCREEN)


def test_thirty_long_named_channels_in_geos_stay_readable(show, run):
    totals = {f"{'Paid social, prospecting, North America ' * (i % 2)}{i}": 1e4 * (i + 1) for i in range(30)}
    fit = fit_of(
        panel_of(totals, outcome=1e6, geos=("a", "b")), [1.2**i for i in range(30)], spread=0.2, draws=50
    )
    tables = dict(plan_findings(fit, fit, run.settings()).tables)
    page = show(
        tables
        | {
            "roas": roas_table([fit], 0.9).assign(model="calibrated"),
            "geo_roas": geo_roas_table([fit], 0.9).assign(model="calibrated"),
        },
        currency="CHF",
    )
    assert page.locator(".moves tbody tr").count() == 8
    assert page.locator("#curves .panels svg").count() == 30
    assert page.evaluate(OVERLAPS) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= SCREEN["width"]


def test_euros_and_conversions_show_cpa_and_no_dollar_sign(show, tables):
    page = show(tables, outcome_kind="count", outcome_label="sign-ups")
    best = tables["roas"].query("model == 'calibrated'")["roas"].max()
    assert page.locator("#returns h2").inner_text() == "CPA by channel"
    assert page.locator("#returns tbody td").nth(2).inner_text().startswith(f"€{1 / best:#.3g}")
    assert "€" not in page.locator(".figure").first.inner_text()
    assert not re.search(
        r"\$|ROAS",
        page.locator("#summary, #plan, #returns, #ranking").evaluate_all(
            "all => all.map(each => each.textContent).join()"
        ),
    )


def test_a_held_run_and_restated_history_are_said_at_the_top(show, tables):
    restated = {
        "week": pd.to_datetime(["2024-03-04"]),
        "geo": "national",
        "measure": "outcome",
        "name": "revenue",
    }
    restated = pd.DataFrame(restated | {"previous": 100.0, "current": 90.0, "change": -10.0})
    page = show(
        tables | {"restatements": restated},
        [Check("new_weeks", "fail", "Sales are <u>ten</u> times too large.")],
    )
    assert "Sales are <u>ten</u> times too large." in page.get_by_role("alert").inner_text()
    assert page.get_by_role("alert").bounding_box()["y"] < page.locator("h1").bounding_box()["y"]
    assert "1 past week" in page.locator("#summary").inner_text()


def test_geo_readouts_conflicts_and_the_causes_of_a_change_are_shown(show, tables):
    path = {"id": "spring", "date": pd.date_range("2024-03-04", periods=4, freq="7D"), "stage": "plateau"}
    path |= {"cumulative": [1, 2, 3, 4], "cumulative_low": 0.0, "cumulative_high": 6.0}
    change = {"quantity": ["roas", "planned_spend"], "channel": "tv", "previous": 2.0, "current": 3.0}
    change |= dict.fromkeys(["change", "anchors"], 1.0)
    change |= dict.fromkeys(["restated_history", "new_weeks", "settings", "sampling_noise"], 0.0)
    conflict = {"first": ["spring"], "second": "autumn", "channel": "tv", "z": 4.2}
    added = {"readout_paths": path, "changes": change, "anchor_conflicts": conflict}
    page = show(tables | {name: pd.DataFrame(columns) for name, columns in added.items()})
    assert page.locator("#experiments .panels svg").get_attribute("aria-label") == "spring"
    assert "4.20" in page.locator("#experiments tr", has_text="autumn").inner_text()
    assert page.locator("#changes th").all_inner_texts()[3:5] == ["Change", "Experiments"]


def test_a_plan_that_changes_nothing_says_why(show):
    plan = plan_of(fit_of(panel_of({"a": 60, "b": 40}), (2, 2.6), spread=0.7))
    summary = show(describe(plan, 0.9).tables).locator("#summary").inner_text()
    assert summary.startswith("Change nothing")
    assert f"{plan.full_loss_chance:.0%}" in summary
    assert "No channel has been tested" in summary


def test_the_page_is_written_whichever_table_is_absent_or_empty(run, tables, tmp_path):
    path, names = tmp_path / "report.html", sorted(tables)
    for some in (names[start::4] for start in range(4)):
        write_report(path, run.settings(), {name: tables[name] for name in some})
        write_report(path, run.settings(), tables | {name: tables[name].head(0) for name in some})
        assert ('id="ranking"' in path.read_text(encoding="utf-8")) == ("ranking" not in some)


def test_key_plots_are_svg_files_of_their_own(run, tables, tmp_path):
    plots = write_report(tmp_path / "report.html", run.settings(), tables)
    assert plots.keys() >= {"plan", "roas", "response_curves", "frontier", "decomposition"}
    drawn = {name: ElementTree.fromstring(svg) for name, svg in plots.items()}
    assert set(NAMES) <= {element.text for element in drawn["response_curves"].iter()}


def test_a_sign_stays_on_the_line_of_its_amount(show, tables):
    page = show(tables, currency="GBP")
    page.add_style_tag(content=".points p { width: 1px }")
    amounts = page.locator(".points .amount")
    assert amounts.count() == len(re.findall("[+\u2212]£", page.locator(".points").inner_text())) > 0
    assert set(amounts.evaluate_all("all => all.map(each => each.getClientRects().length)")) == {1}

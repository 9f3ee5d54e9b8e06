"""The real `mmm planner` over a real run, in a real browser."""

import io
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
import requests
from playwright.sync_api import expect
from typer.testing import CliRunner

from mmm_pipeline.cli.main import app
from mmm_pipeline.config import load_project
from mmm_pipeline.planning import Planning
from mmm_pipeline.saved import Store
from tests.plan.published import NAMES, published_run
from tests.support.browser import OVERLAPS, assert_fits_a_phone_and_paper, chromium_page
from tests.support.serving import serving

TV, OTHER = NAMES[0], NAMES[3]
NAME = '=15% less, <img src=x onerror="alert(1)">'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    published = published_run(tmp_path_factory.getbasetemp())[0]
    return shutil.copytree(published, tmp_path_factory.mktemp("planner") / "project", symlinks=True)


@pytest.fixture(scope="module")
def planning(folder):
    return Planning.load(folder)


@pytest.fixture(scope="module")
def url(folder):
    command = [sys.executable, "-m", "mmm_pipeline", "planner", folder, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()
        assert (process.stderr.read(), process.wait()) == ("Stopped.\n", 0)


@pytest.fixture(scope="module")
def browser_page():
    with chromium_page() as page:
        page.set_default_timeout(60_000)
        expect.set_options(timeout=30_000)
        yield page


@pytest.fixture
def page(browser_page, url):
    """No test may leave the planner's own host, break its script or run a user's text."""
    faults = []
    listeners = {
        "request": lambda request: request.url.startswith((url, "data:")) or faults.append(request.url),
        "pageerror": lambda error: faults.append(error),
        "console": lambda message: "422" in message.text or faults.append(message.text),
    }
    for event, listener in listeners.items():
        browser_page.on(event, listener)
    yield browser_page
    for event, listener in listeners.items():
        browser_page.remove_listener(event, listener)
    assert faults == [] and browser_page.locator("main :is(b, img, script)").count() == 0


def settled(page):
    expect(page.locator("#editor")).not_to_have_attribute("aria-busy", "true")


def figure(text):
    return float(re.sub(r"[^\d.-]", "", text.replace("−", "-")))


def column(page, index=-1):
    """One plan's figures in a table of plans side by side, by the title of their row."""
    rows = page.locator(".comparison tbody tr:has(td)").evaluate_all(
        "rows => rows.map(row => [...row.querySelectorAll('th, td > span')].map(cell => cell.textContent))"
    )
    return {title: cells[index] for title, *cells in rows}


def mmm_plan(folder, workbook, *options):
    """The sheets of the workbook that the command writes."""
    result = CliRunner().invoke(app, ["plan", str(folder), *options, "--workbook", str(workbook)])
    assert result.exit_code == 0, result.exception
    return pd.read_excel(workbook, sheet_name=None, engine="openpyxl")


def assert_shows(shown, sheets):
    plan, forecast = sheets["plan"], sheets["forecast_summary"].set_index("plan")
    expected = {
        "Spend": plan["planned_spend"].sum(),
        "Change in revenue": plan["gain"].sum(),
        "Revenue forecast": forecast.loc["planned", "outcome"],
        "Profit after media": forecast.loc["planned", "profit"],
    }
    assert {title: figure(shown[title]) for title in expected} == pytest.approx(expected, abs=0.51)


def assert_same_plan(download, sheets):
    downloaded = pd.read_excel(io.BytesIO(download.path().read_bytes()), sheet_name=None, engine="openpyxl")
    for name in ("plan_weeks", "forecast", "forecast_summary"):
        pd.testing.assert_frame_equal(downloaded[name], sheets[name], rtol=1e-9, atol=1e-6)


def test_by_mouse_from_the_first_page_to_a_saved_compared_downloaded_and_adopted_scenario(
    page, url, folder, tmp_path
):
    options = ("--budget", "-15%", "--lock", TV, "--goal", "80000000")
    page.goto(url)
    expect(page.locator("h1")).to_contain_text("Move")
    assert_fits_a_phone_and_paper(page)
    page.get_by_role("link", name="Try a scenario").click()
    page.get_by_label("Budget").fill("-15%")
    page.get_by_label("Goal", exact=True).fill("80M")
    page.get_by_label(f"Keep {TV} as now").check()
    settled(page)
    mix = mmm_plan(folder, tmp_path / "mix.xlsx", *options, "--no-optimise")
    assert_shows(column(page), mix)

    page.get_by_role("button", name="Optimise").click()
    settled(page)
    best = mmm_plan(folder, tmp_path / "best.xlsx", *options)
    assert_shows(column(page), best)
    assert best["plan"]["gain"].sum() > mix["plan"]["gain"].sum()
    assert page.evaluate(OVERLAPS) == []
    assert_fits_a_phone_and_paper(page)

    page.get_by_label("Name").fill(NAME)
    page.get_by_role("button", name="Save").click()
    page.get_by_role("link", name="Compare it").click()
    page.get_by_role("button", name="Compare those ticked").click()
    expect(page.locator(".comparison thead th")).to_have_text(["Current plan", NAME])
    assert_shows(column(page), best)
    shown, spend = column(page), best["plan"].set_index("channel")["planned_spend"].to_dict()
    assert {name: figure(shown[name]) for name in spend} == pytest.approx(spend, abs=0.51)
    assert_fits_a_phone_and_paper(page)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert_same_plan(download.value, best)

    page.go_back()
    page.get_by_label(f"Adopt {NAME}").click()
    page.get_by_role("button", name="Yes, adopt it").click()
    expect(page.locator("#pacing")).to_contain_text(NAME)
    paced = Planning.load(folder).pacing()["pacing_summary"].iloc[0]
    assert (paced["budget"], paced["goal"]) == pytest.approx((best["plan"]["planned_spend"].sum(), 80e6))
    assert Planning.load(folder).adopted.rules.channels[TV].lock is not None


def test_by_keyboard_alone_with_a_cell_of_the_grid(page, url, planning):
    def tab_to(locator):
        for _ in range(150):
            page.keyboard.press("Tab")
            if locator.evaluate("each => each === document.activeElement"):
                return
        raise AssertionError(f"Tab never reaches {locator}")

    def press(locator, navigates=True):
        tab_to(locator)
        if navigates:
            with page.expect_navigation():
                page.keyboard.press("Enter")
        else:
            page.keyboard.press("Enter")
            settled(page)

    page.goto(url)
    press(page.get_by_role("link", name="Try a scenario"))
    press(page.get_by_role("button", name="Optimise"), navigates=False)
    month = planning.price().months["month"].iloc[-1]
    tab_to(page.locator(f'[data-column="{month}"]').first)
    page.keyboard.press("ArrowDown")
    page.keyboard.type("40k")
    settled(page)
    assert page.evaluate("document.activeElement.name") == f"{month}:{NAMES[1]}"
    best = planning.optimise(channels={NAMES[1]: {"periods": {month: 40_000}}})
    assert best.months.set_index(["month", "channel"]).loc[
        (month, NAMES[1]), "planned_spend"
    ] == pytest.approx(40_000)
    assert_shows(column(page), best.tables)

    tab_to(page.get_by_label("Name"))
    page.keyboard.type("Keyed\n")
    settled(page)
    press(page.get_by_role("link", name="Compare it"))
    press(page.get_by_role("button", name="Compare those ticked"))
    assert_shows(column(page), best.tables)
    tab_to(page.get_by_role("link", name="Download Keyed"))
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    assert download.value.suggested_filename == "Keyed.xlsx"
    assert_shows(
        column(page),
        pd.read_excel(io.BytesIO(download.value.path().read_bytes()), sheet_name=None, engine="openpyxl"),
    )


def test_an_impossible_request_gets_its_reason_beside_the_field_and_loses_nothing(page, url, planning):
    month = planning.price().months["month"].iloc[-1]
    cell, budget = page.locator(f'[data-column="{month}"]').last, page.get_by_label("Budget")
    page.goto(f"{url}/plan")
    cell.fill("lots")
    budget.fill("1000")
    expect(cell).to_have_accessible_description(re.compile("Type an amount"))
    expect(page.locator("#answer")).to_contain_text("cannot be priced")
    cell.fill("5,000")
    expect(budget).to_have_accessible_description(re.compile("5,000"))
    expect(budget).to_have_attribute("aria-invalid", "true")

    # The cell's month leaves the dates, and comes back.
    budget.fill("")
    end = page.get_by_label("To", exact=True)
    last = end.input_value()
    end.fill(page.get_by_label("From").input_value())
    expect(cell).to_have_count(0)
    end.fill(last)
    expect(cell).to_have_value("5,000")
    settled(page)
    shown = column(page)
    page.reload()
    assert (column(page), cell.input_value()) == (shown, "5,000")


def test_the_second_of_two_editors_is_told_keeps_what_was_typed_and_can_save_a_copy(page, url, folder):
    requests.post(
        f"{url}/plan", {"action": "save", "name": "Shared", "budget": "+5%"}, timeout=60
    ).raise_for_status()
    store = Store(load_project(folder))
    (shared,) = (each for each in store.all()[0] if each.name == "Shared")
    page.goto(f"{url}/scenarios/{shared.id}")
    page.get_by_label("Budget").fill("+20%")
    theirs = {"action": "save", "name": "Shared", "budget": "+7%", "id": shared.id, "revision": "1"}
    requests.post(f"{url}/plan", theirs, timeout=60).raise_for_status()
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_label("Name")).to_have_accessible_description(re.compile("Someone changed"))
    page.get_by_label("Name").fill("Mine")
    page.get_by_role("button", name="Save as new").click()
    expect(page.locator("#saved")).to_contain_text("Saved")
    budgets = {each.name: each.content.changes.get("budget_change") for each in store.all()[0]}
    assert (budgets["Shared"], budgets["Mine"]) == (0.07, 0.2)
    with serving(store.project) as restarted:
        assert 'value="+20%"' in requests.get(page.url.replace(url, restarted), timeout=60).text


def test_results_by_any_dates_are_those_of_the_planning(page, url, planning):
    first, last = (f"{week:%Y-%m-%d}" for week in planning.panel.weeks[[10, 20]])
    page.goto(f"{url}/results")
    for part in ("returns", "due-to", "curves"):
        expect(page.locator(f"#{part} svg").first).to_be_visible()
    expect(page.locator("#behind_each_channel tr", has_text=TV).first).to_contain_text("test")
    assert page.evaluate(OVERLAPS) == []
    assert_fits_a_phone_and_paper(page)
    page.get_by_label("Or from").fill(first)
    page.get_by_label("To", exact=True).fill(last)
    page.get_by_role("button", name="Show").click()
    rows = planning.look_back(f"{first} to {last}").set_index(["model", "channel"])
    expect(page.locator("#periods tr", has_text=OTHER)).to_contain_text(
        f"{rows.loc[('calibrated', OTHER), 'roas']:#.3g} ("
    )


def test_twenty_people_at_once_each_get_their_own_answer(url, planning):
    def gain_shown(change):
        text = requests.post(f"{url}/plan", {"budget": f"{change:+}%"}, timeout=120).text
        return figure(re.search(r"Change in revenue</th>.*<span>([^<]+)</span>", text)[1])

    changes = range(-19, 20, 2)
    with ThreadPoolExecutor(20) as pool:
        shown = list(pool.map(gain_shown, changes))
    assert shown == pytest.approx(
        [planning.price(budget_change=each / 100).summary["gain"] for each in changes], abs=0.51
    )

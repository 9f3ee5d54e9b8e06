"""Ordinary slips in the demo's own files. Each is held, and its likeliest cause comes first.

Some go through whole runs. The others stop at the gate's check on the figures, which takes half as long.
"""

from contextlib import contextmanager
from dataclasses import replace

import pandas as pd
import pytest
from typer.testing import CliRunner

from mmm_pipeline.analysis.gate import suspect_findings
from mmm_pipeline.api import Analysis
from mmm_pipeline.cli.commands.demo import SEED, TESTS
from mmm_pipeline.cli.main import app
from mmm_pipeline.inputs import read_inputs
from mmm_pipeline.operations import manual
from mmm_pipeline.refit.history import as_published
from mmm_pipeline.results import causes_first
from mmm_pipeline.runs import decisions, published_run
from mmm_pipeline.screening import Context
from mmm_pipeline.simulate import simulate
from tests.support.deployment import QUICK, Company

pytestmark = pytest.mark.slow

# A slip can keep a fit from converging, and the cause must come first all the same.
SETTINGS = {"model": QUICK | {"sampler": {"draws": 600, "retries": 0}}, "tracking": {"mlflow": False}}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    business = simulate("real", SEED)
    company = Company(tmp_path_factory.mktemp("demo"), business)
    return company.export(150, business.tests(TESTS)).configure(model=QUICK, tracking={"mlflow": False})


@pytest.fixture(scope="module")
def demo_after_a_run(demo, refit, tmp_path_factory):
    company = demo.copy_to(tmp_path_factory.mktemp("run") / "project")
    assert refit(company).action == "published"
    return company


@pytest.fixture
def first(demo, tmp_path):
    return demo.copy_to(tmp_path / "project").export(156).configure(**SETTINGS)


@pytest.fixture
def later(demo_after_a_run, tmp_path):
    return demo_after_a_run.copy_to(tmp_path / "project").export(156)


def latest(table, weeks, channel=None):
    rows = table["week"].isin(sorted(set(table["week"]))[-weeks:])
    return rows & (table["channel"] == channel) if channel else rows


def scale(company, file, factor, weeks, channel=None):
    with company.editing(f"data/{file}.csv") as table:
        table.loc[latest(table, weeks, channel), {"sales": "revenue", "spend": "cost"}[file]] *= factor


def drop(company, weeks, channel):
    spend = pd.read_csv(path := company.folder / "data" / "spend.csv")
    spend[~latest(spend, weeks, channel)].to_csv(path, index=False)


@contextmanager
def anchor_of(company, channel):
    with company.editing("anchors.csv") as anchors:
        row = anchors[anchors["channel"] == channel].iloc[0].to_dict()
        yield row
        for name, value in row.items():
            anchors.loc[anchors["channel"] == channel, name] = value


def assert_held(company, outcome, *words):
    reason = decisions(company.project)[-1].reason
    leading = outcome.run.table("checks").iloc[0]["detail"]
    assert outcome.held and published_run(company.project) != outcome.run
    assert reason.startswith(leading) and all(word in leading for word in words), reason


def reason_to_hold(company):
    """What the reader and the check on the figures would hold a run for first, if anything."""
    project = company.project
    published = as_published(published_run(project))
    inputs = read_inputs(project, published.anchors if published else ())
    run, ledger = Analysis(inputs), replace(inputs.ledger, unconfirmed=())  # So that it needs no audit.
    context = Context.of(inputs.reading)
    found = suspect_findings(run.calibrated, run.plan, ledger.table, ledger, context, run.settings, published)
    leading = causes_first([*inputs.reading.checks, *ledger.checks, *found.checks])[0]
    return leading.detail if leading.status == "fail" else ""


@pytest.mark.parametrize(
    ("channel", "typed", "cause"),
    [
        ("video", {"estimate": 2304, "se": 1300}, "thousands"),
        ("video", {"estimate": 4.0, "se": 2.2}, "percentage"),
        ("radio", {"metric": "roas", "estimate": 275, "se": 54}, "275%"),
        ("radio", {"metric": "cpa", "estimate": 0.12, "se": 0.02}, "is a cpa, but the outcome is revenue"),
        ("radio", {"spend": 35_773}, "between its arms"),
    ],
)
def test_an_anchor_in_another_unit_fails_before_any_fit(first, channel, typed, cause):
    with anchor_of(first, channel) as row:
        row |= typed
    result = CliRunner().invoke(app, ["check", str(first.folder)], env={"COLUMNS": "2000"})
    assert result.exit_code == 3 and cause in result.output


def test_a_lift_in_thousands_is_held_though_it_is_not_significant(first):
    with anchor_of(first, "video") as row:
        row |= {"estimate": 2304, "se": 1300}
    leading = read_inputs(first.project).checks[0]
    assert leading.status == "fail" and all(
        word in leading.detail for word in ("thousands", row["id"], "confirmed")
    )


def test_a_lift_with_a_digit_too_many_is_held_until_its_row_confirms_it(first, refit):
    with anchor_of(first, "radio") as row:
        row["estimate"] *= 10
    assert_held(first, refit(first), "a digit too many", row["id"])
    with anchor_of(first, "radio") as row:
        row["confirmed"] = "yes"
    assert "anchor_scale" not in refit(first).run.record.failed_checks


def test_a_published_lift_that_is_edited_tenfold_with_its_error_is_held(later, refit):
    with anchor_of(later, "radio") as row:
        row |= {"estimate": 10 * row["estimate"], "se": 10 * row["se"]}
    assert_held(later, refit(later), row["id"])


def test_the_honest_weeks_that_these_slips_spoil_are_published(later, refit):
    outcome = refit(later)
    assert outcome.action == "published" and outcome.run.table("suspects").empty


LATER = {
    "rows absent": (lambda c: drop(c, 6, "video"), ["Rows seem to be missing", '"video"', "6 weeks"]),
    "flighted rows absent": (lambda c: drop(c, 6, "affiliates"), ["Rows seem to be missing", '"affiliates"']),
    "thousands": (lambda c: scale(c, "spend", 0.001, 6, "video"), ["A unit", '"video"', "6 weeks"]),
    "sevenfold": (lambda c: scale(c, "spend", 7, 6, "search"), ['"search"', "6 weeks"]),
    "channel gone": (lambda c: drop(c, 156, "search"), ["missing from the export", '"search"']),
    "part week": (
        lambda c: [scale(c, file, 3 / 7, 1) for file in ("sales", "spend")],
        ["incomplete", "of its 7 days"],
    ),
}


@pytest.mark.parametrize(("slip", "words"), LATER.values(), ids=LATER)
def test_a_slip_after_a_run_is_held(later, slip, words):
    slip(later.configure(**SETTINGS))
    reason = reason_to_hold(later)
    assert all(word in reason for word in (*words, "mmm release")), reason


def test_doubled_sales_are_named_before_what_they_do_to_the_fit(later, refit):
    scale(later.configure(**SETTINGS), "sales", 2, 6)
    assert_held(later, refit(later), "count twice", "the outcome in the 6 weeks", "mmm release")


def year_to_date(company):
    with company.editing("data/spend.csv") as spend:
        search = spend[spend["channel"] == "search"]
        spend.loc[search.index, "cost"] = search.groupby(search["week"].str[:4])["cost"].cumsum()


def one_old_week_hundredfold(company):
    with company.editing("data/sales.csv") as sales:
        sales.loc[40, "revenue"] *= 100


def new_campaign(company):
    with company.editing("data/spend.csv") as spend:
        spend.loc[latest(spend, 8, "affiliates"), "channel"] = "Autumn push"
    source = {"file": "data/spend.csv", "date": "week", "channel_column": "channel", "amount": "cost"}
    company.configure(spend=source | {"channels": list(company.business.panel.channels)})


FIRST = {
    "year to date": (year_to_date, ["running total", '"search"']),
    "no sales": (lambda c: scale(c, "sales", 0, 4), ["Rows seem to be missing", "the outcome", "4 weeks"]),
    "old week": (one_old_week_hundredfold, ["A unit", "the outcome in the week of 2023-10-09"]),
    "unmapped": (new_campaign, ["new or renamed", '"Autumn push"']),
}


@pytest.mark.parametrize(("slip", "words"), FIRST.values(), ids=FIRST)
def test_a_slip_in_a_first_run_is_held(first, slip, words):
    slip(first)
    reason = reason_to_hold(first)
    assert all(word in reason for word in words), reason


def test_the_reason_for_a_hold_names_every_suspect_that_a_release_would_confirm(first):
    channels = first.business.panel.channels[:6]
    with first.editing("data/spend.csv") as spend:
        own = spend[spend["channel"].isin(channels)]
        spend.loc[own.index, "cost"] = (own["cost"] + own.index % 97).groupby(own["channel"]).cumsum()
    reason = reason_to_hold(first)
    assert "Also suspect" in reason and all(f'"{channel}"' in reason for channel in channels), reason


def test_a_confirmation_lasts_as_the_weeks_go_on_and_covers_no_later_slip(later, refit):
    def arrive(weeks):
        scale(later.export(weeks), "spend", 0, weeks - 149, "video")

    arrive(153)
    assert_held(later, refit(later), '"video"')
    manual.release(later.project, None, "We stopped video.", print)
    arrive(154)
    outcome = refit(later)
    assert outcome.action == "published"
    assert outcome.run.table("suspects")["verdict"].tolist() == ["confirmed"]
    arrive(155)
    assert not reason_to_hold(later)
    arrive(156)
    scale(later, "spend", 100, 1, "radio")
    reason = reason_to_hold(later)
    assert '"radio"' in reason and '"video" is' not in reason


def test_a_channel_that_mmm_yaml_says_has_ended_holds_nothing(later):
    drop(later, 6, "search")
    source = {"file": "data/spend.csv", "date": "week", "channel_column": "channel", "amount": "cost"}
    assert not reason_to_hold(later.configure(spend=source | {"ended": ["search"]}))


def test_a_slip_that_leaves_the_advice_as_it_was_is_published_and_pointed_out_once(company, refit):
    with company.editing("data/sales.csv") as sales:
        sales.loc[30:33, "revenue"] *= 1.06
    # This business sits on the limit for the chance of a loss, where any change in the draws moves the plan.
    outcome = refit(company.configure(plan={"max_loss_chance": 1.0}))
    assert outcome.action == "published" and outcome.run.table("suspects")["verdict"].tolist() == ["harmless"]
    assert outcome.run.table("checks").set_index("check").at["outliers", "status"] == "review"
    assert refit(company).run.table("checks").set_index("check").at["outliers", "status"] == "pass"

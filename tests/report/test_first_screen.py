"""What the first screen says, of plans whose right description is known."""

import io
from dataclasses import replace

import pandas as pd
import pytest

from mmm_pipeline.analysis.plan import describe, frontier_table
from mmm_pipeline.config import Settings
from mmm_pipeline.report.blocks import Run
from mmm_pipeline.report.first_screen import first_screen
from mmm_pipeline.report.wording import Units, number
from mmm_pipeline.report.workbook import plan_workbook
from mmm_pipeline.results import Check
from tests.plan.known import fit_of, panel_of, plan_of

SOURCE = {"file": "data.csv", "date": "week"}


def units_of(**settings):
    sources = {"sales": SOURCE | {"outcome": "revenue"}, "spend": [SOURCE | {"channels": ["a"]}]}
    return Units(Settings.model_validate(sources | settings))


def screen_of(tables, **settings):
    return first_screen(Run(tables, units_of(**settings)))


def tables_of(roas, **settings):
    plan = plan_of(fit_of(panel_of({"a": 60, "b": 40}), roas, spread=0.05, draws=100), **settings)
    return describe(plan, 0.9).tables | {"frontier": frontier_table(plan, 0.9)}


@pytest.fixture(scope="module")
def tables():
    return tables_of((8, 16), margin=0.5)


def taught(narrowing, learned=True):
    columns = {"channel": ["a", "b"], "parameter": "roas", "narrowing": narrowing, "learned": learned}
    return {"prior_posterior": pd.DataFrame(columns)}


def with_test_of_b(tables, **test):
    row = {"id": "t", "channel": "b", "status": "live", "weight": 0.9, "conflict": False} | test
    return {"plan": tables["plan"].assign(evidence=["untested", "tested"]), "anchors": pd.DataFrame([row])}


@pytest.mark.parametrize(
    ("test", "narrowing", "prior", "rests_on", "condition"),
    [
        (None, 0.5, None, "history alone", None),
        (None, 0.02, None, "a default prior", "if you trust the default priors"),
        (None, 0.02, "90% between 15 and 17", "your prior", "if you trust your priors"),
        (None, 0.6, "90% between 1 and 50", "history and your prior", None),
        ({}, 0.8, None, "a test", None),
        ({}, 0.02, "90% between 15 and 17", "your prior", "if you trust your priors"),
        ({"weight": 0.05}, 0.5, None, "history and a weak test", None),
        ({"conflict": True}, 0.8, None, "a disputed test", "if you trust the disputed test"),
    ],
)
def test_a_move_says_what_it_rests_on_and_certainty_says_what_it_assumes(
    tables, test, narrowing, prior, rests_on, condition
):
    tables = tables | taught([0.5, narrowing], [True, narrowing > 0.15])
    tables |= {} if test is None else with_test_of_b(tables, **test)
    screen = screen_of(tables, model={"channels": {"b": {"priors": {"roas": prior}}}})
    assert (screen.moves[0].channel, screen.moves[0].support.label) == ("b", rests_on)
    assert screen.points[1].figure == ", ".join(filter(None, ["Over 99%", condition]))
    assert f"on {rests_on} (" in screen.points[2].detail


def test_it_says_when_spending_less_would_pay(tables):
    assert screen_of(tables, margin=0.5).notes == []
    (note,) = screen_of(tables_of((1.5, 2), margin=0.5), margin=0.5).notes
    assert note.heading == "Spending less would pay." and "In every channel" in note.words
    assert "profit would change by +" in note.words
    # With no margin stated, revenue that is below its cost is a loss all the same.
    assert "In every channel" in screen_of(tables_of((0.5, 0.8))).notes[0].words


def test_a_plan_that_changes_nothing_says_why():
    plan = plan_of(fit_of(panel_of({"a": 60, "b": 40}), (2, 2.6), spread=0.7))
    screen = screen_of(describe(plan, 0.9).tables)
    assert screen.headline.startswith("Change nothing")
    assert f"{plan.full_loss_chance:.0%}" in screen.points[1].detail
    assert "No channel has been tested" in screen.points[2].detail


def test_a_deep_cut_with_a_better_mix_is_not_called_safe():
    sure = screen_of(tables_of((8, 16), margin=0.5, budget_change=-0.5), margin=0.5).points[1]
    assert "less than the current plan: over 99%. Chance of less profit: over 99%" in sure.detail


def test_moves_between_geos_are_named_with_their_part_of_the_gain():
    panel = panel_of({"a": 60, "b": 40}, geos=("north", "south"))
    fit = fit_of(replace(panel, spend=panel.spend * [[[1.6], [0.4]]]), (8, 9), spread=0.05, draws=100)
    tables = describe(plan_of(fit, by_geo=True, max_loss_chance=1), 0.9).tables
    screen, summary = screen_of(tables), tables["plan_summary"].iloc[0]
    assert screen.headline.endswith("between geos.")
    assert "More goes to south, and less to north" in screen.notes[0].words
    assert f"brings {number(summary['geo_gain'], signed=True)} of the gain" in screen.notes[0].words


def test_the_workbook_of_a_held_count_opens_on_the_hold_and_has_cpa(tables):
    settings = units_of(outcome_kind="count").settings
    content = plan_workbook(settings, tables, [Check("new_weeks", "fail", "Sales doubled.")])
    sheets = pd.read_excel(io.BytesIO(content), sheet_name=None, engine="openpyxl")
    first, plan = next(iter(sheets.values())), sheets["plan"]
    assert first.iloc[0, 0] == "This run was held" and first.iloc[1, 2] == "Sales doubled."
    assert first.iloc[2, 2].startswith("Move ")
    assert list(plan["marginal_cpa_after_high"]) == pytest.approx(list(1 / plan["marginal_roas_after_low"]))


def test_a_scenario_that_misses_its_target_is_named(tables):
    missed = tables_of((2, 3), objective="target_roas", target=9)["plan_summary"].assign(scenario="lean")
    (note,) = screen_of(tables | {"scenarios": missed}, margin=0.5).notes
    assert '"lean" short of its target of 9.00' in note.words


def test_a_test_is_advised_with_its_cost_and_no_test_with_its_reason(tables):
    best = {
        "design": "holdout",
        "channel": "b",
        "headline": "b",
        "length_weeks": 8,
        "cost": 571e3,
        "gain": 9e5,
        "unit": "profit",
    }
    none = best | {"design": "none", "headline": "No test", "advice": "Every design is too weak."}
    advised, refused = (
        screen_of(tables | {"test_options": pd.DataFrame([row])}).points[3] for row in (best, none)
    )
    assert advised.figure == "b" and "cost about 571k in profit" in advised.detail
    assert refused[1:] == ("No test", "Every design is too weak.")


def test_conversions_times_their_value_are_called_revenue():
    sales = SOURCE | {"outcome": "conversions", "outcome_times": "value"}
    assert units_of(sales=sales).outcome_name == "revenue"

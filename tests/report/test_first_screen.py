"""What the first screen says, of plans whose right description is known."""

import pandas as pd
import pytest

from mmm_pipeline.analysis.plan import describe, frontier_table
from mmm_pipeline.config import Settings
from mmm_pipeline.report.blocks import Run
from mmm_pipeline.report.first_screen import first_screen
from mmm_pipeline.report.wording import Units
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
        (None, 0.02, None, "a default prior", "if the default priors are right"),
        (None, 0.02, "90% between 15 and 17", "your prior", "if your priors are right"),
        (None, 0.6, "90% between 1 and 50", "history and your prior", None),
        ({}, 0.8, None, "a test", None),
        ({}, 0.02, "90% between 15 and 17", "your prior", "if your priors are right"),
        ({"weight": 0.05}, 0.5, None, "history and a weak test", None),
        ({"conflict": True}, 0.8, None, "a disputed test", "if the disputed test is right"),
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


def test_a_scenario_that_misses_its_target_is_named(tables):
    missed = tables_of((2, 3), objective="target_roas", target=9)["plan_summary"].assign(scenario="lean")
    (note,) = screen_of(tables | {"scenarios": missed}, margin=0.5).notes
    assert '"lean" short of 9.00' in note.words


def test_a_test_is_advised_with_its_cost_unless_every_design_is_too_weak(tables):
    ranked = pd.DataFrame({"rank": [1, 2], "channel": ["a", "b"], "advice": ""})
    designs = {"channel": ["a", "b"], "design": "holdout", "length_weeks": 8, "treated_share": 0.3}
    designs = pd.DataFrame(designs | {"roas_narrowing": 0.4, "lost_outcome": 571_000})

    def advice(*too_weak):
        added = {"next_experiment": ranked, "test_designs": designs.assign(too_weak=too_weak)}
        return screen_of(tables | added).points[3]

    assert advice(True, False).figure == "b" and "571k" in advice(True, False).detail
    assert advice(True, True).figure == "No test for now"


def test_conversions_times_their_value_are_called_revenue():
    sales = SOURCE | {"outcome": "conversions", "outcome_times": "value"}
    assert units_of(sales=sales).outcome_name == "revenue"

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mmm_pipeline.analysis.plan import current_path, make_plan, with_plan_inputs
from mmm_pipeline.config import Project, Settings
from mmm_pipeline.config.plan import PlanSettings
from mmm_pipeline.errors import InputError
from tests.plan.known import fit_of, panel_of

PANEL = panel_of({"tv": 130, "Paid Search": 65, "radio": 13})  # The plan starts on 30 December 2024.
GEO_PANEL = panel_of({"tv": 130, "radio": 26}, geos=("NO", "SE"))
SOURCES = {
    "sales": {"file": "sales.csv", "date": "week", "outcome": "sales"},
    "spend": [{"file": "spend.csv", "date": "week", "channels": ["tv"]}],
}


def completed(folder, plan, panel=PANEL, anchors=()):
    project = Project(folder, Settings.model_validate(SOURCES | {"plan": plan}))
    return with_plan_inputs(project, panel, pd.DataFrame(anchors, columns=["channel", "status"]))


def read(folder, text, panel=PANEL):
    (folder / "next.csv").write_text(text, encoding="utf-8")
    return completed(folder, {"baseline": "next.csv"}, panel)


@pytest.mark.parametrize(
    "text",
    [
        "week,tv,paid_search\n2024-12-30,1200.5,4\n2025-01-06,0,6\n",
        "Plan for Q1\n\nDate;TV;Paid Search;Total;Note\n06.01.2025;;6;6;dark\n"
        "30.12.2024;1.200,50 €;4;1.204,50;\nTotal;1.200,50;10;;\n",
        "week,channel,spend\n2024-12-23,tv,99\n2024-12-30,tv,1000\n2025-01-02,TV,200.5\n"
        "2024-12-30,Paid Search,4\n2025-01-06,Paid Search,6\n",
    ],
    ids=["wide", "as a spreadsheet saves it", "long, daily, with a week that has passed"],
)
def test_a_dated_plan_sets_the_weeks_and_other_channels_go_on_as_they_were(tmp_path, text):
    path = current_path(PANEL, read(tmp_path, text).plan)
    assert path[:, 0] == pytest.approx(np.array([[1200.5, 4, 1], [0, 6, 1]]))


@pytest.mark.parametrize(
    "text",
    [
        "month,tv\n2024-11,9\n2024-12,45\n2025-01,80\n",
        "Month;Channel;Budget\nDec 2024;tv;45\nJan 2025;tv;80\n",
    ],
)
def test_a_monthly_plan_gives_the_month_under_way_what_is_left_of_its_amount(tmp_path, text):
    assert current_path(PANEL, read(tmp_path, text).plan)[:, 0, 0] == pytest.approx(
        [45 - 4 * 10, 20, 20, 20, 20]
    )


def test_a_dated_plan_that_starts_later_sets_the_start(tmp_path):
    plan = read(tmp_path, "week,tv\n2025-04-07,7\n2025-04-14,8\n").plan
    assert (str(plan.start), current_path(PANEL, plan)[:, 0, 0].tolist()) == ("2025-04-07", [7, 8])


def test_a_plan_under_way_keeps_its_dates_when_a_file_covers_what_is_left(tmp_path):
    (tmp_path / "next.csv").write_text("week,tv\n2024-12-30,7\n2025-01-06,8\n")
    dated = {"start": "2024-12-16", "weeks": 3, "scenarios": {"mine": {"baseline": "next.csv"}}}
    plan = completed(tmp_path, dated).plan
    assert current_path(PANEL, plan.changed(plan.scenarios["mine"]))[:, 0, 0].tolist() == [7]


def test_totals_follow_the_latest_timing_and_are_what_the_moves_start_from(tmp_path):
    settings = read(tmp_path, "channel,planned_spend\ntv,260\nradio,0\n")
    plan = make_plan(fit_of(PANEL, (1, 9, 5), draws=20), settings.plan)
    assert plan.current_path[:, 0] == pytest.approx(np.tile([20, 5, 0], (13, 1)))
    assert plan.planned == pytest.approx([253.5, 71.5, 0])


def test_a_plan_by_geo_puts_the_money_in_those_geos(tmp_path):
    path = current_path(GEO_PANEL, read(tmp_path, "geo,channel,spend\nNO,tv,39\n", GEO_PANEL).plan)
    assert path.sum(axis=0) == pytest.approx(np.array([[39, 13], [0, 13]]))


def test_stored_settings_keep_the_plan_after_its_file_is_gone(tmp_path):
    settings = read(tmp_path, "week,tv\n2024-12-30,7\n")
    assert Settings.model_validate_json(settings.model_dump_json()).plan.baseline == {"tv": {"2024-12-30": 7}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "week,tv,radoi\n2024-12-30,1,2\n",
            'column "radoi": this is not a paid channel. Did you mean "radio"',
        ),
        ("channel,spend\ntv,1\nradoi,-2\n", 'row 3, column "channel".*row 3, column "spend": .*negative'),
        ("week,tv\n2024-12-30,1\n2025-01-13,1\n", "no row for the week of 2025-01-06"),
        ("week,tv\n2023-01-02,1\n", "every date is before 2024-12-30"),
        ("week,tv\n2024-12-30,lots\n", 'row 2, column "tv": "lots"'),
        ("week,tv\n2024-12-30,1\n,2\n", "row 3.*blank"),
        ("week,tv\n2024-12-29,1\n2025-01-05,2\n", "weeks start on Sunday.*Monday"),
        ("month,tv\nJan,1\nFeb,2\n", 'Call the column of dates "week"'),
        ("channel,money\ntv,1\n", 'none called "spend"'),
    ],
)
def test_a_faulty_plan_file_is_refused_with_the_place(tmp_path, text, message):
    with pytest.raises(InputError, match=f"(?s)next.csv.*{message}"):
        read(tmp_path, text)


def test_channels_under_a_running_test_are_frozen_when_asked(tmp_path):
    anchors = [("TV + radio", "pending"), ("Paid Search", "live")]
    assert completed(tmp_path, {"freeze_running_tests": True}, anchors=anchors).plan.frozen == ("tv", "radio")
    assert completed(tmp_path, {}, anchors=anchors).plan.frozen == ()


def test_every_impossible_scenario_is_refused_before_any_fit(tmp_path):
    scenarios = {"fine": {"budget_change": 2}, "typo": {"frozen": ["tw"]}, "rich": {"objective": "profit"}}
    with pytest.raises(InputError) as refusal:
        completed(tmp_path, {"scenarios": scenarios})
    assert [problem.split(",")[1] for problem in refusal.value.problems] == [
        ' scenario "typo"',
        ' scenario "rich"',
    ]


def test_excluded_weeks_whose_spend_is_not_on_file_do_not_lower_the_current_plan():
    outcome, spend = PANEL.outcome.copy(), PANEL.spend.copy()
    outcome[-9:-2], spend[-9:-2] = np.nan, 0
    path = current_path(replace(PANEL, outcome=outcome, spend=spend), PlanSettings())
    assert path.sum(axis=(0, 1)) == pytest.approx([130, 65, 13])

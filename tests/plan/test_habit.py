"""The default current plan, and today's prices."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mmm_pipeline.analysis.plan import current_path, describe
from mmm_pipeline.config.plan import PlanSettings
from mmm_pipeline.panel import Panel
from tests.plan.known import fit_of, panel_of, plan_of

WEEK = np.arange(156 + 52)
SEASON = 100 + 300 * (WEEK % 52 >= 44)


def panel_with(weeks=156, **spend):
    values = np.array([each[:weeks] for each in spend.values()], float).T[:, None]
    return Panel(
        pd.date_range("2022-01-03", periods=weeks, freq="7D"), tuple(spend), np.ones((weeks, 1)), values
    )


def planned(panel, **settings):
    return current_path(panel, PlanSettings(**settings))[:, 0].T


def noisy(spend, seed=0):
    return spend * np.random.default_rng(seed).lognormal(0, 0.1, len(spend))


def test_january_is_planned_on_last_january_at_todays_level_and_not_on_december():
    growing = SEASON * 1.2 ** (WEEK / 52)
    panel = panel_with(tv=noisy(growing))
    assert planned(panel).sum() == pytest.approx(growing[156:169].sum(), rel=0.08)
    assert planned(panel, start="2025-11-03", end="2025-12-28").sum() == pytest.approx(
        growing[200:].sum(), rel=0.1
    )
    assert planned(panel, baseline="latest")[0] == pytest.approx(panel.spend[-13:, 0, 0])


def test_new_ended_and_rescaled_channels_are_as_they_are_now():
    panel = panel_with(
        tv=noisy(SEASON),
        new=50 * (WEEK >= 150),
        ended=SEASON * (WEEK < 148),
        halved=noisy(SEASON, 1) / (1 + (WEEK >= 150)),
    )
    _, new, ended, halved = planned(panel, weeks=26)
    assert new == pytest.approx(50)
    assert not ended.any()
    assert halved.mean() == pytest.approx(50, rel=0.15)


def test_a_channel_that_runs_once_a_year_has_not_ended():
    summer = 80 * ((WEEK % 52 >= 22) & (WEEK % 52 < 30))
    assert planned(panel_with(tv=noisy(SEASON), ice=summer), weeks=52)[1] == pytest.approx(summer[:52])


@pytest.mark.parametrize(
    ("weeks", "spend"), [(156, noisy(0 * SEASON + 100, 3)), (60, SEASON)], ids=["no season", "short"]
)
def test_without_a_season_to_go_by_it_is_the_recent_level(weeks, spend):
    assert planned(panel_with(weeks, tv=spend))[0] == pytest.approx(spend[weeks - 13 : weeks].mean())


def test_money_buys_what_it_buys_today_and_the_plan_says_so():
    panel = panel_of({"tv": 130, "search": 130})
    exposure = 1000 * panel.spend
    exposure[-13:, :, 0] /= 3
    plan = plan_of(fit_of(replace(panel, exposure=exposure), (2, 2), draws=4), weeks=52)
    assert plan.projection.coming(plan.current_path).exposure[:, 0] == pytest.approx(
        np.tile([10_000 / 3, 10_000], (64, 1))
    )
    (said,) = describe(plan, 0.9).tables["plan_assumptions"].query("kind == 'price'").to_dict("records")
    assert (said["name"], said["assumption"]) == ("tv", "today's, which is 150% above the last year's")

"""Fits whose curves are stated, so that the right plan is known without sampling."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mmm_pipeline.analysis.plan import describe, make_plan
from mmm_pipeline.config.model import ModelSettings
from mmm_pipeline.config.plan import PlanSettings
from mmm_pipeline.model import prior_fit
from mmm_pipeline.panel import Panel

WEEKS = 52
EXACT = {"noise_guard": 0, "max_loss_chance": 1}
FREE = EXACT | {"unlimited": True}


def panel_of(totals, *, outcome=100.0, geos=("national",)):
    """Steady spend that adds up to `totals` in every 13 weeks, split evenly between the geos."""
    spend = np.tile(np.array(list(totals.values()), float) / 13 / len(geos), (WEEKS, len(geos), 1))
    weeks = pd.date_range("2024-01-01", periods=WEEKS, freq="7D")
    return Panel(weeks, tuple(totals), np.full((WEEKS, len(geos)), outcome), spend, geos=geos)


def fit_of(panel, roas, *, spread=0.0, draws=400, seed=0, **stated):
    """Every draw has the same curves, but for ROAS, which is log-normal with this mean and log SD."""
    fit = prior_fit(panel, ModelSettings(saturation="hill"), draws)
    noise = np.random.default_rng(seed).standard_normal(fit.values["roas"].shape)
    values = {"carryover": 1e-9, "half_saturation": 1.0, "slope": 1.0, "demand_power": 0.0} | stated
    values["roas"] = np.array(roas) * np.exp(np.array(spread) * noise - np.array(spread) ** 2 / 2)
    full = {
        name: np.broadcast_to(each, fit.values[name].shape).astype(float) for name, each in values.items()
    }
    return replace(fit, values=fit.values | full)


def plan_of(fit, unlimited=False, **settings):
    """An unlimited move is past what a user may type, so it skips validation."""
    lifted = {"max_move_untested": 100} if unlimited else {}
    return make_plan(fit, PlanSettings(**settings).model_copy(update=lifted))


def tables_of(plan):
    tables = describe(plan, 0.9).tables
    return tables["plan"].set_index("channel"), tables["plan_summary"].iloc[0]


def hill_gain(current, roas, spend, half=1.0, slope=1.0):
    """The closed form, for steady spend: the outcome at `spend` less the outcome at `current`."""

    def curve(multiple):
        return multiple**slope / (multiple**slope + np.asarray(half) ** slope)

    current, slope = np.asarray(current, float), np.asarray(slope)
    return (current * roas * (curve(spend / current) / curve(1.0) - 1)).sum(axis=-1)

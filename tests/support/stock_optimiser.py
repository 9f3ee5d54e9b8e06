"""Our plan beside PyMC-Marketing's optimiser, on the same curves."""

from dataclasses import replace

import numpy as np

from mmm_pipeline.analysis.plan import make_plan
from mmm_pipeline.config.model import ModelSettings
from mmm_pipeline.config.plan import PlanSettings
from mmm_pipeline.model import prior_fit

WEEKS = 13


def as_our_fit(stock, panel):
    """The stock model's posterior curves, draw for draw, in a Fit."""
    posterior = stock.idata.posterior.sel(channel=list(panel.channels))
    alpha, lam, beta = (
        posterior[name].transpose("chain", "draw", "channel").to_numpy().reshape(-1, len(panel.channels))
        for name in ("adstock_alpha", "saturation_lam", "saturation_beta")
    )
    settings = ModelSettings(form="additive", saturation="logistic", max_lag=stock.adstock.l_max - 1)
    fit = prior_fit(panel, settings, len(alpha))
    scale, media = stock.scalers["_channel"].sel(channel=list(panel.channels)).to_numpy(), fit.design.media
    curves = {
        "carryover": alpha,
        "half_saturation": np.log(3) * scale / (lam * media.unit[:, 0, 0]),
        "demand_power": 0 * fit.values["demand_power"],
        "coefficient": beta * float(stock.scalers["_target"]) / media.size[0],
    }
    return replace(fit, values=fit.all_values() | curves)


def shared_case(stock, panel, weekly, move):
    """Each optimiser's weekly plan and its gain over `weekly`, by the stock optimiser's objective.

    The stock optimiser spends evenly and assumes no spend after the plan, as ours does after a dark quarter.
    """
    import pandas as pd
    import xarray as xr

    weeks = pd.date_range(panel.weeks[-1], periods=WEEKS + 1, freq="7D")
    optimiser = stock.budget_optimizer(weeks[1], weeks[-1])
    by_name = dict(zip(panel.channels, weekly, strict=True))
    bounds = {name: (spend * max(1 - move, 0), spend * (1 + move)) for name, spend in by_name.items()}
    found = optimiser.allocate_budget(weekly.sum(), bounds).budgets
    plans = {"stock": found.sel(channel=list(panel.channels)).to_numpy()}
    settings = PlanSettings(
        baseline={name: spend * WEEKS for name, spend in by_name.items()},
        max_move_untested=move,
        max_loss_chance=1,
    )
    fit = as_our_fit(stock, panel)
    plans["ours, noise_guard 0"] = make_plan(fit, settings.changed({"noise_guard": 0})).planned / WEEKS
    plans["ours, by default"] = make_plan(fit, settings).planned / WEEKS

    def objective(plan):
        return float(optimiser.evaluate_plan(xr.DataArray(plan, {"channel": list(panel.channels)})).utility)

    return {name: (plan, objective(plan) - objective(weekly)) for name, plan in plans.items()}


def after_a_dark_quarter(panel):
    return replace(panel, spend=np.concatenate([panel.spend[:-WEEKS], 0 * panel.spend[-WEEKS:]]))

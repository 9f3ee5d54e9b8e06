"""Stock PyMC-Marketing, set up as its guide to unobserved confounders and lift tests advises."""

import logging
import time
import warnings
from collections.abc import Sequence
from typing import Any

import arviz as az
import numpy as np
import pandas as pd
import xarray as xr
from pymc_extras.prior import Prior
from pymc_marketing.hsgp_kwargs import HSGPKwargs
from pymc_marketing.mmm import MMM, GeometricAdstock, LogisticSaturation

from ..anchors import Anchor
from ..model.diagnostics import MAX_RHAT, MIN_ESS
from ..panel import Floats, Panel
from ..simulate import Business
from .estimate import Estimate, best_plan, roas_summary

LAGS = 8
SAMPLER: dict[str, Any] = {
    "chains": 2,
    "draws": 500,
    "tune": 500,
    "target_accept": 0.9,
    "nuts_sampler": "nutpie",
}


def stock_data(panel: Panel) -> tuple[pd.DataFrame, pd.Series]:
    """X and y. The library scales spend and outcome itself, and leaves the controls to its user."""
    frame = panel.to_frame()
    for name in panel.controls:
        frame[name] = (frame[name] - frame[name].mean()) / frame[name].std()
    keys = ["week"] if panel.is_national else ["week", "geo"]
    return frame[[*keys, *panel.paid, *panel.controls]], frame["outcome"]


def stock_model(
    panel: Panel, anchors: Sequence[Anchor] = (), *, lags: int = LAGS, season_order: int = 3
) -> MMM:
    """Built, with a time-varying intercept, spend shares as priors, and dated `lift` anchors as lift tests."""
    geo = () if panel.is_national else ("geo",)
    spend = panel.spend.sum(axis=(0, 1))[np.isin(panel.channels, panel.paid)]
    shares = xr.DataArray(spend / spend.sum(), dims="channel")
    model = MMM(
        date_column="week",
        channel_columns=list(panel.paid),
        control_columns=list(panel.controls) or None,
        target_column="outcome",
        dims=geo,
        adstock=GeometricAdstock(l_max=lags),
        saturation=LogisticSaturation(),
        yearly_seasonality=season_order,
        time_varying_intercept=True,
        model_config={
            "likelihood": Prior("Normal", sigma=Prior("HalfNormal", sigma=2), dims=("date", *geo)),
            "gamma_fourier": Prior("Normal", mu=0, sigma=2, dims="fourier_mode"),
            "intercept_tvp_config": HSGPKwargs(
                m=100, L=None, eta_lam=1.0, ls_mu=5.0, ls_sigma=10.0, cov_func=None
            ),
            "adstock_alpha": Prior("Beta", alpha=2, beta=3, dims="channel"),
            "saturation_lam": Prior("Gamma", alpha=2, beta=2, dims="channel"),
            "saturation_beta": Prior("HalfNormal", sigma=shares, dims=("channel", *geo)),
        },
    )
    model.build_model(*stock_data(panel))
    if anchors:
        model.add_lift_test_measurements(pd.DataFrame(map(_weekly_lift, anchors)))
    return model


def fit_stock(model: MMM, panel: Panel, **sampler: Any) -> MMM:
    logging.getLogger("pymc").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        model.fit(*stock_data(panel), random_seed=0, progressbar=False, **SAMPLER | sampler)
    return model


def stock_roas(model: MMM, panel: Panel) -> xr.DataArray:
    """(chain, draw, channel): contribution over spend in the modelled period, as ours is."""
    contribution = model.fit_result["channel_contribution"] * model.scalers["_target"]
    total = contribution.sum([dim for dim in contribution.dims if dim not in ("chain", "draw", "channel")])
    spend = panel.spend.sum(axis=(0, 1))[np.isin(panel.channels, panel.paid)]
    return total.sel(channel=list(panel.paid)).transpose("chain", "draw", "channel") / spend


def stock_contribution(model: MMM, spend: Floats) -> Floats:
    """(draw, channel): a national model's total contribution under (week, channel) spend."""
    posterior = az.extract(model.idata, var_names=["adstock_alpha", "saturation_lam", "saturation_beta"]).sel(
        channel=model.channel_columns
    )
    alpha, lam, beta = (
        values.transpose("sample", "channel").to_numpy() for values in posterior.data_vars.values()
    )
    lags = model.adstock.l_max
    weights = alpha[..., None] ** np.arange(lags)
    scaled = np.pad(
        spend / model.scalers["_channel"].sel(channel=model.channel_columns).to_numpy(),
        [(lags - 1, 0), (0, 0)],
    )
    windows = np.lib.stride_tricks.sliding_window_view(scaled, lags, axis=0)[..., ::-1]
    stock = np.einsum("wcl,dcl->wdc", windows, weights / weights.sum(axis=-1, keepdims=True))
    return (beta * np.tanh(lam * stock / 2)).sum(axis=0) * float(model.scalers["_target"])


def estimate_with_peer(business: Business, anchors: Sequence[Anchor]) -> Estimate:
    panel, started = business.panel, time.perf_counter()
    model = fit_stock(stock_model(panel, anchors), panel)
    roas, current = stock_roas(model, panel), business.current_plan[:, 0]
    after = np.tile(current.mean(axis=0), (LAGS, 1))
    grid = np.linspace(0.6, 1.4, 17)
    curves = np.array(
        [
            stock_contribution(model, np.vstack([panel.spend[-LAGS:, 0], m * current, after])).mean(axis=0)
            for m in grid
        ]
    )
    smooth = [np.polynomial.Polynomial.fit(grid, curve, 5) for curve in curves.T]
    plan = best_plan(
        lambda multiples: sum(f(m) for f, m in zip(smooth, multiples, strict=True)), current.sum(axis=0)
    )
    named = roas.to_dataset(name="roas")
    ess = float(az.ess(named)["roas"].min())
    return Estimate(
        **roas_summary(roas.to_numpy().reshape(-1, len(panel.paid))),
        bold_plan=plan.tolist(),
        converged=ess >= MIN_ESS and float(az.rhat(named)["roas"].max()) <= MAX_RHAT,
        ess=ess,
        seconds=time.perf_counter() - started,
    )


def _weekly_lift(anchor: Anchor) -> dict[str, object]:
    """The library's lift rows are per week at steady state, so the totals are spread over the test's weeks."""
    if not (anchor.start and anchor.end and anchor.spend and anchor.se):
        raise ValueError(f"{anchor.id} is not a dated lift test")
    weeks = ((anchor.end - anchor.start).days + 1) / 7
    change = anchor.spend / weeks
    return {
        "channel": anchor.channels[0],
        "x": change * anchor.spend_low / (anchor.spend_high - anchor.spend_low),
        "delta_x": change,
        "delta_y": anchor.estimate / weeks,
        "sigma": anchor.se / weeks,
    }

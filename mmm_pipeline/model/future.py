"""The weeks after the panel, on the model's scale."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..panel import Floats, Panel
from .cells import Cells
from .control_forecast import control_forecast
from .design import Design
from .gaps import on_file
from .levels import latest_ratio

RECENT_WEEKS = 13


@dataclass(frozen=True, eq=False)
class FuturePanel(Panel):
    """`assumed` is (week, geo, control): which of the controls' values are forecasts."""

    assumed: NDArray[np.bool_] | None = None

    def select_weeks(self, weeks: slice) -> Panel:
        assumed = None if self.assumed is None else self.assumed[weeks]
        return replace(cast(FuturePanel, super().select_weeks(weeks)), assumed=assumed)


def future_panel(design: Design, spend: Floats, control_values: Floats | None = None) -> Panel:
    """Spend buys exposure at today's prices, and organic media go on. A control that is NaN is forecast."""
    panel, weeks = design.panel, len(spend)
    exposure = assumed = None
    if panel.exposure is not None:
        organic, lately = (
            np.isin(panel.channels, panel.organic),
            panel.exposure[on_file(panel)][-RECENT_WEEKS:],
        )
        exposure = np.where(organic, lately.mean(axis=0), spend * exposure_per_spend(design))
    if panel.controls:
        expected = control_forecast(panel).expected(weeks)
        given = np.nan * expected if control_values is None else control_values
        assumed = np.isnan(given)
        control_values = np.where(assumed, expected, given)
    return FuturePanel(
        weeks=pd.date_range(panel.weeks[-1], periods=weeks + 1, freq="7D")[1:],
        channels=panel.channels,
        outcome=np.full(spend.shape[:2], np.nan),
        spend=spend,
        geos=panel.geos,
        controls=panel.controls,
        control_values=control_values if panel.controls else None,
        organic=panel.organic,
        exposure=exposure,
        population=panel.population,
        assumed=assumed,
    )


def control_doubt(design: Design, coming: Panel, draws: int) -> Floats | float:
    """(draw, week, geo): the factor by which the outcome moves if the forecast controls miss as they have before.

    Each draw takes the misses from one earlier date, of all controls and weeks together, with either sign.
    """
    if not isinstance(coming, FuturePanel) or coming.assumed is None or not coming.assumed.any():
        return 1.0
    drivers, misses = (
        design.drivers,
        control_forecast(design.panel).errors(len(coming.weeks)) * coming.assumed,
    )

    def log_demand(miss: Floats) -> Floats:
        return drivers.log_demand_at(
            drivers.at(replace(coming, control_values=np.asarray(coming.control_values) + miss))
        ).T

    moves = np.array([log_demand(miss) for miss in misses]) - log_demand(0 * misses[0])
    rng = np.random.default_rng(design.settings.sampler.seed + 4)
    factors = np.exp(np.concatenate([moves, -moves]))[
        rng.permutation(max(draws, 2 * len(moves))) % (2 * len(moves))
    ]
    return np.asarray(factors / factors.mean(axis=0))[:draws]


def exposure_per_spend(design: Design) -> Floats:
    """(geo, channel): what a unit of money buys today. Geos keep their prices' proportions of the last year."""
    panel, rates = design.panel, design.media.exposure_per_spend.T.copy()
    if panel.exposure is None:
        return rates
    bought = np.maximum(panel.exposure, 0).sum(axis=1)
    at_usual_prices = (np.maximum(panel.spend, 0) * rates).sum(axis=1)
    for channel, paid in enumerate(at_usual_prices.T):
        # Exposure and its invoice can fall in different weeks, so a week with either one counts.
        ran = (paid > 0) | (bought[:, channel] > 0)
        if (change := latest_ratio(bought[ran, channel], paid[ran], RECENT_WEEKS)) > 0:
            rates[:, channel] *= change
    return rates


def cells_of(design: Design, coming: Panel) -> Cells:
    """The cells of the weeks right after the panel, with the past carrying in."""
    media = design.media

    def lagged(past: Floats, ahead: Floats) -> Floats:
        return media.lagged(np.concatenate([past, ahead], axis=-1))[:, :, len(design.panel.weeks) :]

    return Cells(
        exposure=lagged(media.with_lead_in(media.exposure), media.scaled(coming)),
        size=design.history.size,
        log_demand=design.drivers.log_demand_at(design.drivers.at(coming))[None],
        log_frequency=lagged(media.padded(media.log_frequency), media.relative_frequency(coming)),
        covariates=design.covariates(coming),
    )

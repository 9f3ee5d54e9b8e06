"""The weeks after the panel, on the model's scale."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..panel import Floats, Panel
from .cells import Cells
from .design import Design
from .gaps import on_file

RECENT_WEEKS = 13


def future_panel(design: Design, spend: Floats, control_values: Floats | None = None) -> Panel:
    panel, weeks = design.panel, len(spend)

    def as_lately(values: Floats) -> Floats:
        return np.repeat(_recent_mean(panel, values), weeks, axis=0)

    exposure = None
    if panel.exposure is not None:
        organic = np.isin(panel.channels, panel.organic)
        exposure = np.where(organic, as_lately(panel.exposure), spend * design.media.exposure_per_spend.T)
    if control_values is None and panel.control_values is not None:
        control_values = as_lately(panel.control_values)
    return replace(
        panel,
        weeks=pd.date_range(panel.weeks[-1], periods=weeks + 1, freq="7D")[1:],
        outcome=np.full(spend.shape[:2], np.nan),
        spend=spend,
        exposure=exposure,
        frequency=None,
        earlier_exposure=None,
        control_values=control_values,
    )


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


def plan_cells(design: Design, spend: Floats) -> tuple[Cells, Cells]:
    """The exposure that a plan buys, and the exposure before and after it, until its carryover has run out.

    Were nothing spent afterwards, the plan's carryover would fall on the steep foot of the curve and be overvalued.
    """
    after = np.repeat(_recent_mean(design.panel, design.panel.spend), design.media.max_lag, axis=0)
    whole, around = (
        cells_of(design, future_panel(design, np.concatenate([x, after]))) for x in (spend, 0 * spend)
    )
    return replace(whole, exposure=np.maximum(whole.exposure - around.exposure, 0)), around


def _recent_mean(panel: Panel, values: Floats) -> Floats:
    return values[on_file(panel)][-RECENT_WEEKS:].mean(axis=0, keepdims=True)

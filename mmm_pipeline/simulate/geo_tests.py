"""Geo tests that really run in a simulated business, and so show in its sales and its spend."""

from dataclasses import replace

import numpy as np

from ..panel import Floats, Panel
from .business import Business


def with_test(business: Business, first_week: int, weeks: int, multiples: Floats) -> Business:
    """Return the business had its geos spent these (geo, channel) multiples. Its luck stays the same."""
    panel, history = business.panel, business.history
    factor = np.ones(business.spend.shape)
    factor[history][first_week : first_week + weeks] = multiples
    spend = business.spend * factor
    change = (business.market.sales(spend) / business.market.sales(business.spend))[history]
    seen = replace(panel, outcome=panel.outcome * change, spend=panel.spend * factor[history])
    return replace(business, panel=seen, spend=spend)


def lost_profit(business: Business, tested: Business) -> float:
    """Return what the tests truly cost, carryover included."""
    sales = business.market.sales(business.spend) - tested.market.sales(tested.spend)
    return float(business.margin * sales.sum() - (business.spend - tested.spend).sum())


def summed_over_geos(panel: Panel) -> Panel:
    """Return the national panel of a simulated business, whose controls are the same in every geo."""
    outcome, spend = (values.sum(axis=1, keepdims=True) for values in (panel.outcome, panel.spend))
    controls = None if panel.control_values is None else panel.control_values[:, :1]
    return Panel(
        panel.weeks, panel.channels, outcome, spend, controls=panel.controls, control_values=controls
    )

"""What each channel contributed, by week or by geo, in parts that add up to the one total in the ROAS table.

That total is a posterior median, and medians do not add up. So it is shared out by each part's mean share.
"""

from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from ..model import Fit
from ..model.batches import in_batches, unfolded
from ..panel import Floats

_CELL_DRAWS = 10_000
_FEWEST_DRAWS = 200
_WEEKLY: WeakKeyDictionary[Fit, Floats] = WeakKeyDictionary()


def shared_out(fit: Fit, parts: Floats) -> Floats:
    """(part, channel): each channel's median contribution, shared out as its (draw, part, channel) `parts` are."""
    totals = parts.sum(axis=1, keepdims=True)
    return np.median(fit.contribution, axis=0) * (parts / np.where(totals != 0, totals, np.inf)).mean(axis=0)


def weekly_draws(fit: Fit) -> Floats:
    """(draw, week, channel), over all geos, in the week in which the outcome came. A large panel gets fewer draws."""
    if fit not in _WEEKLY:
        fit.all_values()  # Solved once, and not again in each batch.
        few = fit.thin(max(_CELL_DRAWS // fit.panel.spend[0].size, _FEWEST_DRAWS))
        cells = unfolded(fit.design.history)
        batches = in_batches(
            lambda draws: few.select(draws).contributions(cells).sum(axis=2), few.draws, cells.count
        )
        _WEEKLY[fit] = np.concatenate(batches).mT
    return _WEEKLY[fit]


def decomposition_table(fit: Fit) -> pd.DataFrame:
    """The fit's decomposition with these contributions in place of its means. The baseline takes the difference."""
    table = fit.decomposition()
    channels, weekly = table["kind"] == "channel", shared_out(fit, weekly_draws(fit))
    means = table.loc[channels, "value"].to_numpy().reshape(weekly.T.shape)
    table.loc[table["kind"] == "baseline", "value"] += means.sum(axis=0) - weekly.sum(axis=1)
    table.loc[channels, "value"] = weekly.T.ravel()
    return table

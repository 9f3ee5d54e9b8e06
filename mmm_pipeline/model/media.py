"""Exposure on the model's scale."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from ..config.model import ModelSettings
from ..panel import LEAST_ACTIVE_WEEKS, Floats, Panel
from .adjustments import Adjustments

# Spend before the first week that is not on file is taken to be the mean of this many first weeks.
LEAD_IN_WEEKS = 4
RECENT_WEEKS = 52
_RATE_WEEKS = 27


@dataclass(frozen=True, eq=False)
class Media:
    """The panel's media with axes (channel, geo, week), per head, in units of a usual active week."""

    panel: Panel
    settings: ModelSettings
    adjustments: Adjustments = field(default_factory=Adjustments)

    @cached_property
    def size(self) -> Floats:
        """(geo,): the mean outcome."""
        return np.nanmean(self.panel.outcome, axis=0)

    @cached_property
    def lag_mask(self) -> Floats:
        """(channel, lag): 1 up to the channel's longest lag."""
        longest = np.array([self.settings.of_channel(name, "max_lag") for name in self.panel.channels])
        return (np.arange(longest.max() + 1) <= longest[:, None]).astype(float)

    @property
    def max_lag(self) -> int:
        return self.lag_mask.shape[1] - 1

    @cached_property
    def unit(self) -> Floats:
        """(channel, geo, 1): the exposure that counts as one."""
        heads = self.size if self.panel.population is None else self.panel.population
        exposure = _raw_exposure(self.panel)
        # Over all heads at once, so that a small geo with a large budget cannot set the scale.
        active = (exposure > 0).sum(axis=-1) @ heads
        usual = np.divide(exposure.sum(axis=(1, 2)), active, out=np.ones(len(active)), where=active > 0)
        return (usual[:, None] * heads)[..., None]

    @cached_property
    def exposure(self) -> Floats:
        """A channel that follows the outcome has its share of the outcome, smoothed, in place of its own swings."""
        exposure = self.scaled(self.panel)
        for i in map(self.panel.channels.index, self.adjustments.followers):
            relative = np.where(self.panel.outcome > 0, self.panel.outcome / self.size, np.nan)
            rate = (
                pd.DataFrame(exposure[i].T / relative)
                .rolling(_RATE_WEEKS, min_periods=1, center=True)
                .median()
            )
            exposure[i] = rate.ffill().bfill().fillna(0).to_numpy().T * (exposure[i] > 0)
        return exposure

    @cached_property
    def log_frequency(self) -> Floats:
        return self.relative_frequency(self.panel)

    @cached_property
    def basis_spend(self) -> Floats:
        """(channel,): what `roas` is a return on. For an organic channel, the whole outcome, making it a share."""
        spend = np.maximum(self.panel.spend.sum(axis=(0, 1)), 0)
        organic = np.isin(self.panel.channels, self.panel.organic)
        return np.where(organic, self.size.sum() * len(self.panel.weeks), spend) * self.exposure.any(
            axis=(1, 2)
        )

    @cached_property
    def unmeasured(self) -> tuple[str, ...]:
        active = (self.exposure[..., ~self.panel.excluded].sum(axis=1) > 0).sum(axis=1)
        known = (active >= LEAST_ACTIVE_WEEKS) & (self.basis_spend > 0)
        known &= ~np.isin(self.panel.channels, self.adjustments.followers)
        return tuple(name for name, seen in zip(self.panel.channels, known, strict=True) if not seen)

    @cached_property
    def exposure_per_spend(self) -> Floats:
        """(channel, geo): what money bought in the last year, or else before, or else in the other geos."""
        exposure, spend = _raw_exposure(self.panel), np.maximum(self.panel.spend.T, 0)
        rate = np.zeros(exposure.shape[:2])
        for axes, weeks in product([(1, 2), (2,)], [slice(None), slice(-RECENT_WEEKS, None)]):
            bought, paid = (
                values[..., weeks].sum(axes, keepdims=True)[..., 0] for values in (exposure, spend)
            )
            np.divide(bought, paid, out=rate, where=paid > 0)
        return rate

    def scaled(self, panel: Panel) -> Floats:
        return _raw_exposure(panel) / self.unit

    def relative_frequency(self, panel: Panel) -> Floats:
        """The log of frequency over the channel's usual one, and zero where there is none."""
        if panel.frequency is None or self.panel.frequency is None:
            return np.zeros(panel.spend.T.shape)
        usual = np.ma.log(np.ma.masked_invalid(self.panel.frequency)).mean(axis=(0, 1))
        return np.ma.filled(np.ma.log(np.ma.masked_invalid(panel.frequency)) - usual, 0.0).T

    def with_lead_in(self, exposure: Floats, place: Any = slice(None)) -> Floats:
        """Return the exposure after that of the weeks before the panel. `place` picks its channels and geos."""
        if self.panel.earlier_exposure is None:
            return self.padded(exposure)
        earlier = (np.maximum(self.panel.earlier_exposure, 0).T / self.unit)[place]
        whole = self.padded(np.concatenate([earlier, exposure], axis=-1))
        return whole[..., earlier.shape[-1] :]

    def padded(self, series: Floats) -> Floats:
        lead_in = series[..., :LEAD_IN_WEEKS].mean(axis=-1, keepdims=True)
        return np.concatenate([np.repeat(lead_in, self.max_lag, axis=-1), series], axis=-1)

    def lagged(self, with_lead_in: Floats) -> Floats:
        """A view with a last axis of lags, the same week first."""
        return sliding_window_view(with_lead_in, self.max_lag + 1, axis=-1)[..., ::-1]


def _raw_exposure(panel: Panel) -> Floats:
    # A refund is not negative advertising.
    return np.maximum(panel.spend if panel.exposure is None else panel.exposure, 0).T

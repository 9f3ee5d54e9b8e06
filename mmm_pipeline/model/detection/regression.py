"""A quick regression of weekly series, with a smooth trend and errors that remember last week."""

import numpy as np

from ...panel import Floats
from ..media import Media

# Below this share of a usual week, a channel is as good as dark.
DARK = 0.05
_WEEKS_A_BEND = 26
_MOST_BENDS = 12


def stock(media: Media, carryover: float) -> Floats:
    """Return the (channel, geo, week) exposure after a geometric carryover."""
    weights = carryover ** np.arange(media.max_lag + 1.0)
    return media.lagged(media.with_lead_in(media.exposure)) @ weights / weights.sum()


def responses(media: Media) -> Floats:
    """Return each channel's (geo, week) response at a usual carryover and curve."""
    carried = stock(media, 0.35)
    return carried / (1.5 + carried)


def budget(exposure: Floats) -> Floats:
    """Return by (geo, week) how far the channels that are on air run above their usual level, as a sign of demand."""
    on_air = exposure > DARK
    logs = np.log(np.where(on_air, exposure, 1.0))
    usual = logs.sum(axis=-1, keepdims=True) / np.maximum(on_air.sum(axis=-1, keepdims=True), 1)
    return ((logs - usual) * on_air).sum(axis=0) / np.maximum(on_air.sum(axis=0), 1)


def trend(geos: int, weeks: int) -> Floats:
    """Return (term, geo, week) cosines that can follow a slow trend."""
    waves = np.arange(1, min(weeks // _WEEKS_A_BEND, _MOST_BENDS) + 1)
    return np.repeat(np.cos(np.pi * np.outer(waves, np.arange(weeks) + 0.5) / weeks)[:, None], geos, axis=1)


def innovations(series: Floats, seen: np.ndarray, memory: float) -> Floats:
    """Return (..., geo, week) series less each geo's mean and what last week foretold, and zero where not `seen`."""
    series = np.where(seen, series, 0.0)
    usable = seen & np.pad(seen[:, :-1], [(0, 0), (1, 0)])
    fresh = (series - memory * np.roll(series, 1, axis=-1)) * usable
    return (fresh - fresh.sum(axis=-1, keepdims=True) / np.maximum(usable.sum(axis=-1), 1)[:, None]) * usable


def left_by(regressors: Floats, series: Floats) -> Floats:
    """Return what (term, geo, week) regressors leave of (..., geo, week) series."""
    columns = regressors.reshape(len(regressors), -1)
    flat = series.reshape(-1, columns.shape[1])
    slopes = np.linalg.lstsq(columns @ columns.T, columns @ flat.T, rcond=1e-10)[0]
    return (flat - slopes.T @ columns).reshape(series.shape)


def memory_of(regressors: Floats, series: Floats, seen: np.ndarray) -> float:
    """Return the weekly autocorrelation of what the regressors leave."""
    left = left_by(innovations(regressors, seen, 0.0), innovations(series, seen, 0.0))
    return float(np.clip((left[:, 1:] * left[:, :-1]).sum() / ((left**2).sum() + 1e-12), 0.0, 0.9))

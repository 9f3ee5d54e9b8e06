"""What each channel returned, with intervals."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ..model import Fit
from ..panel import Floats
from .contributions import shared_out


def summarise(name: str, draws: Floats, interval: float) -> dict[str, Floats]:
    """The columns `name` (the median), `name_low` and `name_high`, over the first axis."""
    median, low, high = np.quantile(draws, [0.5, (1 - interval) / 2, (1 + interval) / 2], axis=0)
    return {name: median, f"{name}_low": low, f"{name}_high": high}


def expected(name: str, draws: Floats, interval: float) -> dict[str, Floats]:
    """The columns `name` (the mean), `name_low` and `name_high`, over the first axis."""
    return summarise(name, draws, interval) | {name: draws.mean(axis=0)}


def roas_table(fits: Iterable[Fit], interval: float, *, counts: bool = False) -> pd.DataFrame:
    """A row for each model and channel. An organic channel has a contribution only; `counts` adds CPA."""
    return pd.concat([_of_fit(fit, interval, counts) for fit in fits], ignore_index=True)


def geo_roas_table(fits: Iterable[Fit], interval: float) -> pd.DataFrame:
    """A row for each model, geo and paid channel that spent there."""
    frames = []
    for fit in fits:
        spend = fit.panel.spend.sum(axis=0)
        geo, channel = np.nonzero(spend > 0)
        contribution = fit.geo_contribution[:, geo, channel]
        columns = {
            "model": fit.name,
            "geo": np.array(fit.panel.geos)[geo],
            "channel": np.array(fit.panel.channels)[channel],
            "spend": spend[geo, channel],
        }
        own = summarise("contribution", contribution, interval)
        own["contribution"] = shared_out(fit, fit.geo_contribution)[geo, channel]
        columns |= {
            key.replace("contribution", "roas"): each / spend[geo, channel] for key, each in own.items()
        }
        frames.append(pd.DataFrame(columns | own))
    return pd.concat(frames, ignore_index=True)


def _of_fit(fit: Fit, interval: float, counts: bool) -> pd.DataFrame:
    channels = fit.panel.channels
    columns = {
        "model": fit.name,
        "channel": channels,
        "spend": fit.panel.spend.sum(axis=(0, 1)),
        **summarise("roas", fit.roas, interval),
        **summarise("total_roas", fit.total_roas, interval),
        **summarise("downstream_cost", fit.downstream_cost, interval),
        **summarise("marginal_roas", fit.marginal_roas, interval),
        **summarise("contribution", fit.contribution, interval),
        **(summarise("cpa", 1 / fit.roas, interval) if counts else {}),
        "carryover": np.median(fit.carryover, axis=0),
        "ess": fit.diagnostics.ess,
        "measured": [name not in fit.unmeasured for name in channels],
    }
    return pd.DataFrame(columns)

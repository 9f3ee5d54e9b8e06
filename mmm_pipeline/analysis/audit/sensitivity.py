"""ROAS, the ranking and the plan, were every anchor's error tighter or looser."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ...config import Settings
from ...model import Fit
from ..plan import Plan, make_plan
from ..roas import summarise

ERROR_SCALES = (0.5, 1.0, 2.0)


def sensitivity_tables(fits: Mapping[float, Fit], plan: Plan, settings: Settings) -> dict[str, pd.DataFrame]:
    """`fits` has a fit for each of `ERROR_SCALES`, and `plan` is that of the errors as stated."""
    panel = plan.fit.panel
    names = [name for name in panel.paid if name not in plan.fit.unmeasured]
    measured = np.isin(panel.channels, names)
    levels, rankings = [], []
    for scale, fit in fits.items():
        roas = fit.roas[:, measured]
        own = make_plan(fit, settings.plan) if scale != 1 and fit.anchors else plan
        columns = {
            **summarise("roas", roas, settings.interval),
            "chance_best": (roas == roas.max(axis=1, keepdims=True, initial=0)).mean(axis=0),
            "planned_spend": own.planned[measured],
        }
        levels.append(pd.DataFrame({"error_scale": scale, "channel": names} | columns))
        pairs = {"channel": np.repeat(names, len(names)), "other": np.tile(names, len(names))}
        chance = (roas[:, :, None] > roas[:, None, :]).mean(axis=0).ravel()
        rankings.append(pd.DataFrame({"error_scale": scale, **pairs, "chance": chance}))
    ranking = pd.concat(rankings)
    return {
        "sensitivity": pd.concat(levels, ignore_index=True),
        "sensitivity_ranking": ranking[ranking["channel"] != ranking["other"]].reset_index(drop=True),
    }

"""What calibration moved: each channel's credit, and the slope of its curve."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...config import Settings
from ...model import Fit
from ..plan import Plan, make_plan
from ..roas import summarise


def balloon_table(calibrated: Fit, unanchored: Fit, naive: Fit) -> pd.DataFrame:
    """From naive to calibrated in two steps: the bias terms alone, then the experiments."""
    before, between, after = (fit.contribution.mean(axis=0) for fit in (naive, unanchored, calibrated))
    return pd.DataFrame(
        {
            "channel": calibrated.panel.channels,
            "naive": before,
            "unanchored": between,
            "calibrated": after,
            "moved_by_bias_terms": between - before,
            "moved_by_experiments": after - between,
            "tested": _tested(calibrated),
        }
    )


def level_slope_tables(
    calibrated: Fit, naive: Fit, plan: Plan, settings: Settings
) -> dict[str, pd.DataFrame]:
    """The refitted curves beside the naive ones at the same ROAS, so that only their shapes differ."""
    rescaled = _at_level_of(calibrated, naive)
    plans = {"refitted": plan, "rescaled": make_plan(rescaled, settings.plan, tested=plan.tested)}
    panel = calibrated.panel
    table = pd.DataFrame(
        {
            "channel": panel.channels,
            "tested": _tested(calibrated),
            "naive_roas": np.median(naive.roas, axis=0),
            "roas": np.median(calibrated.roas, axis=0),
            "marginal_refitted": np.median(calibrated.marginal_roas, axis=0),
            "marginal_rescaled": np.median(rescaled.marginal_roas, axis=0),
            **{f"planned_{curves}": each.planned for curves, each in plans.items()},
        }
    )
    gains = np.column_stack([each.gain_under(calibrated) for each in plans.values()])
    values = {
        "curves": list(plans),
        **summarise("gain", gains, settings.interval),
        "gain": gains.mean(axis=0),
    }
    measured = table["channel"].isin(set(panel.paid) - set(calibrated.unmeasured))
    return {"level_slope": table[measured].reset_index(drop=True), "level_slope_plans": pd.DataFrame(values)}


def _at_level_of(calibrated: Fit, naive: Fit) -> Fit:
    draws = min(calibrated.draws, naive.draws)
    values, roas = naive.thin(draws).all_values(), calibrated.thin(draws).values["roas"]
    scale = roas / values["roas"]
    scaled = {
        "roas": roas,
        "coefficient": values["coefficient"] * scale,
        "geo_contribution": values["geo_contribution"] * scale[..., None],
    }
    return replace(naive.thin(draws), values=values | scaled)


def _tested(fit: Fit) -> list[bool]:
    return [any(name in anchor.channels for anchor in fit.anchors) for name in fit.panel.channels]

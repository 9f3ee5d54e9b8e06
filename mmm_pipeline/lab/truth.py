"""One run's results beside the truth of its simulated business."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..anchors import Anchor
from ..simulate import Business


def beside_truth(
    business: Business, tests: Sequence[Anchor], roas: pd.DataFrame, plan: pd.DataFrame
) -> tuple[pd.DataFrame, str]:
    """Naive, calibrated and true ROAS by channel, and a line on the errors and on what the plan really gains."""
    channels = list(business.panel.channels)
    naive, calibrated = (
        roas[roas["model"] == name].set_index("channel").loc[channels] for name in ("naive", "calibrated")
    )
    tested = {name for test in tests for name in test.channels}
    table = pd.DataFrame(
        {
            "channel": channels,
            "tested": ["yes" if name in tested else "no" for name in channels],
            "naive": naive["roas"].to_numpy(),
            "calibrated": calibrated["roas"].to_numpy(),
            "interval": [f"{row.roas_low:.2f} to {row.roas_high:.2f}" for row in calibrated.itertuples()],
            "truth": business.roas,
        }
    )
    errors = {name: np.abs(np.log(table[name] / table["truth"])).mean() for name in ("naive", "calibrated")}
    planned = plan.set_index("channel").loc[channels]
    gain = business.gain((planned["planned_spend"] / planned["current_spend"]).fillna(1).to_numpy())
    return table, (
        f"Mean absolute log error: naive {errors['naive']:.2f}, calibrated {errors['calibrated']:.2f}. "
        f"In truth, the plan changes revenue by {gain:+,.0f}."
    )

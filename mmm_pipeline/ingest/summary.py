"""What was understood of a project's data, for people."""

import numpy as np
import pandas as pd

from .reading import Reading
from .wording import amount, counted, listing, week_ranges


def describe(reading: Reading) -> str:
    panel, settings = reading.panel, reading.settings
    lines = [
        f"{settings.name}: {counted(len(panel.weeks), 'week')} from {panel.first_day:%A} {panel.first_day} "
        f"to {panel.last_day}",
        f"Outcome: {settings.outcome_label or settings.sales.outcome} ({settings.outcome_kind}), "
        f"{amount(np.nansum(panel.outcome))} in all",
        *([f"Left out: {week_ranges(reading.weeks.starts[panel.excluded])}"] if panel.excluded.any() else []),
        f"Geos: {listing(panel.geos, 12)}",
        f"Controls: {listing(panel.controls, 12) or 'none'}",
    ]
    return "\n".join(lines)


def channel_table(reading: Reading) -> pd.DataFrame:
    """Return each channel's total spend, the weeks in which it ran, and what the model takes as its exposure."""
    panel, rows = reading.panel, []
    for index, name in enumerate(panel.channels):
        spend = panel.spend[..., index]
        exposure = spend if panel.exposure is None else panel.exposure[..., index]
        ran = panel.weeks[(exposure > 0).any(axis=1)].strftime("%Y-%m-%d")
        has_reach = panel.frequency is not None and not np.isnan(panel.frequency[..., index]).all()
        measure = (
            "spend" if np.array_equal(spend, exposure) else "reach and frequency" if has_reach else "exposure"
        )
        rows.append(
            {
                "channel": name,
                "spend": float(spend.sum()),
                "weeks": len(ran),
                "first": min(ran, default=""),
                "last": max(ran, default=""),
                "measured by": "exposure (organic)" if name in panel.organic else measure,
            }
        )
    return pd.DataFrame(rows)

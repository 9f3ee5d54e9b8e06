"""The SQL that makes weeks agrees with working the same figures out day by day."""

import numpy as np
import pandas as pd
import pytest


@pytest.mark.parametrize("missing", ["previous", "zero"])
@pytest.mark.parametrize(("period", "frequency"), [("day", "D"), ("week", "W-WED"), ("month", "MS")])
def test_controls_with_gaps_match_a_daily_calculation(folder, period, frequency, missing):
    rng = np.random.default_rng(len(period + missing))
    edges = pd.date_range("2023-11-01", "2024-05-02", freq=frequency)  # They stop before the sales do.
    starts, lengths = edges[:-1], np.diff(edges) // np.timedelta64(1, "D")
    values = pd.Series(rng.uniform(2, 9, len(starts)).round(2))
    values[1:-1] = values[1:-1].mask(rng.random(len(starts) - 2) < 0.3)
    values[len(values) // 2] = np.nan
    folder.write(drivers=pd.DataFrame({"date": starts, "price": values, "coupons": values}))
    controls = ["price", {"coupons": {"column": "coupons", "rollup": "sum"}}]
    source = {"file": "drivers.csv", "date": "date", "period": period, "spread": True, "controls": controls}
    table = folder.table(controls=source | {"missing_controls": missing})

    filled = values.ffill() if missing == "previous" else values.fillna(0)
    by_period = pd.DataFrame({"price": filled / 7, "coupons": filled / lengths})
    daily = by_period.loc[by_period.index.repeat(lengths)].set_axis(pd.date_range(*edges[[0, -1]])[:-1])
    daily = daily.reindex(pd.to_datetime(folder.days))
    weekly = (daily.ffill() if missing == "previous" else daily).resample("W-SUN").sum()
    # The week in which the figures stop has values of its own, so nothing is carried into it.
    cut = (weekly.index >= edges[-1]) & (weekly.index - pd.Timedelta(days=6) < edges[-1])
    compared = ~cut | (missing == "zero")
    np.testing.assert_allclose(table[["price", "coupons"]][compared], weekly[compared])

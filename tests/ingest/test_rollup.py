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
    np.testing.assert_allclose(table[["price", "coupons"]], weekly)


def test_a_wide_file_of_many_columns_and_a_long_one_of_organic_channels_alone_are_summed(folder):
    wide = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, (140, 40)).round(2)).add_prefix("c")
    folder.write(wide=wide.assign(day=folder.days), ads=folder.ads.assign(cost=0, sends=folder.ads.cost))
    organic = folder.long | {"organic": ["google", "meta"], "exposure": "sends"}
    table = folder.table(spend=[{"file": "wide.csv", "date": "day", "channels": list(wide)}, organic])
    np.testing.assert_allclose(table[list(wide)], wide.groupby(wide.index // 7).sum())
    assert set(table["google"]) == {210}

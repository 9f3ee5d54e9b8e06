"""Readouts with known answers: a published test, and simulated ones."""

from datetime import timedelta

import numpy as np
import pandas as pd

from mmm_pipeline.config.experiments import GeoTest
from mmm_pipeline.experiments import read_geo_sales, read_test
from mmm_pipeline.experiments.geo_sales import GeoSales
from mmm_pipeline.experiments.noise import Z90
from mmm_pipeline.experiments.power import LEAST_WEEKS, GeoSplit
from tests.support.geo_worlds import WORLDS, geo_sales

FIRST_DAY = pd.Timestamp("2023-01-02")
TEST_WEEKS = 6
GEOS = tuple(f"geo {i}" for i in range(40))
LIFTS = (0.0, 0.02, 0.04, 0.07)


def published_test(folder):
    groups = pd.read_csv(folder / "geoassignment.csv")
    test = GeoTest(
        id="published",
        file="salesandcost.csv",
        date="date",
        geo="geo",
        outcome="sales",
        cost="cost",
        channel="search",
        design="heavy-up",
        treated=tuple(groups.loc[groups["geo.group"] == 2, "geo"].astype(str)),
        start="2015-02-16",
        end="2015-03-15",
    )
    return read_test(read_geo_sales(folder, test), test)


def simulated_test(seed, method):
    """Treats the proposed geos where the history is long enough for a proposal, and else the first twelve."""
    name, world = list(WORLDS.items())[seed % len(WORLDS)]
    week, start = world.periods_a_week, world.history_weeks * world.periods_a_week
    sales = geo_sales(np.random.default_rng(seed), world, len(GEOS), world.history_weeks + TEST_WEEKS)
    split = GeoSplit(GEOS, sales[:start].copy(), week, 0.3)
    is_proposed = world.history_weeks >= LEAST_WEEKS
    treated = split.treated if is_proposed else np.arange(len(GEOS)) < 12
    share = LIFTS[seed // len(WORLDS) % len(LIFTS)]
    lift = share * sales[start:, treated].sum()
    sales[start:, treated] *= 1 - share
    dates = pd.date_range(FIRST_DAY, periods=len(sales), freq=f"{7 // week}D")
    first = dates[start].date()
    test = GeoTest(
        id="test",
        file="simulated",
        date="",
        geo="",
        outcome="",
        channel="tv",
        design="holdout",
        method=method,
        treated=tuple(np.array(GEOS)[treated]),
        start=first,
        end=first + timedelta(weeks=TEST_WEEKS, days=-1),
    )
    readout = read_test(GeoSales("simulated", dates, week, GEOS, sales), test)
    return {
        "world": name,
        "lift": share,
        "covered": abs(readout.lift - lift) <= Z90 * readout.lift_se,
        "detected": readout.lift > Z90 * readout.lift_se,
        "predicted_power": split.precision(TEST_WEEKS).power(lift) if is_proposed else np.nan,
        "placebo_alarm": readout.checks[0].status != "pass",
    }


def simulated_tests(count, method="tbr", first_seed=1000):
    return pd.DataFrame([simulated_test(first_seed + i, method) for i in range(count)])


def power_by_lift(results):
    return results.dropna().groupby("lift")[["predicted_power", "detected"]].mean()

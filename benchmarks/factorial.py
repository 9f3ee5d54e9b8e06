"""Designs of several channels: their readings on real geo sales with planted effects, and their speed.

python -m benchmarks.factorial real [TESTS [FIRST_SEED]]
python -m benchmarks.factorial speed
"""

import resource
import subprocess
import sys
import tempfile
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.closed_loop import SETTINGS
from benchmarks.readout import MATCHED_MARKETS
from mmm_pipeline.config import Project
from mmm_pipeline.config.experiments import DesignedTest, GeoSalesSource
from mmm_pipeline.experiments import read_geo_sales
from mmm_pipeline.experiments.factorial.assignment import assign_arms, level_multiples
from mmm_pipeline.experiments.factorial.market import GeoMarket
from mmm_pipeline.experiments.factorial.readout import read_design_test
from mmm_pipeline.experiments.noise import Z90
from mmm_pipeline.ledger import GeoDesign, design_anchors
from mmm_pipeline.panel import Panel
from mmm_pipeline.simulate import WORLDS, simulate
from mmm_pipeline.simulate.project import geo_test_files, write_files

WEEKS, TEST_WEEKS = 13, 4


def planted_test(sales, seed, geos, effects):
    """A design for some of the real geos, on dates that differ by seed. Sales rise in line with the planted spend."""
    rng = np.random.default_rng(seed)
    chosen, count = np.sort(rng.choice(len(sales.geos), geos, replace=False)), min(geos // 4, 7)
    sales = replace(sales, geos=tuple(np.array(sales.geos)[chosen]), outcome=sales.outcome[:, chosen])
    weeks, day = pd.date_range(sales.dates[0], periods=WEEKS, freq="7D"), int(rng.integers(42, 64))
    national = np.nansum(sales.outcome[: 7 * WEEKS].reshape(WEEKS, -1), axis=1, keepdims=True)
    weekly_spend = 0.02 * national.mean()
    panel = Panel(weeks, tuple("abcdefg"[:count]), national, np.full((WEEKS, 1, count), weekly_spend))
    start, end = (sales.dates[at].date() for at in (day, day + 7 * TEST_WEEKS - 1))

    market = GeoMarket.of(sales, panel.select_weeks(slice(day // 7)), SETTINGS.experiments, start, ())
    arms = assign_arms(market.baseline, market.weight(TEST_WEEKS), market.spend_shares, rng)
    low, high = level_multiples(arms, market.spend_shares, np.full(count, 0.5))
    multiples = np.where(arms > 0, high, low)
    design = GeoDesign(market.baseline.weeks.geos, panel.channels, start, end, end, multiples)
    between = (high - low) * market.share * TEST_WEEKS * weekly_spend
    predicted = market.se_of(TEST_WEEKS, arms, np.ones(count, bool)) / between

    roas, outcome = effects * rng.uniform(0, 6, count), sales.with_likely_zeros()[0]
    extra = (multiples - 1) * market.spend_shares * weekly_spend / 7
    outcome[day : day + 7 * TEST_WEEKS, market.used] += extra @ roas
    test = DesignedTest(id="planted", design_file="-")
    anchors = design_anchors(Project(Path(), SETTINGS), test, design)
    readouts = read_design_test(design, replace(sales, outcome=outcome), panel, test, anchors)
    found = pd.DataFrame([each.fields for each in readouts], columns=["estimate", "se"])
    placebo = [each.checks[0].status for each in readouts]
    return found.assign(miss=found["estimate"] - roas, predicted=predicted, placebo=placebo, seed=seed)


def report_real(count=200, first=1000):
    source = GeoSalesSource(file="salesandcost.csv", date="date", geo="geo", outcome="sales")
    sales = read_geo_sales(MATCHED_MARKETS, source)
    for geos in (20, 50, 100):
        for effects, offset in ((True, 0), (False, int(count))):
            seeds = range(int(first) + offset, int(first) + offset + int(count))
            found = pd.concat([planted_test(sales, seed, geos, effects) for seed in seeds]).dropna()
            outside = (found["miss"].abs() > Z90 * found["se"]).mean()
            said = (
                f"90% intervals cover {1 - outside:.1%}" if effects else f"no effects, {outside:.1%} flagged"
            )
            error = np.sqrt(((found["miss"] / found["predicted"]) ** 2).mean())
            print(
                f"{geos} geos, {len(found)} readings: {said}; real error over predicted {error:.2f}; the placebo "
                f"check asks to review {(found['placebo'] == 'review').mean():.1%}, and holds "
                f"{found.loc[found['placebo'] == 'fail', 'seed'].nunique()} tests",
                flush=True,
            )


def cpu_seconds(*arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        [Path(sys.executable).with_name("mmm"), *map(str, arguments)], check=True, capture_output=True
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def report_speed():
    """Whole commands, on a national model with sales by geo: the quickest weekly run that such a project can have."""
    business = simulate(replace(WORLDS["real"], geos=200, channels=20, flighted=0), 1000)
    start, channels = business.panel.last_day + timedelta(days=1), ",".join(business.panel.channels)
    with tempfile.TemporaryDirectory() as folder:
        write_files(Path(folder), geo_test_files(business, len(business.panel.weeks)))
        print(f"mmm run: {cpu_seconds('run', folder):.1f} CPU s", flush=True)
        for name, options in (("choosing channels", []), ("all 20 channels", ["--channels", channels])):
            seconds = cpu_seconds(
                "design", folder, "--start", start, "--workbook", f"{folder}/a.xlsx", *options
            )
            print(f"mmm design, {name}: {seconds:.1f} CPU s")


if __name__ == "__main__":
    {"real": report_real, "speed": report_speed}[sys.argv[1]](*sys.argv[2:])

"""Grades the test of several channels at once.

python -m benchmarks.factorial loop [BUSINESSES [FIRST_SEED [CASE ...]]]   against a year's rotation of holdouts
python -m benchmarks.factorial real [TESTS [FIRST_SEED]]                   planted effects on real geo sales
python -m benchmarks.factorial speed                                       200 geos and 20 channels
"""

import sys
import time
from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
import pandas as pd

from benchmarks.readout import MATCHED_MARKETS
from mmm_pipeline.config import Settings
from mmm_pipeline.config.experiments import GeoSalesSource
from mmm_pipeline.experiments import read_geo_sales
from mmm_pipeline.experiments.factorial.assignment import assign_arms, level_multiples
from mmm_pipeline.experiments.factorial.delivery import Delivery
from mmm_pipeline.experiments.factorial.market import GeoMarket
from mmm_pipeline.experiments.factorial.proposal import Brief, propose
from mmm_pipeline.experiments.factorial.reading import Reading
from mmm_pipeline.experiments.factorial.weeks import geo_weeks
from mmm_pipeline.experiments.geo_sales import project_geo_sales
from mmm_pipeline.experiments.learning import Stakes
from mmm_pipeline.experiments.noise import Z90
from mmm_pipeline.experiments.options import factorial_option
from mmm_pipeline.lab.closed_loop import QUARTER, Loop, true_result
from mmm_pipeline.lab.estimate import best_plan
from mmm_pipeline.ledger import GeoDesign
from mmm_pipeline.model.fitting import prior_fit
from mmm_pipeline.panel import Panel
from mmm_pipeline.simulate import WORLDS, simulate
from mmm_pipeline.simulate.geo_tests import lost_profit

# A case is a world, its number of geos, and the share of a geo's media that reaches its neighbours instead.
CASES = {
    "20": ("real", 20, 0.0),
    "50": ("real", 50, 0.0),
    "200": ("real", 200, 0.0),
    "interact": ("interactions", 50, 0.0),
    "spill": ("real", 50, 0.2),
}
SETTINGS = Settings(
    sales={"file": "data.csv", "date": "week", "outcome": "revenue"},
    spend=[{"file": "data.csv", "date": "week", "channels": ["tv"]}],
    model={"sampler": {"tune": 120, "draws": 300, "retries": 0}},
    # With its cooldown, a test has to fit in a quarter.
    experiments={"max_weeks": 11},
)


@dataclass(frozen=True)
class Spillover:
    """A market whose geos lie in a ring, each getting a share of its media from the two beside it."""

    market: object
    share: float

    def sales(self, spend):
        size = self.market.demand.mean(axis=0)[:, None]
        beside = (np.roll(spend / size, 1, axis=1) + np.roll(spend / size, -1, axis=1)) / 2
        return self.market.sales((1 - self.share) * spend + self.share * beside * size)


def business_of(case, seed):
    world, geos, share = CASES[case]
    business = simulate(replace(WORLDS[world], geos=geos), seed)
    if not share:
        return business
    market = Spillover(business.market, share)
    change = (market.sales(business.spend) / business.market.sales(business.spend))[business.history]
    return replace(
        business, market=market, panel=replace(business.panel, outcome=business.panel.outcome * change)
    )


def rotation(loop):
    """A holdout a quarter for a year, the largest channel first."""
    panel = loop.business.panel
    by_spend = np.argsort(-panel.spend[: -4 * QUARTER][-52:].sum(axis=(0, 1)))
    for quarter, channel in zip((4, 3, 2, 1), by_spend, strict=False):
        loop = loop.after_holdout(panel.channels[channel], quarter)
    return loop


def designed(loop, quarters, predictions):
    """A design in each of the last quarters, where it is advised. What each predicted joins `predictions`."""
    for quarter in range(quarters, 0, -1):
        proposal, before = loop.propose(quarter), loop
        if proposal is None or not factorial_option(proposal)["worth_running"]:
            continue
        loop = loop.after_design(proposal.design)
        year, table = loop.business.panel.spend[-52:].sum(), proposal.table.set_index("channel")
        costs = {"predicted": proposal.cost, "real": lost_profit(before.business, loop.business)}
        predictions["cost"].append({name: cost / year for name, cost in costs.items()})
        for anchor in loop.anchors[len(before.anchors) :]:
            miss = anchor.estimate - true_result(before.business, anchor)
            predicted = table.loc[anchor.channels[0], "se_roas"]
            predictions["error"].append({"real": miss / predicted, "stated": anchor.se / predicted})
    return loop


def closed_loop(case, seed, predictions):
    business = business_of(case, seed)
    start = Loop(business, SETTINGS.model_copy(update={"margin": business.margin}))
    best = business.gain(best_plan(business.gain, business.current_plan.sum(axis=(0, 1))))
    loops = {
        "no test": start,
        "rotation": rotation(start),
        "one quarter": designed(start, 1, predictions),
        "two quarters": designed(start, 2, predictions),
    }
    year = business.panel.spend[-52:].sum()
    return [
        {
            "seed": seed,
            "tests": name,
            "regret": 1 - business.gain(loop.planned_multiples()) / best,
            "cost": lost_profit(business, loop.business) / year,
            "anchors": len(loop.anchors),
        }
        for name, loop in loops.items()
    ]


def report_loop(count=40, first=1000, *cases):
    for case in cases or CASES:
        predictions = {"cost": [], "error": []}
        seeds = range(int(first), int(first) + int(count))
        rows = pd.DataFrame([row for seed in seeds for row in closed_loop(case, seed, predictions)])
        regrets = rows.pivot(index="seed", columns="tests", values="regret")
        table = rows.groupby("tests", sort=False)[["regret", "cost", "anchors"]].mean()
        table["regret_se"], table["ratio"] = regrets.sem(), regrets.mean() / regrets["rotation"].mean()
        paired = regrets - np.outer(regrets["rotation"], table["ratio"][regrets.columns])
        table["ratio_se"] = paired.sem() / regrets["rotation"].mean()
        cost, error = (pd.DataFrame(predictions[name]) for name in ("cost", "error"))
        print(f"\n{case}, {count} businesses\n{table.round(4)}")
        print(
            f"Real cost over predicted, in {len(cost)} designs: {cost['real'].sum() / cost['predicted'].sum():.2f}"
        )
        print(
            f"Real error over predicted, in {len(error)} readings: {np.sqrt((error['real'] ** 2).mean()):.2f}"
        )
        print(f"Stated error over predicted: {error['stated'].median():.2f}")
        print(f"90% intervals cover {(error['real'].abs() <= Z90 * error['stated']).mean():.1%}", flush=True)


def planted_test(sales, seed, geos, effects):
    """A design for some of the real geos, on dates that differ by seed. Sales rise in line with the planted spend."""
    rng = np.random.default_rng(seed)
    chosen, count = np.sort(rng.choice(len(sales.geos), geos, replace=False)), min(geos // 4, 7)
    sales = replace(
        sales, geos=tuple(np.array(sales.geos)[chosen]), outcome=sales.outcome[:, chosen], cost=None
    )
    weeks, day = pd.date_range(sales.dates[0], periods=13, freq="7D"), int(rng.integers(42, 64))
    national = np.nansum(sales.outcome[:91].reshape(13, -1), axis=1, keepdims=True)
    panel = Panel(weeks, tuple("abcdefg"[:count]), national, np.full((13, 1, count), 0.02 * national.mean()))
    start, end = (sales.dates[at].date() for at in (day, day + 27))
    market = GeoMarket.of(sales, panel, SETTINGS.experiments, start, ())
    arms = assign_arms(market.baseline, market.weight(4), market.spend_shares, rng)
    low, high = level_multiples(arms, market.spend_shares, np.full(count, 0.5))
    design = GeoDesign(
        market.baseline.weeks.geos, panel.channels, start, end, end, np.where(arms > 0, high, low)
    )

    roas, outcome = effects * rng.uniform(0, 6, count), sales.with_likely_zeros()[0]
    extra = (design.multiples - 1) * market.spend_shares * panel.spend[0] / 7
    outcome[day : day + 28, market.used] += extra @ roas
    read = geo_weeks(replace(sales, outcome=outcome), panel, panel.channels, start, end)
    found = Reading(Delivery(read, design), market.used & read.usable).roas
    between = (high - low) * market.share * 4 * panel.spend[0, 0]
    predicted = market.se_of(4, arms, np.ones(count, bool)) / between
    return pd.DataFrame({"miss": found.value - roas, "se": found.se, "predicted": predicted})


def report_real(count=200, first=1000):
    source = GeoSalesSource(file="salesandcost.csv", date="date", geo="geo", outcome="sales")
    sales = read_geo_sales(MATCHED_MARKETS, source)
    for geos in (20, 50, 100):
        for effects, offset in ((True, 0), (False, int(count))):
            seeds = range(int(first) + offset, int(first) + offset + int(count))
            found = pd.concat([planted_test(sales, seed, geos, effects) for seed in seeds])
            outside = (found["miss"].abs() > Z90 * found["se"]).mean()
            said = (
                f"90% intervals cover {1 - outside:.1%}"
                if effects
                else f"with no effects {outside:.1%} are flagged"
            )
            error = np.sqrt(((found["miss"] / found["predicted"]) ** 2).mean())
            print(
                f"{geos} geos, {len(found)} readings: {said}; real error over predicted {error:.2f}",
                flush=True,
            )


def report_speed():
    """A design's time depends on the number of draws and not on their values, so draws from the prior serve."""
    business = simulate(replace(WORLDS["real"], geos=200, channels=20), 1000)
    panel, rules = business.panel, Settings.model_fields["experiments"].default
    fit, start = prior_fit(panel, SETTINGS.model, 400), panel.last_day + timedelta(days=1)
    fit = replace(fit, values=fit.all_values())
    began = time.process_time()
    market = GeoMarket.of(project_geo_sales(None, rules, panel), panel, rules, start, ())
    design = propose(Brief(Stakes.of(fit, SETTINGS, panel.paid), market, rules, start, (), panel.paid)).design
    print(
        f"{design.multiples.shape} geos and channels, from a geo model: {time.process_time() - began:.1f} CPU s"
    )


if __name__ == "__main__":
    {"loop": report_loop, "real": report_real, "speed": report_speed}[sys.argv[1]](*sys.argv[2:])

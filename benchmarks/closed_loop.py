"""Tests of all channels at once, against a year's rotation of holdouts: the regret of the final plan, and the cost.

python -m benchmarks.closed_loop [BUSINESSES [FIRST_SEED [CASE ...]]]
"""

import sys
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mmm_pipeline.config import Settings
from mmm_pipeline.experiments.noise import Z90
from mmm_pipeline.experiments.options import factorial_option
from mmm_pipeline.lab.closed_loop import QUARTER, Loop, true_result
from mmm_pipeline.lab.estimate import best_plan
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


def designed(loop, quarters, found):
    """A design in each of the last quarters, where it is advised. What each predicted joins `found`."""
    for quarter in range(quarters, 0, -1):
        proposal, before = loop.propose(quarter), loop
        if proposal is None or not factorial_option(proposal)["worth_running"]:
            continue
        loop = loop.after_design(proposal.design)
        year, table = loop.business.panel.spend[-52:].sum(), proposal.table.set_index("channel")
        costs = {"predicted": proposal.cost, "real": lost_profit(before.business, loop.business)}
        found["costs"].append({name: cost / year for name, cost in costs.items()})
        for anchor in loop.anchors[len(before.anchors) :]:
            miss = anchor.estimate - true_result(before.business, anchor)
            predicted = table.loc[anchor.channels[0], "se_roas"]
            found["errors"].append({"real": miss / predicted, "stated": anchor.se / predicted})
    return loop


def closed_loop(case, seed):
    """Rows for one business: of its `plans`, its designs' `costs`, and its readings' `errors` over those predicted."""
    business, found = business_of(case, seed), {"costs": [], "errors": []}
    start = Loop(business, SETTINGS.model_copy(update={"margin": business.margin}))
    best = business.gain(best_plan(business.gain, business.current_plan.sum(axis=(0, 1))))
    loops = {
        "rotation": rotation(start),
        "one quarter": designed(start, 1, found),
        "two quarters": designed(start, 2, found),
    }
    found["plans"] = [
        {
            "business": f"{case} {seed}",
            "tests": name,
            "regret": 1 - business.gain(loop.planned_multiples()) / best,
            "cost": lost_profit(business, loop.business) / business.panel.spend[-52:].sum(),
            "anchors": len(loop.anchors),
        }
        for name, loop in loops.items()
    ]
    return found


def report(case, businesses):
    plans, costs, errors = (
        pd.DataFrame([row for each in businesses for row in each[name]])
        for name in ("plans", "costs", "errors")
    )
    groups = plans.groupby("tests", sort=False)
    table = (
        groups[["regret", "cost", "anchors"]].mean().join(groups[["regret", "cost"]].sem().add_suffix("_se"))
    )
    regrets = plans.pivot_table("regret", "business", "tests")
    table["ratio"] = regrets.mean() / regrets["rotation"].mean()
    paired = regrets - np.outer(regrets["rotation"], table["ratio"][regrets.columns])
    table["ratio_se"] = paired.sem() / regrets["rotation"].mean()
    print(f"\n{case}, {len(businesses)} businesses\n{table.round(4).to_string()}")
    print(
        f"Real cost over predicted, in {len(costs)} designs: {costs['real'].sum() / costs['predicted'].sum():.2f}"
    )
    print(
        f"Real error over predicted, in {len(errors)} readings: {np.sqrt((errors['real'] ** 2).mean()):.2f}"
    )
    print(f"The same in mean absolute error: {errors['real'].abs().mean() / np.sqrt(2 / np.pi):.2f}")
    print(f"Stated error over predicted, median: {errors['stated'].median():.2f}")
    print(f"90% intervals cover {(errors['real'].abs() <= Z90 * errors['stated']).mean():.1%}", flush=True)


def main(count=30, first=1000, *cases):
    everything = []
    for case in cases or CASES:
        businesses = [closed_loop(case, int(first) + i) for i in range(int(count))]
        report(case, businesses)
        everything += businesses
    report("All cases", everything)


if __name__ == "__main__":
    main(*sys.argv[1:])

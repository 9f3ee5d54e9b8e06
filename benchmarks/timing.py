"""What choosing the weeks earns in truth, beside the mix alone, and its time beside PyMC-Marketing's optimiser.

    python -m benchmarks.timing truth FOLDER [--first-seed N] [--businesses N] [--world NAME] [--tests N]
    python -m benchmarks.timing speed FOLDER

Fits are kept in FOLDER. Seeds below 1000 are for tuning.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from mmm_pipeline.analysis.plan import describe, make_plan
from mmm_pipeline.config.model import ModelSettings
from mmm_pipeline.config.plan import PlanSettings
from mmm_pipeline.model import Fit, fit_model
from mmm_pipeline.simulate import WORLDS, simulate

TIMINGS = ("keep", "month", "week")
YEAR, MOVE, REPEATS = 52, 0.3, 5


def fit_of(business, tests, stored):
    if not stored.exists():
        fit_model(business.panel, ModelSettings(), business.tests(tests), calibrated=True).save(stored)
    return Fit.load(stored)


def gains(options):
    """A row for each business: each plan's true gain over the current plan, as a share of its spend's true outcome."""
    for seed in range(options.first_seed, options.first_seed + options.businesses):
        business = simulate(options.world, seed)
        fit = fit_of(business, options.tests, options.folder / f"{options.world}_{seed}_{options.tests}.nc")
        for baseline in ("seasonal", "latest"):
            plans = {
                timing: make_plan(fit, PlanSettings(timing=timing, baseline=baseline)) for timing in TIMINGS
            }
            current = plans["keep"].current_path
            stake = -business.gain_of(0 * current, current)
            row = {
                timing: business.gain_of(plan.planned_path, current) / stake for timing, plan in plans.items()
            }
            yield row | {
                "baseline": baseline,
                "claimed": plans["week"].gain.mean() / stake,
                "s-shaped": any(each.curve == "s-shaped" for each in business.market.channels),
            }


def truth(options):
    table = pd.DataFrame(gains(options))
    s_shaped = table[table["s-shaped"]].assign(baseline=table["baseline"] + ", with an S-shaped curve")
    for name, part in pd.concat([table, s_shaped]).groupby("baseline"):
        print(f"{name}: {len(part)} businesses. By week, the model expected {part['claimed'].mean():.2%}")
        for timing in TIMINGS:
            own = part[timing]
            print(
                f"  {timing}: {own.mean():.2%} ± {own.sem():.2%}, {own.mean() / part['keep'].mean():.2f} times the mix "
                f"alone; worse than it in {(own < part['keep']).mean():.0%}, and than the current plan in "
                f"{(own < 0).mean():.0%}"
            )


def cpu_seconds(work):
    """The median of some calls, after one that warms up."""
    work()
    times = []
    for _ in range(REPEATS):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return np.median(times)


def speed(options):
    from pymc_marketing.mmm import MMM

    from mmm_pipeline.lab.peer import fit_stock, stock_model

    business, stored = simulate(replace(WORLDS["real"], channels=10), 1000), options.folder / "stock.nc"
    panel, fit = business.panel, fit_of(business, 4, options.folder / "ten_channels.nc")
    if not stored.exists():
        fit_stock(stock_model(panel), panel).save(str(stored))
    stock, weeks = MMM.load(str(stored)), pd.date_range(panel.weeks[-1], periods=YEAR + 1, freq="7D")
    weekly = dict(zip(panel.channels, panel.spend[-YEAR:].mean(axis=(0, 1)), strict=True))
    bounds = {name: (spend * (1 - MOVE), spend * (1 + MOVE)) for name, spend in weekly.items()}

    def allocate(optimiser):
        return optimiser.allocate_budget(sum(weekly.values()), bounds, return_if_fail=True)

    built = stock.budget_optimizer(weeks[1], weeks[-1])
    settings = PlanSettings(weeks=YEAR, timing="week", max_move=MOVE, max_move_untested=MOVE)
    draws = stock.idata.posterior.sizes["chain"] * stock.idata.posterior.sizes["draw"]
    print(f"CPU seconds, with {fit.draws} draws of ours and {draws} of stock's")
    for name, work in {
        "ours, by week": lambda: make_plan(fit, settings),
        "ours, by week, with its tables and forecast": lambda: describe(make_plan(fit, settings), 0.9),
        "stock, the mix, on an optimiser that is already built": lambda: allocate(built),
        "stock, the mix, built from warm caches": lambda: allocate(
            stock.budget_optimizer(weeks[1], weeks[-1])
        ),
    }.items():
        print(f"  {name}: {cpu_seconds(work):.2f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("study", choices=["truth", "speed"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--businesses", type=int, default=40)
    parser.add_argument("--world", default="real")
    parser.add_argument("--tests", type=int, default=4)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    {"truth": truth, "speed": speed}[options.study](options)

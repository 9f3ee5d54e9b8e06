"""`mmm plan` beside PyMC-Marketing's optimiser, on 10 channels: parity, and steadiness between seeds.

    python -m benchmarks.plan [FOLDER]

The stock fit is kept in FOLDER if one is given. `benchmarks.everything` times STOCK_SCRIPT.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from mmm_pipeline.analysis.plan import make_plan
from mmm_pipeline.config.model import ModelSettings
from mmm_pipeline.config.plan import PlanSettings
from mmm_pipeline.model import fit_model
from mmm_pipeline.simulate import WORLDS, simulate
from tests.support.stock_optimiser import WEEKS, after_a_dark_quarter, shared_case

MOVE = 0.3
LIMITS = ["--max-move", str(MOVE), "--max-move-untested", str(MOVE)]

STOCK_SCRIPT = f"""
import sys
import pandas as pd
from pymc_marketing.mmm import MMM

model = MMM.load(sys.argv[1])
weekly = model.X[model.channel_columns].tail({WEEKS}).mean()
weeks = pd.date_range(model.X["week"].max(), periods={WEEKS + 1}, freq="7D")
bounds = {{name: (spend * {1 - MOVE}, spend * {1 + MOVE}) for name, spend in weekly.items()}}
optimizer = model.budget_optimizer(weeks[1], weeks[-1])
# Its line search stalls on some fits. Only the time matters here, and giving up makes that no longer.
print(optimizer.allocate_budget(weekly.sum(), bounds, return_if_fail=True).budgets)
"""


def steadiness(businesses):
    """Between two seeds of one fit: the money that the two plans place differently, and the gain given up."""
    found = {0: [], 3: []}
    for business in businesses:
        settings = [ModelSettings().with_sampler(seed=seed) for seed in (10, 20)]
        fits = [fit_model(business.panel, each, business.tests(4), calibrated=True) for each in settings]
        for guard, rows in found.items():
            one, other = (make_plan(fit, PlanSettings(noise_guard=guard)) for fit in fits)
            apart = np.abs(one.planned - other.planned)
            gain = (one.gain_under(fits[1]).mean() + other.gain_under(fits[0]).mean()) / 2
            rows.append((apart.sum() / 2 / one.current.sum(), (apart / one.current).max(), gain))
    exact = np.array(found[0])[:, 2].sum()
    for guard, rows in found.items():
        budget, channel, gain = np.array(rows).T
        print(
            f"  noise_guard {guard}: {budget.mean():.2%} of the budget differs (worst {budget.max():.2%}); "
            f"the least steady channel {channel.mean():.1%} (worst {channel.max():.1%}); "
            f"{gain.sum() / exact:.2%} of the exact plan's gain, judged by the other seed"
        )


def main(folder):
    from pymc_marketing.mmm import MMM as Stock

    from mmm_pipeline.lab.peer import fit_stock, stock_model

    business = simulate(replace(WORLDS["real"], channels=10), 1000)
    panel, stored = after_a_dark_quarter(business.panel), folder / "stock.nc"
    if not stored.exists():
        fit_stock(stock_model(business.panel), business.panel).save(str(stored))

    # The fitted curves go into a model of the same business after a dark quarter, with the same scales.
    stock = stock_model(panel)
    stock.idata = Stock.load(str(stored)).idata
    weekly = business.current_plan.mean(axis=(0, 1))
    for move in (MOVE, 3.0):
        print(f"The same posterior in both optimisers, with moves of up to {move:.0%}")
        found = shared_case(stock, panel, weekly, move)
        for name, (plan, gain) in found.items():
            apart = np.abs(plan - found["stock"][0]).max() / weekly.sum()
            print(
                f"  {name}: gain {gain:,.2f}, {gain / found['stock'][1]:.7f} of stock's; shares within "
                f"{apart:.3%}"
            )

    print("Two fits that differ only in seed, on 8 businesses")
    steadiness(simulate("real", seed) for seed in range(1000, 1008))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))

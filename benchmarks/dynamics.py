"""Effects that change, and channels that feed each other, beside the model without either.

    python -m benchmarks.dynamics changes|funnel|peer [FIRST_SEED] [BUSINESSES]

`changes` grades the largest channel's ROAS in the latest quarter, after two tests of it about a year apart. `peer`
does the same for stock PyMC-Marketing with time-varying media, at a minute or two a business.
"""

import sys
import time
from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd

from mmm_pipeline.analysis.plan import make_plan
from mmm_pipeline.anchors import Anchor
from mmm_pipeline.config.model import ModelSettings
from mmm_pipeline.config.plan import PlanSettings
from mmm_pipeline.lab.estimate import MAX_MOVE, best_plan
from mmm_pipeline.model import Fit, fit_model
from mmm_pipeline.panel import Floats
from mmm_pipeline.simulate import Business, simulate
from mmm_pipeline.simulate.business import PLAN_WEEKS
from mmm_pipeline.simulate.market import JUMP_WEEKS_AGO

BOLD = {"max_move": MAX_MOVE, "max_move_untested": MAX_MOVE, "max_loss_chance": 1, "baseline": "latest"}


def largest(business: Business) -> int:
    return int(business.spend[business.history].sum(axis=(0, 1)).argmax())


def two_tests(business: Business) -> list[Anchor]:
    """The latest holdout that the channel's flights allow, and the nearest to a year before it."""
    i = largest(business)
    on_air = np.convolve(business.panel.spend[:-4, 0, i] > 0, np.ones(4), "valid")
    starts = np.flatnonzero(on_air == 4)
    weeks = starts[np.abs(starts - starts[-1] + 52).argmin()], starts[-1]
    return [business.test(business.panel.channels[i], first_week=int(week)) for week in weeks]


def graded(draws: Floats, truth: float) -> dict[str, float]:
    low, median, high = np.quantile(draws, [0.05, 0.5, 0.95])
    return {
        "error": abs(np.log(median / truth)),
        "bias": np.log(median / truth),
        "covers": low <= truth <= high,
    }


def timed(business: Business, tests: list[Anchor], channels: dict[str, object]) -> tuple[Fit, float]:
    started = time.process_time()
    fit = fit_model(business.panel, ModelSettings(channels=channels), tests, calibrated=True)
    return fit, time.process_time() - started


def changes(seeds: range) -> Iterator[dict[str, object]]:
    for world, business in (
        (world, simulate(world, seed)) for world in ("jump", "fade", "real") for seed in seeds
    ):
        i, panel = largest(business), business.panel
        models = {"default": {}, "steady": {"drifts": False}}
        if world == "jump":
            models["declared"] = {"changes": [panel.weeks[-1].date() - timedelta(weeks=JUMP_WEEKS_AGO - 1)]}
        fit = None
        for model, own in models.items():
            if model != "steady" or fit.design.adjustments.drift:  # Otherwise it is the same fit.
                fit, seconds = timed(business, two_tests(business), {panel.channels[i]: own})
            latest = fit.thin(500).contributions(fit.design.history)[:, i, :, -PLAN_WEEKS:].sum(axis=(1, 2))
            found = graded(latest / panel.spend[-PLAN_WEEKS:, :, i].sum(), business.latest_roas[i])
            yield {
                "world": world,
                "model": model,
                **found,
                "moves": bool(fit.design.steps),
                "seconds": seconds,
            }


def peer(seeds: range) -> Iterator[dict[str, object]]:
    from pymc_marketing.mmm import SoftPlusHSGP

    from mmm_pipeline.lab import peer as stock

    for world, business in ((world, simulate(world, seed)) for seed in seeds for world in ("jump", "fade")):
        i, panel = largest(business), business.panel
        by_channel = SoftPlusHSGP.parameterize_from_data(
            X=np.arange(len(panel.weeks)), dims=("date", "channel"), ls_lower=13, ls_upper=104
        )
        with patch.object(stock, "MMM", partial(stock.MMM, time_varying_media=by_channel)):
            model = stock.stock_model(panel)
        rows = [stock._weekly_lift(test) | {"date": pd.Timestamp(test.start)} for test in two_tests(business)]
        model.add_lift_test_measurements(pd.DataFrame(rows))
        weekly = stock.fit_stock(model, panel).fit_result["channel_contribution"] * model.scalers["_target"]
        latest = weekly.sel(channel=panel.channels[i]).isel(date=slice(-PLAN_WEEKS, None)).sum("date")
        found = graded(latest.to_numpy() / panel.spend[-PLAN_WEEKS:, :, i].sum(), business.latest_roas[i])
        print(world, business.seed[-1], found, flush=True)
        yield {"world": world, "model": "peer", **found}


def funnel(seeds: range) -> Iterator[dict[str, object]]:
    for business in (simulate("funnel", seed) for seed in seeds):
        upper, lower = (business.panel.channels[i] for i in (business.funnel.upper, business.funnel.lower))
        current = business.current_plan.sum(axis=(0, 1))
        best = business.gain(best_plan(business.gain, current))
        for count in (2, 5):
            for model, channels in {"linked": {lower: {"driven_by": [upper]}}, "unlinked": {}}.items():
                fit, seconds = timed(business, list(business.tests(count)), channels)
                planned = make_plan(fit, PlanSettings(**BOLD)).planned
                gain = business.gain(
                    np.divide(planned, current, out=np.ones(len(current)), where=current > 0)
                )
                found = graded(
                    fit.total_roas[:, business.funnel.upper], business.total_roas[business.funnel.upper]
                )
                regret = 1 - gain / best if best > 0 else np.nan
                yield {
                    "world": f"{count} tests",
                    "model": model,
                    **found,
                    "regret": regret,
                    "seconds": seconds,
                }


if __name__ == "__main__":
    part, first, count = [*sys.argv[1:], *["1000", "30"][len(sys.argv) - 2 :]]
    study = {"changes": changes, "funnel": funnel, "peer": peer}[part]
    table = pd.DataFrame(study(range(int(first), int(first) + int(count))))
    print(table.groupby(["world", "model"], sort=False).mean().round(3))

"""Estimates against the truth."""

from collections.abc import Iterable
from functools import cache

import numpy as np
import pandas as pd

from ..simulate import Business
from .estimate import Estimate, best_plan
from .trial import Trial

ARM = ["world", "model", "tests"]


def channel_table(results: Iterable[tuple[Trial, Estimate]]) -> pd.DataFrame:
    """A row for each trial and channel, with the truth, the estimate and what the trial's plans really gain."""
    best_gain = cache(_best_gain)
    frames = []
    for trial, estimate in results:
        business, tested = trial.business, {name for anchor in trial.anchors for name in anchor.channels}
        default = estimate.default_plan
        columns = {
            "world": trial.world,
            "model": trial.model,
            "tests": trial.tests,
            "seed": business.seed[-1],
            "channel": business.panel.channels,
            "tested": [name in tested for name in business.panel.channels],
            "truth": business.roas,
            **estimate.model_dump(include={"roas", "low", "high", "converged"}),
            "gain": business.gain(np.array(estimate.bold_plan)),
            "best_gain": best_gain(business),
            "default_gain": np.nan if default is None else business.gain(np.array(default)),
        }
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)


def grade(channels: pd.DataFrame) -> pd.DataFrame:
    """A row for each world, model and number of tests. docs/lab.md defines the columns."""
    return pd.DataFrame(
        [dict(zip(ARM, arm, strict=True)) | _grades(rows) for arm, rows in channels.groupby(ARM, sort=False)]
    )


def _grades(rows: pd.DataFrame) -> dict[str, float]:
    ratio = rows["roas"] / rows["truth"]
    errors = np.log(ratio).abs().groupby(rows["seed"]).mean()
    businesses = rows.drop_duplicates("seed")
    # Where the current plan is already the best, there is nothing to regret a share of.
    regrets = 1 - businesses["gain"] / businesses["best_gain"].where(businesses["best_gain"] > 0)
    losses = businesses["default_gain"].dropna() < -1e-6 * businesses["best_gain"].max()
    return {
        "businesses": len(businesses),
        "bias_points": (rows["roas"] - rows["truth"]).median(),
        "bias": ratio.median() - 1,
        "log_error": errors.mean(),
        "log_error_se": errors.sem(),
        "untested_bias": ratio[~rows["tested"]].median() - 1,
        "coverage": rows["truth"].between(rows["low"], rows["high"]).mean(),
        "regret": regrets.mean(),
        "regret_se": regrets.sem(),
        "plan_loses": losses.mean(),
        "converged": businesses["converged"].mean(),
    }


def _best_gain(business: Business) -> float:
    return business.gain(best_plan(business.gain, business.current_plan.sum(axis=(0, 1))))

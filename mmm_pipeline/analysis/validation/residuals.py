"""Fit in the modelled weeks, and posterior predictive checks on what is left over."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from ...model import Fit
from ...model.design import MIN_WEEKS
from ...panel import Floats
from ...results import Check, Findings
from ..roas import summarise
from .scores import score

# Standard normal noise should match the whitened residuals on each of these at least this often.
MIN_P_VALUE = 0.01


def _autocorrelation(noise: Floats) -> Floats:
    return np.abs((noise[:, 1:] * noise[:, :-1]).mean(axis=1) / noise.var(axis=1))


def _largest(noise: Floats) -> Floats:
    return np.abs(noise).max(axis=1) / noise.std(axis=1)


def _change_in_size(noise: Floats) -> Floats:
    first, second = np.array_split(noise, 2, axis=1)
    return np.abs(np.log(second.std(axis=1) / first.std(axis=1)))


_STATISTICS: dict[str, Callable[[Floats], Floats]] = {
    "autocorrelation": _autocorrelation,
    "largest residual": _largest,
    "change in size": _change_in_size,
}


def in_sample_findings(fits: Sequence[Fit], interval: float) -> Findings:
    scores, weeks, tests, problems = [], [], [], []
    for fit in fits:
        actual, seen = fit.panel.outcome.sum(axis=1), ~fit.design.unseen.any(axis=0)
        if seen.sum() < MIN_WEEKS:  # Tests in one geo or another can cover every week.
            seen = ~fit.panel.excluded
        noise, fresh = (draws[:, seen] for draws in fit.noise_draws())
        replicates = actual[seen] - noise + fresh
        scores.append({"model": fit.name} | score(replicates, actual[seen], interval))
        columns = {"model": fit.name, "week": fit.panel.weeks[seen], "actual": actual[seen]}
        weeks.append(
            pd.DataFrame(
                columns | summarise("predicted", replicates, interval) | {"residual": noise.mean(axis=0)}
            )
        )
        shocks = fit.shocks()[:, seen]
        ideal = np.random.default_rng(0).standard_normal(shocks.shape)
        found = {name: float((of(ideal) >= of(shocks)).mean()) for name, of in _STATISTICS.items()}
        tests += [{"model": fit.name, "statistic": name, "p_value": p} for name, p in found.items()]
        if fit.calibrated:
            problems = list(_problems(found, fit.panel.weeks[seen][np.abs(shocks.mean(axis=0)).argmax()]))
            if odd := ", ".join(map(str, fit.design.adjustments.odd_weeks)):
                problems.append(
                    f"The outcome lies far out in the weeks of {odd}, so they do not count toward ROAS. "
                    "If you know why, add it to model.events."
                )
    tables = {"in_sample": pd.DataFrame(scores), "fitted_weeks": pd.concat(weeks, ignore_index=True)}
    check = Check.of("predicts_residuals", problems, "The residuals look like the model's own noise.")
    return Findings(tables | {"residual_checks": pd.DataFrame(tests)}, (check,))


def _problems(p_values: dict[str, float], worst_week: pd.Timestamp) -> Iterator[str]:
    advice = {
        "autocorrelation": "The residuals follow a pattern, such as a pay cycle. Add it as a control.",
        "largest residual": f"The week of {worst_week:%Y-%m-%d} is an outlier. Add it to model.events, or exclude it.",
        "change in size": "The noise is of another size in the second half of the history. Consider window_weeks.",
    }
    return (advice[name] for name, p in p_values.items() if p < MIN_P_VALUE)

"""What the priors imply before any fit, and what the data then taught."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..anchors import Anchor
from ..config import Settings
from ..model import Fit, prior_fit
from ..panel import Floats, Panel
from ..results import Check, Findings
from .roas import summarise

# The priors exclude what lies outside this central share of their draws.
PLAUSIBLE = 0.99
MAX_WEEKS_OUTSIDE = 0.1
MAX_NEGATIVE_BASELINE = 0.25
# The data taught nothing where they took less than this share off the prior's width, and moved it less than
# this share of its SD.
LEAST_NARROWING = 0.15
LEAST_SHIFT = 0.3


def prior_findings(panel: Panel, anchors: Sequence[Anchor], settings: Settings) -> Findings:
    prior = prior_fit(panel, settings.model, draws=500)
    outcome, observed = prior.simulate_outcome(), panel.outcome.sum(axis=1)
    tables = {
        "prior_outcome": pd.DataFrame(
            {"week": panel.weeks, "observed": observed, **summarise("implied", outcome, settings.interval)}
        ),
        "prior_roas": pd.DataFrame(
            {"channel": panel.channels, **summarise("roas", prior.roas, settings.interval)}
        ),
        "prior_curves": _curves(prior, settings.interval),
    }
    negative = float((prior.contribution.sum(axis=1) > np.nanmean(observed) * len(observed)).mean())
    detail = f"Under the priors, media explains more than the whole outcome with a chance of {negative:.0%}."
    too_likely = [f"{detail} Lower or narrow the priors on ROAS."] if negative > MAX_NEGATIVE_BASELINE else []
    checks = (
        _covers_data(outcome, observed),
        _covers_anchors(prior, anchors),
        Check.of("prior_baseline", too_likely, detail),
    )
    return Findings(tables, checks)


def learning_findings(fit: Fit, interval: float) -> Findings:
    """Each channel's ROAS, carryover and curve under the prior and under the posterior."""
    prior, frames = prior_fit(fit.panel, fit.settings), []
    for name in filter(fit.values.__contains__, ("roas", "carryover", "half_saturation", "slope")):
        before, after = prior.values[name], fit.values[name]
        spread = np.maximum(np.log(before).std(axis=0), 1e-9)
        narrowing = 1 - np.log(after).std(axis=0) / spread
        shift = np.abs(np.log(after).mean(axis=0) - np.log(before).mean(axis=0)) / spread
        columns: dict[str, Any] = {"channel": fit.panel.channels, "parameter": name}
        columns |= summarise("prior", before, interval) | summarise("posterior", after, interval)
        learned = (narrowing >= LEAST_NARROWING) | (shift >= LEAST_SHIFT)
        # What narrows such a channel's ROAS is the level of the others.
        learned &= ~np.isin(fit.panel.channels, fit.unmeasured)
        frames.append(pd.DataFrame(columns | {"narrowing": narrowing, "learned": learned})[spread > 1e-6])
    table = pd.concat(frames, ignore_index=True)
    untaught = table.loc[(table["parameter"] == "roas") & ~table["learned"], "channel"]
    problems = [f"The data taught nothing of the ROAS of {', '.join(untaught)}: it is the prior's."] * bool(
        len(untaught)
    )
    return Findings(
        {"prior_posterior": table}, (Check.of("prior_posterior", problems, "The data moved every ROAS."),)
    )


def _outside(draws: Floats, values: Floats) -> np.ndarray:
    low, high = np.quantile(draws, [(1 - PLAUSIBLE) / 2, (1 + PLAUSIBLE) / 2], axis=0)
    return (values < low) | (values > high)


def _covers_data(outcome: Floats, observed: Floats) -> Check:
    outcome, observed = outcome[:, ~np.isnan(observed)], observed[~np.isnan(observed)]
    outside = int(_outside(outcome, observed).sum())
    detail = f"{outside} of {len(observed)} weeks lie outside {PLAUSIBLE:.0%} of what the priors imply."
    problems = (
        [f"{detail} Check the units of model.priors."] if outside > MAX_WEEKS_OUTSIDE * len(observed) else []
    )
    return Check.of("prior_data", problems, detail)


def _covers_anchors(prior: Fit, anchors: Sequence[Anchor]) -> Check:
    anchors = [anchor for anchor in anchors if anchor.se is not None]
    implied = prior.predict_anchors(anchors)
    noise = np.random.default_rng(0).normal(
        0, [prior.effective_se(anchor) for anchor in anchors], implied.shape
    )
    outside = _outside(implied + noise, np.array([anchor.estimate for anchor in anchors]))
    problems = [
        f'The priors all but exclude "{anchor.id}": they expect about {np.median(draws):,.3g}, and it found '
        f"{anchor.estimate:,.3g}. Check its units, or widen the prior."
        for anchor, draws, excluded in zip(anchors, implied.T, outside, strict=True)
        if excluded
    ]
    return Check.of("prior_anchors", problems, "The priors allow every anchor.")


def _curves(prior: Fit, interval: float) -> pd.DataFrame:
    """Carryover by week of lag, and response by multiple of a usual week's exposure, over the response at one."""
    multiples = np.linspace(0, 3, 13)
    response = prior.saturate(np.broadcast_to(multiples, (*prior.roas.shape, 1, len(multiples))))[..., 0, :]
    shapes = {
        "carryover": (np.arange(prior.lag_weights.shape[-1]), prior.lag_weights),
        "saturation": (multiples, response / response[..., multiples == 1]),
    }
    frames = [
        pd.DataFrame({"channel": channel, "curve": name, "x": x, **summarise("value", draws[:, i], interval)})
        for name, (x, draws) in shapes.items()
        for i, channel in enumerate(prior.panel.channels)
    ]
    return pd.concat(frames, ignore_index=True)

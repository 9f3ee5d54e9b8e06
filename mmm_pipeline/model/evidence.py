"""What the anchors tell the model: one observation each, or one log-normal prior on a channel's ROAS."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..anchors import Anchor
from ..config.model import ModelSettings
from ..errors import InputError
from ..panel import Floats, Panel
from .drivers import DAYS_A_YEAR
from .media import Media
from .replay import Rows, replay

AS_IS, LOG, INVERSE = 1, 0, -1
_LEAST_EIGENVALUE = 1e-3


@dataclass(frozen=True, eq=False)
class Observation:
    """The sum of `rows`, through `link`, was measured as `estimate` ± `se`.

    `anchor` is None where several anchors are collapsed into a prior.
    """

    rows: Rows
    link: int
    estimate: float
    se: float
    anchor: Anchor | None = None


def age_in_years(anchor: Anchor, panel: Panel) -> float:
    ended = anchor.end or (anchor.averaged_over[1] if anchor.averaged_over else panel.last_day)
    return max((panel.last_day - ended).days, 0) / DAYS_A_YEAR


def effective_se(anchor: Anchor, media: Media) -> float:
    """The stated error, widened as asked and aged as if the channel's effect took a random walk.

    Where the model itself lets the effect drift, the test speaks only for its own weeks, and does not age.
    """
    if anchor.se is None:
        raise ValueError(f"anchor {anchor.id} has a weight that has not been turned into an error")
    if anchor.weight is not None:
        return anchor.se
    ageing = 0.0 if {*anchor.channels} <= {*media.adjustments.drifting} else media.settings.ageing
    drift = ageing * max(abs(anchor.estimate), anchor.se) * np.sqrt(age_in_years(anchor, media.panel))
    return float(np.hypot(anchor.se * anchor.widen, drift))


def result_rows(anchor: Anchor, media: Media) -> Rows:
    """The rows that add up to the anchor's result on its own scale, or for a CPA to its inverse."""
    run = replay(anchor, media)
    if anchor.metric != "lift":
        return run.per_spend
    return run.per_spend.times(anchor.spend) if anchor.spend and run.spend > 0 else run.rows


def by_prior(anchor: Anchor, settings: ModelSettings, panel: Panel) -> bool:
    """Only a positive result for one paid channel can be a log-normal prior on that channel's ROAS."""
    channel, *others = anchor.channels
    suits = not others and channel in panel.paid and anchor.estimate > 0 and anchor.se != np.inf
    return suits and settings.of_channel(channel, "calibration") != "likelihood"


def observations(anchors: Sequence[Anchor], media: Media) -> list[Observation]:
    panel, settings = media.panel, media.settings
    found = [
        Observation(
            result_rows(anchor, media),
            INVERSE if anchor.metric == "cpa" else AS_IS,
            anchor.estimate,
            effective_se(anchor, media),
            anchor,
        )
        for anchor in anchors
        if anchor.se != np.inf and not by_prior(anchor, settings, panel)
    ]
    priors = [anchor for anchor in anchors if by_prior(anchor, settings, panel)]
    for channel in sorted({anchor.channels[0] for anchor in priors}):
        found.append(_collapsed([anchor for anchor in priors if anchor.channels == (channel,)], media))
    return found


def error_correlation(observations: Sequence[Observation]) -> Floats:
    """Return the (observation, observation) correlation of the errors, which is always positive definite.

    Only the results of one test are correlated. Ageing adds error that is each channel's own, and so weakens
    their correlation. Widening does not.
    """
    return anchor_correlation([seen.anchor for seen in observations], [seen.se for seen in observations])


def anchor_correlation(anchors: Sequence[Anchor | None], errors: Iterable[float]) -> Floats:
    """Return `error_correlation` for anchors with these effective errors. None stands for a result of no test."""
    position = {anchor.id: i for i, anchor in enumerate(anchors) if anchor}
    stated, measured = np.zeros((len(anchors),) * 2), np.ones(len(anchors))
    for i, (anchor, error) in enumerate(zip(anchors, errors, strict=True)):
        if anchor is None:
            continue
        measured[i] = min((anchor.se or 0.0) * anchor.widen / error, 1.0)
        for other, value in anchor.correlations:
            if other in position:
                stated[i, position[other]] = value
    between = (stated + stated.T) / 2 * np.outer(measured, measured)
    # Rounding can push a nearly singular matrix over the edge.
    lowest = np.linalg.eigvalsh(between).min(initial=0.0)
    return np.eye(len(anchors)) + between / max(-lowest / (1 - _LEAST_EIGENVALUE), 1.0)


def _collapsed(anchors: Sequence[Anchor], media: Media) -> Observation:
    """One channel's tests, averaged by spend, as the log-normal with their mean and SD."""
    runs = [replay(anchor, media) for anchor in anchors]
    money = np.array([anchor.spend or run.spend for anchor, run in zip(anchors, runs, strict=True)])
    results = []
    for anchor, spent in zip(anchors, money, strict=True):
        se = effective_se(anchor, media)
        if anchor.metric == "cpa":
            results.append((1 / anchor.estimate, se / anchor.estimate**2))
        else:
            results.append(
                (anchor.estimate / spent, se / spent) if anchor.metric == "lift" else (anchor.estimate, se)
            )
    roas, errors = np.transpose(results)
    shares = money / money.sum()
    mean, sd = shares @ roas, float(np.linalg.norm(shares * errors))
    (channel,) = anchors[0].channels
    if media.settings.of_channel(channel, "calibration") == "window_prior":
        rows = Rows.join([run.per_spend.times(share) for run, share in zip(runs, shares, strict=True)])
    else:
        rows = replay(Anchor(anchors[0].id, (channel,), "roas", mean, sd), media).per_spend
    variance = np.log1p((sd / mean) ** 2)
    return Observation(rows, LOG, np.log(mean) - variance / 2, np.sqrt(variance))


def with_error_for_weight(anchor: Anchor, sd_without: float) -> Anchor:
    """A result with this error carries the stated share of the precision, beside what is known without it."""
    if sd_without <= 1e-6 * abs(anchor.estimate):
        raise InputError(
            f'Anchor "{anchor.id}" has a weight, but mmm.yaml fixes what it measures. Give that prior a range.'
        )
    weight = min(anchor.weight or 0.0, 0.9999)
    return replace(anchor, se=sd_without * float(np.sqrt((1 - weight) / max(weight, 1e-9))))

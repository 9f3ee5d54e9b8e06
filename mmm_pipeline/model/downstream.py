"""What a channel causes through those that it drives."""

from typing import TYPE_CHECKING

import numpy as np

from ..anchors import Anchor
from ..panel import Floats
from .curves import driven_ratio
from .funnel import Funnel

if TYPE_CHECKING:
    from .fit import Fit


def total_roas(fit: "Fit") -> Floats:
    """Return by (draw, channel) the result of holding the channel out through the whole period."""
    funnel, total = Funnel(fit.design.media), fit.roas.copy()
    for i, name in enumerate(fit.panel.channels):
        if funnel.below((name,)) and name in fit.panel.paid and fit.design.media.basis_spend[i] > 0:
            total[:, i] = fit.predict_anchors([Anchor(name, (name,), "roas", 1.0, 1.0)])[:, 0]
    return total


def downstream_cost(fit: "Fit") -> Floats:
    """Return by (draw, channel) the other channels' spend that would not have been without it."""
    media, cost = fit.design.media, np.zeros(fit.roas.shape)
    funnel, usual = Funnel(media), media.with_lead_in(media.exposure)
    for i, name in enumerate(fit.panel.channels):
        if below := funnel.below((name,)):
            without = usual * (np.arange(len(usual)) != i)[:, None, None]
            pulls = funnel.pulls(without, usual)[..., media.max_lag :]
            for d in map(fit.panel.channels.index, below):
                spend = fit.panel.spend[..., d].T
                cost[:, i] += [
                    (spend * (1 - driven_ratio(share, *pulls[:, d]))).sum()
                    for share in fit.values["driven_share"][:, d]
                ]
    return cost

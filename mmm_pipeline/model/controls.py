"""What each control does to the outcome, at the same spend."""

import numpy as np

from ..panel import Floats
from .outcome import Posterior, Recovered

_NUDGE = 0.01  # in SDs of the control


def control_effects(fit: Posterior, found: Recovered) -> dict[str, tuple[Floats, Floats]]:
    """Return each control's draws of the share by which one more unit of it moves the outcome, and its elasticity.

    A coefficient alone is not that share: it is a part of a demand that the control also moves, and media with it.
    """
    design, drivers, linear = fit.design, fit.design.drivers, fit.design.linear
    free = linear.signs == 0
    slopes = np.tile(linear.signs, (len(found.coefficients), 1))
    slopes[:, free] = found.coefficients[:, : free.sum()]
    if not free.all():
        slopes[:, ~free] *= fit.values["signed_effect"]
    share = (found.outcome - found.media) / design.outcome.demand - design.outcome.prior_mean
    power = fit.values["demand_power"][:, None, None]

    def total(term: int, value: Floats) -> Floats:
        values = drivers.values.copy()
        values[term] = value
        moved = drivers.log_demand_at(values) - drivers.log_demand
        own = slopes[:, term, None, None] * (values[term] - drivers.values[term])
        baseline = (share + design.prior_mean(values) + own) * design.outcome.demand * np.exp(moved)
        return (baseline + found.media * np.exp(power * moved)).sum(axis=(1, 2))

    effects = {}
    for term, (kind, name) in enumerate(drivers.terms):
        if kind != "control":
            continue
        values, raw = drivers.values[term], design.panel.control(name).to_numpy()
        if len(np.unique(raw)) == 2:
            low, high = (end(values, axis=-1, keepdims=True) for end in (np.min, np.max))
            effect = (total(term, high) / total(term, low) - 1) / np.ptp(raw)
            effects[name] = effect, effect * np.nan
        else:
            slope = np.log(total(term, values + _NUDGE) / total(term, values)) / _NUDGE
            elasticity = slope * drivers.step(term, relative=True) if raw.min() > 0 else slope * np.nan
            effects[name] = slope * drivers.step(term, relative=False), elasticity
    return effects

"""Links between channels that the data show and the settings do not.

A shared budget moves two channels in the same week, and demand moves either one first. Only a driver's past weeks
foretell the other channel while its coming weeks do not.
"""

import numpy as np

from ...panel import Floats
from ..design import Design
from .followers import followers_of
from .regression import DARK, budget, innovations, left_by, memory_of, stock, trend

# In SDs: of the driver's present and past over its future, and of its past alone.
_CLEAR, _LAGGED = 4.5, 2.5
_LEAST_SHARE = 0.15
# Demand does not come in flights, so a driven channel runs in this share of the weeks.
_ALWAYS_ON = 0.8
_CANDIDATES = 3


def suggested_links(design: Design) -> list[tuple[str, str]]:
    """Return each (driver, channel), from the sums over geos."""
    media, names, own = design.media, design.panel.channels, design.settings.channels

    def national(values: Floats) -> Floats:
        return np.average(values, axis=1, weights=media.size, keepdims=True)

    exposure, carried = national(media.exposure), national(stock(media, 0.5))
    outcome = np.log(np.maximum(national(design.outcome.share[None]), 0.1))
    demand = np.concatenate([national(design.drivers.values), trend(1, len(design.panel.weeks)), outcome])
    idle, found = {*media.unmeasured, *followers_of(design)}, []
    for d, name in enumerate(names):
        seen = (exposure[d] > DARK) & ~design.unseen.all(axis=0)
        seen[:, [0, -1]] = False
        if name in idle or seen.mean() < _ALWAYS_ON or seen.sum() < 3 * (len(demand) + 4):
            continue
        logs = np.log(np.maximum(exposure[d], DARK))
        left = left_by(
            innovations(demand, seen, 0.0), innovations(np.concatenate([[logs], carried]), seen, 0.0)
        )[:, 0]
        alike = left[1:] @ left[0] / (np.linalg.norm(left[1:], axis=1) + 1e-12)
        for u in [u for u in np.argsort(-alike) if u != d][:_CANDIDATES]:
            if names[u] in idle or (name in own and names[u] in own[name].driven_by):
                continue
            driver = [np.roll(carried[u], 1, axis=-1), exposure[u], np.roll(exposure[u], -1, axis=-1)]
            terms = np.concatenate([driver, demand, [budget(np.delete(exposure, [u, d], axis=0))]])
            if _leads(terms, logs, seen, exposure[u].mean()):
                found.append((names[u], name))
    return found


def _leads(terms: Floats, logs: Floats, seen: np.ndarray, usual: float) -> bool:
    """The first three terms are the driver's past, present and coming exposure, whose mean is `usual`."""
    memory = memory_of(terms, logs, seen)
    terms, logs = innovations(terms, seen, memory), innovations(logs, seen, memory)
    inverse = np.linalg.pinv(terms[:, 0] @ terms[:, 0].T, hermitian=True)
    slopes = (inverse @ terms[:, 0] @ logs[0])[:3]
    covariance = inverse[:3, :3] * (left_by(terms, logs) ** 2).sum() / (seen.sum() - len(terms))

    def score(*contrast: float) -> float:
        return float(slopes @ contrast / np.sqrt(np.array(contrast) @ covariance @ contrast + 1e-12))

    return score(1, 1, -2) > _CLEAR and score(1, 0, 0) > _LAGGED and slopes[:2].sum() * usual > _LEAST_SHARE

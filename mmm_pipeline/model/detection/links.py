"""How far a driven channel's exposure follows its drivers', from the history of the two."""

import numpy as np

from ...panel import Floats
from ..adjustments import Link
from ..design import Design
from ..funnel import Funnel
from ..replay import shown_in_history
from .regression import innovations, left_by, memory_of, stock, trend

# The centres and SDs of weak priors on the logit of the share, the logit of the carryover, and the log of the bend.
_CENTRES, _SDS = np.array([-1.0, -0.4, -0.7]), np.array([1.5, 1.0, 1.0])
# On the logit of the share, for what no regression can know: the true form, and demand that both channels follow.
_LEAST_SD = 0.25
_DARK = 0.05
# A link is suggested at this many SDs, if it would account for this share of the channel.
_CLEAR, _LEAST_SHARE = 5.0, 0.15


def links_of(design: Design) -> tuple[Link, ...]:
    return tuple(_estimate(design, name) for name in design.settings.driven())


def suggested_links(design: Design) -> list[tuple[str, str]]:
    """Return each (driver, channel) that the data show and the settings do not.

    A shared budget moves two channels in the same week, and demand moves either one first. Only a driver's past
    weeks foretell the other channel while its coming weeks do not.
    """
    media, names = design.media, design.panel.channels
    national = np.average(media.exposure, axis=1, weights=media.size)[:, None]
    carried = np.average(stock(media, 0.5), axis=1, weights=media.size)[:, None]
    past, coming = np.roll(carried, 1, axis=-1), np.roll(national, -1, axis=-1)
    outcome = np.log(np.maximum(design.outcome.share.mean(axis=0, keepdims=True), 0.1))
    found = []
    for d, name in enumerate(names):
        seen = (national[d] > _DARK) & ~design.unseen.all(axis=0)
        seen[:, [0, -1]] = False
        if name in media.unmeasured or seen.mean() < 0.8:  # Demand does not come in flights.
            continue
        logs = np.log(np.maximum(national[d], _DARK))
        for u, driver in enumerate(names):
            if u == d or driver in media.unmeasured or name in Funnel(media).below((driver,)):
                continue
            controls = np.average(_demand(design, [u, d]), axis=1, weights=media.size)[:, None]
            terms = np.concatenate([[past[u], coming[u], national[u], outcome], controls])
            if seen.sum() < 3 * len(terms):
                continue
            memory = memory_of(terms, logs, seen)
            terms, fresh = innovations(terms, seen, memory), innovations(logs, seen, memory)
            columns = terms[:, 0]
            inverse = np.linalg.pinv(columns @ columns.T, hermitian=True)
            slopes = inverse @ columns @ fresh[0]
            noise = (left_by(terms, fresh) ** 2).sum() / (seen.sum() - len(terms))
            contrast = np.zeros(len(terms))
            contrast[:3] = 1, -2, 1
            score = slopes @ contrast / np.sqrt(noise * contrast @ inverse @ contrast + 1e-12)
            lagged = slopes[0] / np.sqrt(noise * inverse[0, 0] + 1e-12)
            if score > _CLEAR and lagged > 3 and (slopes[0] + slopes[2]) * national[u].mean() > _LEAST_SHARE:
                found.append((driver, name))
    return found


def _estimate(design: Design, name: str) -> Link:
    from scipy.optimize import least_squares
    from scipy.special import expit, softmax

    panel, media, drivers = design.panel, design.media, design.settings.channels[name].driven_by
    exposure = media.exposure[panel.channels.index(name)]
    own_tests = [shown_in_history(test, panel) for test in design.anchors if name in test.channels]
    seen = (exposure > _DARK) & ~np.any([np.zeros(exposure.shape, bool), *own_tests], axis=0)
    controls = _demand(design, [*map(panel.channels.index, (name, *drivers))])
    centres = np.concatenate([_CENTRES, np.zeros(len(drivers))])
    sds = np.concatenate([_SDS, np.full(len(drivers), 1.5)])

    def link(point: Floats, sd: float = 0.0) -> Link:
        share, carryover = expit(point[:2]).tolist()
        weights = tuple(softmax(point[3:]).tolist())
        return Link(name, tuple(drivers), weights, carryover, float(np.exp(point[2])), share, sd)

    def own_part(point: Floats) -> Floats:
        found = link(point)
        pull = Funnel(media).pull(found, media.exposure)
        return np.log(np.maximum(exposure, _DARK) / (1 + found.share * (pull - 1)))

    def misses(point: Floats, memory: float, noise: float) -> Floats:
        left = left_by(innovations(controls, seen, memory), innovations(own_part(point), seen, memory))
        return np.concatenate([left.ravel() / noise, (point - centres) / sds])

    point = centres
    for _ in range(2):  # The noise is measured around the last estimate.
        memory = memory_of(controls, own_part(point), seen)
        squares = (misses(point, memory, 1.0)[: seen.size] ** 2).sum()
        noise = max(np.sqrt(squares / max(seen.sum() - len(controls) - len(seen), 1)), 0.01)
        best = least_squares(misses, point, args=(memory, noise), xtol=1e-4)
        point = best.x
    return link(point, float(np.hypot(np.sqrt(np.linalg.inv(best.jac.T @ best.jac)[0, 0]), _LEAST_SD)))


def _demand(design: Design, linked: list[int]) -> Floats:
    """Return (term, geo, week) signs of demand: its known drivers, and the other channels' spend."""
    others = np.delete(design.media.exposure, linked, axis=0)
    logs = np.ma.log(np.ma.masked_less_equal(others, _DARK))
    budget = np.ma.filled((logs - logs.mean(axis=-1, keepdims=True)).mean(axis=0), 0.0)
    shape = design.unseen.shape
    return np.concatenate([design.drivers.values, trend(*shape), [np.broadcast_to(budget, shape)]])

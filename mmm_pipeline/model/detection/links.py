"""How far a driven channel's exposure follows its drivers', from the history of the two."""

import numpy as np

from ...panel import Floats
from ..adjustments import Link
from ..design import Design
from ..funnel import Funnel
from ..replay import shown_in_history
from .regression import DARK, budget, innovations, left_by, memory_of, trend

# The centres and SDs of weak priors on the logit of the share, the logit of the carryover, and the log of the bend.
_CENTRES, _SDS = np.array([-1.0, -0.4, -0.7]), np.array([1.5, 1.0, 1.0])
# On the logit of the share, for what no regression can know: the true form, and demand that both channels follow.
_LEAST_SD = 0.25


def links_of(design: Design) -> tuple[Link, ...]:
    return tuple(_estimate(design, name) for name in design.settings.driven())


def _estimate(design: Design, name: str) -> Link:
    from scipy.optimize import least_squares
    from scipy.special import expit, softmax

    panel, media, drivers = design.panel, design.media, design.settings.channels[name].driven_by
    exposure = media.exposure[panel.channels.index(name)]
    own_tests = [shown_in_history(test, panel) for test in design.anchors if name in test.channels]
    seen = (exposure > DARK) & ~np.any([np.zeros(exposure.shape, bool), *own_tests], axis=0)
    others = np.delete(media.exposure, [*map(panel.channels.index, (name, *drivers))], axis=0)
    controls = np.concatenate([design.drivers.values, trend(*seen.shape), [budget(others)]])
    centres = np.concatenate([_CENTRES, np.zeros(len(drivers))])
    sds = np.concatenate([_SDS, np.full(len(drivers), 1.5)])

    def link(point: Floats, sd: float = 0.0) -> Link:
        share, carryover = expit(point[:2]).tolist()
        weights = tuple(softmax(point[3:]).tolist())
        return Link(name, tuple(drivers), weights, carryover, float(np.exp(point[2])), share, sd)

    def own_part(point: Floats) -> Floats:
        found = link(point)
        pull = Funnel(media).pull(found, media.exposure)
        return np.log(np.maximum(exposure, DARK) / (1 + found.share * (pull - 1)))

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

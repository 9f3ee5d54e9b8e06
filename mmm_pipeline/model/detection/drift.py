"""Which channels' effects are let move. National history alone cannot tell, so it takes tests or geos."""

from collections.abc import Iterator
from datetime import date, timedelta
from typing import cast

import numpy as np

from ...anchors import Anchor
from ..adjustments import Drift
from ..design import Design
from ..evidence import by_prior, result_rows
from ..parameters import prior_scores, values_at
from ..response import Response
from .shifts import Shift, shifts_of

_CHANCE = 0.07
_APART = timedelta(weeks=8)
# A declared day this near to a shift accounts for it.
NEAR = timedelta(weeks=13)
_DRAWS = 200


def drift_of(design: Design) -> Drift | None:
    panel, own = design.panel, design.settings.channels
    moved = {name for name, tests in _repeated(design) if _chance_if_steady(design, tests) < _CHANCE}
    if not panel.is_national:
        moved |= {shift.channel for shift in undeclared_shifts(design)}
    stated = {name: each.drifts for name, each in own.items() if each.drifts is not None}
    channels = tuple(name for name in panel.channels if stated.get(name, name in moved))
    return Drift(channels, panel.first_day, panel.last_day) if channels else None


def undeclared_shifts(design: Design) -> list[Shift]:
    own = design.settings.channels
    return [
        shift
        for shift in shifts_of(design)
        if shift.channel not in own or all(abs(day - shift.day) > NEAR for day in own[shift.channel].changes)
    ]


def _repeated(design: Design) -> Iterator[tuple[str, list[Anchor]]]:
    """Yield a channel's tests wherever several lie apart in time, with no declared change between them."""
    groups: dict[tuple[str, int], dict[Anchor, date]] = {}
    for test in design.anchors:
        day = test.start or (test.averaged_over[1] if test.averaged_over else None)
        alone = len(test.channels) == 1 and not by_prior(test, design.settings, design.panel)
        if day and alone and test.se is not None and np.isfinite(test.se):
            name = test.channels[0]
            declared = design.settings.channels[name].changes if name in design.settings.channels else ()
            groups.setdefault((name, sum(change <= day for change in declared)), {})[test] = day
    for (name, _), days in groups.items():
        if max(days.values()) - min(days.values()) >= _APART:
            yield name, list(days)


def _chance_if_steady(design: Design, tests: list[Anchor]) -> float:
    """Return the chance of results that differ so much, over the curves and carryovers that the priors allow."""
    from scipy.special import chdtrc

    values = values_at(design.parameters, prior_scores(design, _DRAWS, np.random.default_rng(0)))
    response = Response(design, values)
    channel = design.panel.channels.index(tests[0].channels[0])
    rows = [result_rows(test, design.media) for test in tests]
    expected = np.array(
        [response.at_rows(each) @ (each.weight * (each.channel == channel)) for each in rows]
    ).T
    found, se = np.array([(test.estimate, cast(float, test.se) * test.widen) for test in tests]).T
    inverse = np.array([test.metric == "cpa" for test in tests])
    found, se = np.divide(1, found, out=found.copy(), where=inverse), se / np.where(inverse, found**2, 1)
    found, expected = found / se, expected / se
    misfit = found @ found - (expected @ found) ** 2 / ((expected**2).sum(axis=1) + 1e-300)
    return float(chdtrc(len(tests) - 1, np.maximum(misfit, 0)).mean())

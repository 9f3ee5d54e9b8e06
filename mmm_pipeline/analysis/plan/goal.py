"""What the optimiser maximises."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...panel import Floats
from .limits import Limits
from .program import Curves, Floor, Program, sums_of
from .surface import Surface

_TARGET_SLACK = 1e-4  # of the target


@dataclass(frozen=True, eq=False)
class Goal:
    """The expected gain in outcome over `reference`, less `price` for each unit of money spent.

    caution: the weight moved from the mean of all draws to the mean of the worst `tail` of them.
    noise_guard: a lane goes all the way to a limit only if it is better by this many Monte Carlo errors.
    min_roas: the least expected return on the whole plan, over the outcome `without_spend`.
    """

    surface: Surface
    limits: Limits
    reference: Floats
    price: float = 0.0
    caution: float = 0.0
    tail: float = 0.1
    noise_guard: float = 0.0
    min_roas: float | None = None
    without_spend: float = 0.0

    def gain(self, cells: Floats) -> Floats:
        """(draw,)."""
        return self.surface.total(cells) - self._at_reference - self.price * (cells - self.reference).sum()

    def weights(self, gain: Floats) -> Floats:
        """(draw,): what each draw counts for, given their gains. The tail's mean is the CVaR."""
        worst = np.argsort(gain, kind="stable")[: max(round(self.tail * len(gain)), 1)]
        return (1 - self.caution) / len(gain) + self.caution * np.bincount(worst, minlength=len(gain)) / len(
            worst
        )

    def rank(self, cells: Floats) -> tuple[float, float]:
        """A better plan ranks higher: first by how near it comes to its target, and then by its value."""
        gain = self.gain(cells)
        moves = self.limits.layout.by_lane(cells - self.reference)
        return -self._shortfall(cells, gain), float(self.weights(gain) @ gain - self._friction @ moves**2)

    def meets_target(self, cells: Floats) -> bool:
        return self.min_roas is None or not self._shortfall(cells, self.gain(cells))

    @cached_property
    def forms(self) -> Floats:
        """Those of the surface. If it has several periods, one more term for each lane's total takes its friction."""
        forms = self.surface.forms
        return forms if self.surface.is_exact else np.concatenate([forms, np.ones_like(forms[:, :1])], axis=1)

    @cached_property
    def ends(self) -> Floats:
        """(2, term, lane): the range of each term."""
        region = self.limits.region
        ends = np.array([sums_of(self.forms, region.low), sums_of(self.forms, region.high)])
        ends[:, -1] = np.clip(ends[:, -1], *self.limits.lanes)
        return ends

    def program(self, centre: Floats, nodes: Floats, cuts: Sequence[Floats], corrected: bool) -> Program:
        """The goal near `centre`, with curves through the (node, term, lane) `nodes`.

        A cautious goal is the lowest of many weighted means of the draws, and `cuts` holds the weights of some.
        Each is a cutting plane. If `corrected`, the planes also make the slopes at the centre the model's own.
        """
        surface, terms = self.surface, self.surface.forms.shape[1]
        series, values = surface.average(cuts[0]), np.zeros(nodes.shape)
        values[:, :terms] = surface.curves(series, nodes[:, :terms])
        planes, offsets, floor = np.zeros((1, len(centre))), np.zeros(1), None
        if len(cuts) > 1 or (corrected and not surface.is_exact):
            slopes = np.array(cuts) @ surface.slopes(centre)
            planes = slopes - (surface.curve_slopes(series, centre) if corrected else slopes[0])
        if len(cuts) > 1:
            offsets = np.array(cuts) @ self.gain(centre) - planes @ centre
        friction = self._friction * (nodes[:, -1] - self.limits.layout.by_lane(self.reference)) ** 2
        if self.min_roas is not None:
            error = 0.0
            if corrected and not surface.is_exact:
                by_curves = surface.curves(series, sums_of(surface.forms, centre)).sum() + planes[0] @ centre
                error = surface.total(centre).mean() - by_curves
            floor = Floor(values.copy(), planes[0] - self.min_roas, self.without_spend - error)
        values[:, -1] -= friction
        return Program(
            Curves(self.forms, nodes, values), self.limits.region, planes - self.price, offsets, floor
        )

    def _shortfall(self, cells: Floats, gain: Floats) -> float:
        if self.min_roas is None:
            return 0.0
        outcome = (gain + self._at_reference).mean() + self.price * (cells - self.reference).sum()
        return max(self.min_roas * (1 - _TARGET_SLACK) * cells.sum() - (outcome - self.without_spend), 0.0)

    @cached_property
    def _at_reference(self) -> Floats:
        return self.surface.total(self.reference)

    @cached_property
    def _friction(self) -> Floats:
        """(lane,). Flat curves turn a tiny difference in slope into a full move, so a move pays for that noise."""
        layout, surface, (low, high) = self.limits.layout, self.surface, self.ends[:, -1]
        if not self.noise_guard:
            return np.zeros(len(low))
        spent = layout.by_lane(self.reference)
        slopes = layout.by_lane(surface.slopes(self.reference) * self.reference) / np.where(
            spent > 0, spent, 1
        )
        ess = np.nan_to_num(np.resize(surface.projection.fit.diagnostics.ess, len(low)), nan=surface.draws)
        error = slopes.std(axis=0) / np.sqrt(np.clip(ess, 1, surface.draws))
        room = np.maximum(high - spent, spent - low)
        return self.noise_guard * error / (2 * np.where(high > low, room, np.inf))

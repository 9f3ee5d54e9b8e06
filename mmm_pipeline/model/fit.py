"""A fitted model, and the questions that it answers with NumPy alone."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from ..anchors import Anchor
from ..config.model import ModelSettings
from ..panel import Floats, Panel
from . import future, outcome, storage
from .batches import in_batches, unfolded
from .design import Design
from .diagnostics import Diagnostics
from .evidence import effective_se, result_rows
from .parameters import curves_of
from .response import (
    Cells,
    Curves,
    carry_over,
    demand_scale,
    over_weeks,
    replayed,
    response,
    saturate,
    solve_coefficient,
)

_NUDGE = 0.01
_BASELINE_DRAWS = 200


@dataclass(frozen=True, eq=False)
class Fit:
    """Arrays have draws first, chain after chain, and follow the panel's order of channels and geos.

    `values` holds every parameter by name. An organic channel's `roas` is NaN.
    """

    design: Design
    calibrated: bool
    values: dict[str, Floats]
    diagnostics: Diagnostics
    chains: int = 1
    stats: dict[str, Floats] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return "calibrated" if self.calibrated else "naive"

    @property
    def panel(self) -> Panel:
        return self.design.panel

    @property
    def settings(self) -> ModelSettings:
        return self.design.settings

    @property
    def anchors(self) -> tuple[Anchor, ...]:
        """The anchors as used, with an error in place of any stated weight."""
        return self.design.anchors

    @property
    def draws(self) -> int:
        return len(self.values["roas"])

    @property
    def unmeasured(self) -> tuple[str, ...]:
        """Channels that never ran, or hardly. Little but the prior stands behind their ROAS."""
        return self.design.media.unmeasured

    @property
    def roas(self) -> Floats:
        """(draw, channel): contribution over spend, in the whole period and all geos."""
        return np.where(np.isin(self.panel.channels, self.panel.organic), np.nan, self.values["roas"])

    @property
    def marginal_roas(self) -> Floats:
        """(draw, channel): the return on a little more spend, spread as the past spend was."""
        return self.roas * self._derived["elasticity"]

    @property
    def contribution(self) -> Floats:
        """(draw, channel): the incremental outcome in the whole period."""
        return self.values["roas"] * self.design.media.basis_spend

    @property
    def geo_contribution(self) -> Floats:
        """(draw, geo, channel)."""
        return self._derived["geo_contribution"].transpose(0, 2, 1)

    @property
    def carryover(self) -> Floats:
        """(draw, channel): under geometric carryover, the share of a week's effect that the next week keeps."""
        return self.values["carryover"]

    @cached_property
    def curves(self) -> Curves:
        """Its `lag_weights`, (draw, channel, lag), are the share of the effect that falls in each week."""
        return curves_of(np, self.values, self.design.kinds)

    @property
    def coefficient(self) -> Floats:
        return self._derived["coefficient"]

    @property
    def lag_weights(self) -> Floats:
        """(draw, channel, lag): the share of a week's exposure that acts in each week, the same week first."""
        return self.curves.lag_weights

    def stock(self, cells: Cells) -> Floats:
        """(draw, channel, geo, week): the exposure that acts in each cell, after carryover."""
        return carry_over(np, self.curves, cells)

    def saturate(self, stock: Floats) -> Floats:
        """Each channel's curve at a (draw, channel, geo, week) stock."""
        return saturate(np, self.curves, stock)

    def effect(self, cells: Cells) -> Floats:
        """(draw, channel, geo, week): the outcome for each unit of the curve. Spend does not change it."""
        by_geo = 1.0 if self.curves.geo_effect is None else self.curves.geo_effect[..., None]
        return self.coefficient[..., None, None] * by_geo * demand_scale(np, self.curves, cells)

    def contributions(self, cells: Cells) -> Floats:
        """(draw, channel, geo, week): the incremental outcome. `thin` a large fit first."""
        return self.effect(cells) * self.saturate(self.stock(cells))

    def select(self, draws: np.ndarray | slice) -> "Fit":
        """The fit on some of its draws, such as a resample. The diagnostics stay those of the whole."""
        known = self.values | vars(self).get("_derived", {})
        return replace(
            self, values={name: values[draws] for name, values in known.items()}, chains=1, stats={}
        )

    def thin(self, draws: int) -> "Fit":
        """At most this many draws, evenly spaced."""
        return self if draws >= self.draws else self.select(np.arange(draws) * self.draws // draws)

    def predict_anchors(self, anchors: Sequence[Anchor]) -> Floats:
        """(draw, anchor): each experiment's true result, on its metric's own scale. It need not be a fitted one."""
        cells, index = self.design.replays([result_rows(anchor, self.design.media) for anchor in anchors])
        results = np.concatenate(
            self._each(lambda part: replayed(np, part.curves, part.coefficient, cells, index), cells)
        )
        inverted = [anchor.metric == "cpa" for anchor in anchors]
        results[:, inverted] = 1 / results[:, inverted]
        return results

    def effective_se(self, anchor: Anchor) -> float:
        """The error that the model gives the anchor, after widening and ageing."""
        return effective_se(anchor, self.panel, self.settings)

    def anchor_log_likelihood(self, anchors: Sequence[Anchor] | None = None) -> Floats:
        """(draw, anchor): the density of each result on the likelihood route, by default of the fitted anchors."""
        anchors = self.anchors if anchors is None else anchors
        se = np.array([self.effective_se(anchor) for anchor in anchors])
        miss = (self.predict_anchors(anchors) - [anchor.estimate for anchor in anchors]) / se
        return -0.5 * miss**2 - np.log(se * np.sqrt(2 * np.pi))

    def responses(self, cells: Cells) -> tuple[Floats, Floats]:
        """The incremental outcome in `cells`: by (draw, geo, week), and its mean by (channel, week)."""
        cells = unfolded(cells)

        def sums(part: Fit) -> tuple[Floats, Floats]:
            whole = part.coefficient[..., None, None] * response(np, part.curves, cells)
            return whole.sum(axis=1), whole.sum(axis=(0, 2))

        by_geo, by_channel = zip(*self._each(sums, cells), strict=True)
        return np.concatenate(by_geo), np.sum(by_channel, axis=0) / self.draws

    def future_contribution(self, spend: Floats) -> Floats:
        """(draw, geo, channel): the outcome from media in the coming weeks and while their spend carries over.

        `spend` is (week, geo, channel) and starts after the panel's last week. Past spend carries in, and the
        season counts. After the last week, spend returns to its recent weekly mean whatever `spend` is, so
        only differences between two calls are the effect of a plan. Channels and geos do not interact.
        """
        return self.future_curves(spend, np.ones(1))[0]

    def future_curves(self, spend: Floats, multiples: Floats) -> Floats:
        """(multiple, draw, geo, channel): `future_contribution` at each multiple of `spend`, at less cost.

        `multiples` is (multiple,), or (multiple, geo, channel).
        """
        planned, around = map(unfolded, future.plan_cells(self.design, spend))
        scales = multiples[:, None, None] if multiples.ndim == 1 else multiples.transpose(0, 2, 1)

        def totals(part: Fit) -> Floats:
            added, fixed = carry_over(np, part.curves, planned), carry_over(np, part.curves, around)
            stocks = (fixed + scale[..., None] * added for scale in scales)
            return _totals(part.curves, planned, stocks) * part.coefficient[..., None]

        return np.concatenate(self._each(totals, planned), axis=1).transpose(0, 1, 3, 2)

    def future_panel(self, spend: Floats, control_values: Floats | None = None) -> Panel:
        """The coming weeks under a (week, geo, channel) plan. What is not given stays at its recent mean."""
        return future.future_panel(self.design, spend, control_values)

    def forecast(self, coming: Panel, *, observed: bool = False) -> Floats:
        """(draw, week, geo): the outcome, noise included, in the weeks right after the panel.

        Set `observed` where `coming` is what really happened: its spend then also hints at demand through the
        bias terms. Leave it off for a what-if. The outcome in `coming` is never read.
        """
        return outcome.forecast(self, coming, observed)

    def decomposition(self) -> pd.DataFrame:
        """Posterior means by week over all geos: columns `week`, `kind`, `part` and `value`.

        The kinds are baseline, season, control, holiday, event, channel, overlap and noise; they add up to the
        outcome. A holiday or an event is measured against a week without it, and season and controls against
        their mean. What they add to the channels' effect is in both parts, and `overlap` takes it out once.
        """
        return outcome.decomposition(*self._recovered)

    def baseline_draws(self) -> Floats:
        """(draw, week): the outcome with no media and no noise, over all geos."""
        return outcome.baseline_draws(*self._recovered)

    def noise_draws(self) -> tuple[Floats, Floats]:
        """(draw, week) each, over all geos: the white noise in the outcome, and fresh noise of the fitted size."""
        return outcome.noise_draws(*self._recovered)

    def shocks(self) -> Floats:
        """(draw, week): trend and noise over all geos, whitened. If the model is right they are standard normal."""
        return self._recovered[1].shocks

    def simulate_outcome(self) -> Floats:
        """(draw, week): the outcome over all geos under a baseline drawn from its prior."""
        return outcome.simulate(self)

    def on_panel(self, panel: Panel) -> "Fit":
        """The same ROAS and curves on a later panel of the same structure, to predict its experiments."""
        values = {name: values for name, values in self.values.items() if name not in storage.DERIVED}
        return replace(self, design=replace(self.design, panel=panel, anchors=()), values=values)

    def all_values(self) -> dict[str, Floats]:
        """The parameters, and what is solved from them."""
        return self.values | self._derived

    def save(self, path: Path) -> None:
        """As NetCDF that ArviZ opens, with the panel, the settings and the anchors."""
        storage.save(self, path)

    @classmethod
    def load(cls, path: Path) -> "Fit":
        fit = cls(**storage.load(path))
        design, sampled = fit.design, fit.values["missing_outcome"]
        if sampled.size and sampled.shape[1] == design.unseen.sum():
            # Earlier releases sampled the outcome of whole weeks too, which is now drawn when it is needed.
            fit.values["missing_outcome"] = sampled[:, design.kept[np.nonzero(design.unseen)[1]]]
        return fit

    def _each[T](self, work: Callable[["Fit"], T], cells: Cells) -> list[T]:
        whole = replace(self, values=self.all_values())
        return in_batches(lambda draws: work(whole.select(draws)), self.draws, cells)

    @cached_property
    def _recovered(self) -> tuple["Fit", outcome.Recovered]:
        few = self.thin(_BASELINE_DRAWS)
        return few, outcome.recover(few)

    @cached_property
    def _derived(self) -> dict[str, Floats]:
        names = tuple(storage.DERIVED)
        if names[0] in self.values:
            return {name: self.values[name] for name in names}
        cells, spend = unfolded(self.design.history), self.design.media.basis_spend

        def solve(draws: slice) -> tuple[Floats, Floats, Floats]:
            part = self.select(draws)
            stock = carry_over(np, part.curves, cells)
            unit, nudged = _totals(part.curves, cells, (stock, stock * (1 + _NUDGE)))
            coefficient = solve_coefficient(part.values["roas"], spend, unit)
            elasticity = np.log(nudged.sum(axis=-1) / unit.sum(axis=-1)) / np.log1p(_NUDGE)
            return coefficient, elasticity, coefficient[..., None] * unit

        found = zip(*in_batches(solve, self.draws, cells), strict=True)
        return dict(zip(names, map(np.concatenate, found), strict=True))


def _totals(curves: Curves, cells: Cells, stocks: Iterable[Floats]) -> Floats:
    """(stock, draw, channel, geo): the response over all weeks, for a coefficient of one."""
    scale = demand_scale(np, curves, cells)
    return np.array([over_weeks(np, curves, saturate(np, curves, stock), scale) for stock in stocks])

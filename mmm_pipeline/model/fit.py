"""A fitted model, and the questions that it answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from ..anchors import Anchor
from ..config.model import ModelSettings
from ..panel import Floats, Panel
from . import downstream, future, outcome, storage
from .batches import in_batches, unfolded
from .cells import Cells
from .controls import control_effects
from .data import joined
from .design import Design
from .diagnostics import Diagnostics
from .evidence import effective_se, result_rows
from .inference_data import DERIVED, inference_data
from .response import Response
from .terms import ChangingEffects

if TYPE_CHECKING:
    import pymc as pm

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
        """Untested channels that hardly ran, or whose cost follows the outcome. Their ROAS is the prior's."""
        spent = dict(zip(self.panel.channels, self.design.media.basis_spend, strict=True))
        tested = {a.channels[0] for a in self.anchors if len(a.channels) == 1 and a.se != np.inf}
        return tuple(name for name in self.design.media.unmeasured if not (name in tested and spent[name]))

    @property
    def roas(self) -> Floats:
        """(draw, channel): contribution over spend, in the whole period and all geos."""
        return np.where(np.isin(self.panel.channels, self.panel.organic), np.nan, self.values["roas"])

    @cached_property
    def total_roas(self) -> Floats:
        """(draw, channel): `roas` with what the channel causes through those that it drives."""
        return downstream.total_roas(self)

    @cached_property
    def downstream_cost(self) -> Floats:
        """(draw, channel): the spend that it caused in the channels that it drives."""
        return downstream.downstream_cost(self)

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
        """(draw, channel): the share of a week's effect that the next week keeps.

        For a carryover that is named by its class, it is the share of the effect that comes after the first week.
        """
        named = self.design.carryovers.named
        return np.where(named, 1 - self.lag_weights[..., 0], self.values["carryover"])

    @property
    def coefficient(self) -> Floats:
        return self._derived["coefficient"]

    @cached_property
    def model(self) -> "pm.Model":
        """The PyMC model that was sampled, with this fit's data."""
        from .graph import build_model

        return build_model(self.design)

    @cached_property
    def idata(self) -> xr.DataTree:
        """The posterior, the sampler's statistics, the prior, and the predicted and observed outcome, for ArviZ."""
        return inference_data(self)

    @cached_property
    def response(self) -> Response:
        return Response(self.design, self.values)

    @property
    def lag_weights(self) -> Floats:
        """(draw, channel, lag): the share of a week's exposure that acts in each week, the same week first."""
        return self.response.lag_weights

    def stock(self, cells: Cells) -> Floats:
        """(draw, channel, geo, week): the exposure that acts in each cell, after carryover."""
        return self.response.stock(cells)

    def saturate(self, stock: Floats) -> Floats:
        """Each channel's curve at a (draw, channel, geo, week) stock."""
        return self.response.saturate(stock)

    def effect(self, cells: Cells) -> Floats:
        """(draw, channel, geo, week): the outcome for each unit of the curve. Spend does not change it."""
        return self.coefficient[..., None, None] * self.response.effect(cells)

    def contributions(self, cells: Cells) -> Floats:
        """(draw, channel, geo, week): the incremental outcome. `thin` a large fit first."""
        return self.effect(cells) * self.saturate(self.stock(cells))

    def effect_paths(self) -> dict[str, Floats]:
        """For each channel whose effect can change, that effect by (draw, week), as a multiple of today's."""
        changing = {step.channel for step in self.design.steps}
        terms = [term for term in self.design.terms if isinstance(term, ChangingEffects)]
        logs: Any = sum(self.response.part_of(term, "log_effect", self.design.history) for term in terms)
        return {
            name: np.exp(logs[:, i, 0] - logs[:, i, 0, -1:])
            for i, name in enumerate(self.panel.channels)
            if name in changing
        }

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
        media = self.design.media
        rows, ends = joined([result_rows(anchor, media) for anchor in anchors], media.max_lag)

        def replayed(part: Fit) -> Floats:
            weighted = part.response.at_rows(rows) * part.coefficient[:, rows.channel] * rows.weight
            return np.diff(weighted.cumsum(axis=1)[:, ends])

        results = np.concatenate(self._each(replayed, len(rows.week) + self.panel.outcome.size))
        inverted = [anchor.metric == "cpa" for anchor in anchors]
        results[:, inverted] = 1 / results[:, inverted]
        return results

    def effective_se(self, anchor: Anchor) -> float:
        """The error that the model gives the anchor, after widening and ageing."""
        return effective_se(anchor, self.design.media)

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
            whole = part.contributions(cells)
            return whole.sum(axis=1), whole.sum(axis=(0, 2))

        by_geo, by_channel = zip(*self._each(sums, cells.count), strict=True)
        return np.concatenate(by_geo), np.sum(by_channel, axis=0) / self.draws

    def future_panel(self, spend: Floats, control_values: Floats | None = None) -> Panel:
        """The coming weeks under a (week, geo, channel) plan. Controls that are not given are forecast."""
        return future.future_panel(self.design, spend, control_values)

    def forecast(self, coming: Panel, *, observed: bool = False) -> Floats:
        """(draw, week, geo): the outcome, noise included, in the weeks right after the panel.

        Set `observed` where `coming` is what really happened: its spend then also hints at demand through the
        bias terms. Leave it off for a what-if. The outcome in `coming` is never read.
        """
        return outcome.forecast(self, coming, observed) * future.control_doubt(
            self.design, coming, self.draws
        )

    def decomposition(self) -> pd.DataFrame:
        """Posterior means by week over all geos: columns `week`, `kind`, `part` and `value`.

        The kinds are baseline, season, control, holiday, event, channel, overlap and noise; they add up to the
        outcome. A holiday or an event is measured against a week without it, and season and controls against
        their mean. What they add to the channels' effect is in both parts, and `overlap` takes it out once.
        """
        return outcome.decomposition(*self._recovered)

    def control_effects(self) -> dict[str, tuple[Floats, Floats]]:
        """By control, draws of the share by which one more unit moves the outcome, and of its elasticity."""
        return control_effects(*self._recovered)

    def decomposition_deviations(self) -> dict[tuple[str, str], Floats]:
        """(draw, week) by kind and part, but for channels: how far each draw lies from the mean, to first order."""
        return outcome.deviations(*self._recovered)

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
        values = {name: values for name, values in self.values.items() if name not in DERIVED}
        return replace(self, design=replace(self.design, panel=panel, anchors=()), values=values)

    def all_values(self) -> dict[str, Floats]:
        """The parameters, and what is solved from them."""
        return self.values | self._derived

    def save(self, path: Path) -> None:
        """As NetCDF that ArviZ opens, with the panel, the settings and the anchors."""
        storage.save(self, path)

    @classmethod
    def load(cls, path: Path) -> "Fit":
        return cls(**storage.load(path))

    def _each[T](self, work: Callable[["Fit"], T], cells: int) -> list[T]:
        whole = replace(self, values=self.all_values())
        return in_batches(lambda draws: work(whole.select(draws)), self.draws, cells)

    @cached_property
    def _recovered(self) -> tuple["Fit", outcome.Recovered]:
        few = self.thin(_BASELINE_DRAWS)
        return few, outcome.recover(few)

    @cached_property
    def _derived(self) -> dict[str, Floats]:
        if "coefficient" in self.values:
            return {name: self.values[name] for name in DERIVED}
        cells, spend = unfolded(self.design.history), self.design.media.basis_spend

        def solve(draws: slice) -> tuple[Floats, Floats, Floats]:
            part = self.select(draws)
            stock, effect = part.stock(cells), part.response.effect(cells)
            # A channel that never ran has no response to solve its coefficient from.
            unit, nudged = (np.vecdot(part.saturate(stock * x), effect) + 1e-12 for x in (1, 1 + _NUDGE))
            coefficient = part.values["roas"] * spend / unit.sum(axis=-1)
            elasticity = np.log(nudged.sum(axis=-1) / unit.sum(axis=-1)) / np.log1p(_NUDGE)
            return coefficient, elasticity, coefficient[..., None] * unit

        found = zip(*in_batches(solve, self.draws, cells.count), strict=True)
        return dict(zip(DERIVED, map(np.concatenate, found), strict=True))

"""Media's response under many draws at once, from the same curves and terms as the sampled graph."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import prod
from types import SimpleNamespace
from typing import Any

import numpy as np
import xarray as xr

from ..panel import Floats
from .cells import Cells
from .curves import driven_ratio, normalised
from .design import Design
from .extensions import evaluate
from .replay import Rows
from .structure import ChannelCurves
from .terms import Term

CELL = ("draw", "channel", "geo", "week")


@dataclass(frozen=True, eq=False)
class Response:
    """`values` has each parameter, with draws first. Results are for a coefficient of one."""

    design: Design
    values: Mapping[str, Floats]

    @cached_property
    def lag_weights(self) -> Floats:
        lag_mask = self.design.media.lag_mask
        impulse = np.broadcast_to(np.eye(lag_mask.shape[1])[0], (len(self.values["roas"]), *lag_mask.shape))
        return normalised(self._apply(self.design.carryovers, impulse, np.arange(len(lag_mask))), lag_mask)

    def stock(self, cells: Cells) -> Floats:
        exposure = cells.exposure
        if cells.log_frequency.any():
            exposure = exposure * np.exp(
                self.values["frequency_power"][..., None, None, None] * cells.log_frequency
            )
        return np.matvec(exposure, self.lag_weights[..., None, :])

    def saturate(self, stock: Floats) -> Floats:
        return self._apply(self.design.saturations, stock, np.arange(len(self.design.panel.channels)))

    def effect(self, cells: Cells) -> Floats:
        """Return the product of the terms' factors and the geo's size. It broadcasts to `CELL`."""
        return prod(map(np.exp, self._of_terms("log_effect", cells)), start=cells.size[None])

    def baseline(self, cells: Cells) -> Floats:
        """Return what the sampled terms add to the outcome, as a share of demand, by (draw, geo, week)."""
        return sum(self._of_terms("baseline", cells), start=np.zeros((1, 1, 1, 1)))[:, 0]

    def part_of(self, term: Term, part: str, cells: Cells) -> Any:
        """Return one term's `log_effect` or `baseline`, which broadcasts to `CELL`, or None if it has none."""
        return self._of_term(term, part, self._named(cells))

    def at_rows(self, rows: Rows) -> Floats:
        """Return the (draw, row) response of an experiment's rows."""
        history, place = self.design.history, (rows.channel, rows.geo, rows.week)
        exposure = rows.exposure
        if history.log_frequency.any():
            power = self.values["frequency_power"][:, rows.channel, None]
            exposure = exposure * np.exp(power * history.log_frequency[place])
        if self.design.structure.funnel:
            share = self.values["driven_share"][:, rows.channel, None]
            exposure = exposure * driven_ratio(share, rows.pulls[:, 0], rows.pulls[:, 1])
        stock = np.vecdot(exposure, self.lag_weights[:, rows.channel])
        shape = (len(stock), *self.design.media.exposure.shape)
        log_effect = sum(
            np.broadcast_to(each, shape)[:, *place] for each in self._of_terms("log_effect", history)
        )
        saturated = self._apply(self.design.saturations, stock[..., None, None], rows.channel)[..., 0, 0]
        return saturated * np.exp(log_effect) * self.design.media.size[rows.geo]

    def _apply(self, chosen: ChannelCurves, inputs: Floats, channel: np.ndarray) -> Floats:
        """Apply each channel's curve. The second axis of `inputs` runs over the places in `channel`."""
        known, kinds = {**self.design.curve_data, **self.values}, chosen.kind[channel]

        def apply(kind: int, rows: Any) -> Floats:
            curve, trailing = chosen.curves[kind], [None] * (inputs.ndim - 2)
            arguments = (known[name][..., channel[rows], *trailing] for name in curve.arguments)
            return curve.numeric(inputs[:, rows], *arguments)

        if len(used := set(kinds.tolist())) == 1:
            return apply(used.pop(), slice(None))
        results = np.empty((len(self.values["roas"]), *inputs.shape[1:]))
        for kind in used:
            results[:, kinds == kind] = apply(kind, kinds == kind)
        return results

    def _of_terms(self, part: str, cells: Cells) -> Iterator[Floats]:
        named = self._named(cells)
        return (
            found for term in self.design.terms if (found := self._of_term(term, part, named)) is not None
        )

    def _named(self, cells: Cells) -> dict[str, xr.DataArray]:
        return cells.named | self._named_parameters

    @cached_property
    def _named_parameters(self) -> dict[str, xr.DataArray]:
        return {
            name: xr.DataArray(self.values[name], dims=("draw", *dims))
            for name, dims in self.design.dims.items()
        }

    def _of_term(self, term: Term, part: str, named: Mapping[str, xr.DataArray]) -> Floats | None:
        formula = getattr(term, part)
        found = formula(SimpleNamespace(**named)) if term.plain_arithmetic else evaluate(term, part, named)
        return None if found is None else found.variable.set_dims(CELL).values

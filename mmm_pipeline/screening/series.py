"""One weekly series of a panel, to read and to replace."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ..panel import Floats, Panel

type Measure = Literal["outcome", "spend", "exposure", "control"]

_FIELDS = {"outcome": "outcome", "spend": "spend", "exposure": "exposure", "control": "control_values"}


@dataclass(frozen=True)
class Series:
    """Without a `name`, spend is that of all channels. Without a `geo`, the geos are added up."""

    measure: Measure
    name: str | None = None
    geo: str | None = None

    def __str__(self) -> str:
        words = {
            "outcome": "the outcome",
            "spend": f'the spend on "{self.name}"' if self.name else "the spend on all channels",
            "exposure": f'the exposure of "{self.name}"',
            "control": f'the control "{self.name}"',
        }
        return words[self.measure] + (f' in geo "{self.geo}"' if self.geo else "")

    def is_in(self, panel: Panel) -> bool:
        names = panel.controls if self.measure == "control" else panel.channels
        has_measure = getattr(panel, _FIELDS[self.measure]) is not None
        return has_measure and self.name in (None, *names) and self.geo in (None, *panel.geos)

    def cells(self, panel: Panel) -> Floats:
        """(week, geo, channel or control), a view of the figures that make up the series."""
        return self._view(panel, getattr(panel, _FIELDS[self.measure]))

    def of(self, panel: Panel) -> Floats:
        """(week,)."""
        return self.cells(panel).sum(axis=(1, 2))

    def replaced(self, panel: Panel, values: Floats) -> Panel:
        """The panel in which the series has these values. An empty week is split as the other weeks are."""
        cells = self.cells(panel)
        totals = cells.sum(axis=(1, 2), keepdims=True)
        usual = np.nansum(np.abs(cells), axis=0) + np.finfo(float).tiny
        shares = np.where(totals > 0, cells / np.where(totals > 0, totals, 1), usual / usual.sum())
        same = np.isclose(values[:, None, None], totals, rtol=1e-12, atol=0, equal_nan=True)
        return self.with_cells(panel, np.where(same, cells, shares * values[:, None, None]))

    def with_cells(self, panel: Panel, cells: Floats) -> Panel:
        """The panel with these cells. Spend that changes buys exposure at its channel's usual price."""
        field = _FIELDS[self.measure]
        values = getattr(panel, field).copy()
        self._view(panel, values)[:] = cells
        changes = {field: values}
        if self.measure == "spend" and panel.exposure is not None:
            priced = np.ma.divide(panel.exposure, np.ma.masked_less_equal(panel.spend, 0))
            rate = np.ma.filled(np.ma.median(priced, axis=(0, 1)), 1.0)
            changes["exposure"] = np.where(values == panel.spend, panel.exposure, values * rate)
        return replace(panel, **changes)

    def _view(self, panel: Panel, values: Floats) -> Floats:
        names = panel.controls if self.measure == "control" else panel.channels
        return np.atleast_3d(values)[:, _only(self.geo, panel.geos), _only(self.name, names)]


def whole_series(panel: Panel) -> Iterator[Series]:
    """Each of the panel's series, over all geos."""
    yield Series("outcome")
    yield from (Series("spend", name) for name in panel.paid)
    yield from (Series("exposure", name) for name in panel.channels if panel.has_exposure(name))
    yield from (Series("control", name) for name in panel.controls)


def _only(name: str | None, names: tuple[str, ...]) -> slice:
    return slice(None) if name is None else slice(names.index(name), names.index(name) + 1)

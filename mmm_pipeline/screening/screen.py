"""Screens a whole panel. One slip makes other figures look odd, so each is mended before the search goes on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..config import Settings
from ..model.gaps import on_file
from ..panel import Panel
from .columns import find_running_total, find_wrong_units
from .context import Context
from .controls import find_mediators
from .expectation import Expectation
from .gaps import find_gaps
from .series import Series, whole_series
from .shifts import find_part_week, find_shift
from .suspect import Suspect, mended
from .swaps import find_swap

_MOST_SHIFTS = 20
_LEAST_SHARE = 0.01  # of the outcome or the budget, for a geo to be judged by itself
_RAMP_WEEKS = 6
_BEYOND_ANY_TEST = 20  # times the series' peak
# The outcome vouches for the spend where mending it would cost the outcome's regression this much log evidence.
_VOUCHED = 5.0


def screen(panel: Panel, settings: Settings, context: Context | None = None) -> list[Suspect]:
    """The figures that look like slips, in the order in which they are to be mended."""
    search = _Search(settings, context or Context())
    found = [each for series in whole_series(panel) if (each := find_running_total(series, panel))]
    cumulative = {each.series for each in found}
    candidates = [series for series in _every_series(panel) if replace(series, geo=None) not in cumulative]
    gaps = search.gaps(panel, candidates)
    panel = mended(panel, gaps)
    shifts = search.shifts(panel, candidates)
    panel = mended(panel, shifts)
    units = [each for each in find_wrong_units(panel, settings) if each.series not in cumulative]
    return [*search.context.unmapped, *found, *gaps, *shifts, *units, *find_mediators(panel)]


@dataclass(frozen=True)
class _Search:
    settings: Settings
    context: Context

    def gaps(self, panel: Panel, candidates: Sequence[Series]) -> list[Suspect]:
        found = []
        for series in candidates:
            values = np.where(self._on_purpose(series, panel), np.nan, series.of(panel))
            if series.measure == "exposure" and series.name in panel.paid:
                values[Series("spend", series.name).of(panel) <= 0] = np.nan
            is_channel = series.measure == "spend" and not series.geo
            absent = self.context.absent.get(series.name or "") if is_channel else None
            for gap in find_gaps(series, panel, values, absent):
                ongoing = gap.last == panel.weeks[-1].date()
                if gap.could_matter(panel) and (ongoing or not self.is_vouched(gap, panel)):
                    found.append(gap)
                    panel = mended(panel, [gap])
        return found

    def shifts(self, panel: Panel, candidates: Sequence[Series]) -> list[Suspect]:
        found: list[Suspect] = []
        expectation = Expectation(panel, self.settings.model)
        if part_week := find_part_week(expectation, self.settings.gate.max_week_ratio):
            found.append(part_week)
            panel = mended(panel, found)
        usable = {name: ~self._skipped(Series("spend", name), panel) for name in panel.paid}
        if swap := find_swap(Expectation(panel, self.settings.model), usable):
            found.append(swap)
            panel = mended(panel, [swap])
        while len(found) < _MOST_SHIFTS:
            expectation = Expectation(panel, self.settings.model)
            scored = [each for series in candidates if (each := self._shift(series, expectation))]
            scored = [(z, new) for z, new in scored if not any(new.overlaps(old) for old in found)]
            ranked = sorted(scored, key=lambda each: (_precedence(each[1].series), -each[0]))
            worst = next((each for _, each in ranked if not self.is_vouched(each, panel)), None)
            if worst is None:
                break
            found.append(worst)
            panel = mended(panel, [worst])
        return found

    def is_vouched(self, suspect: Suspect, panel: Panel) -> bool:
        """Whether the outcome answered the odd spend, as it would not answer a slip."""
        if suspect.series.measure != "spend":
            return False
        # Wild figures also switch a useless regressor off, so they must do better than none at all.
        without = suspect.series.with_cells(panel, 0 * suspect.series.cells(panel))
        panels = (panel, mended(panel, [suspect]), without)
        given, *others = (Expectation(each, self.settings.model).of(Series("outcome")) for each in panels)
        return bool(
            np.isfinite(given.logs).any()
            and all(given.log_evidence > other.log_evidence + _VOUCHED for other in others)
        )

    def _shift(self, series: Series, expectation: Expectation) -> tuple[float, Suspect] | None:
        panel, regression = expectation.panel, expectation.of(series)
        regression = replace(regression, logs=np.where(self._skipped(series, panel), np.nan, regression.logs))
        return find_shift(series, regression, panel, self.settings.gate.max_week_ratio)

    def _skipped(self, series: Series, panel: Panel) -> np.ndarray:
        """(week,): the weeks whose level says nothing. A new channel takes some weeks to find its own."""
        values, skipped = series.of(panel), self._on_purpose(series, panel).copy()
        if series.measure == "spend" and (launch := int((values > 0).argmax())):
            skipped[launch : launch + _RAMP_WEEKS] = True
        peak = np.nanmax(values[~skipped], initial=0) or np.inf
        return skipped & ~(values > _BEYOND_ANY_TEST * peak)

    def _on_purpose(self, series: Series, panel: Panel) -> np.ndarray:
        """(week,): the weeks in which the series was changed on purpose, or is left out."""
        if series.measure in ("outcome", "control"):
            return panel.excluded
        never = np.zeros(len(panel.weeks), bool)
        names = [series.name] if series.name else panel.paid
        return ~on_file(panel) | np.all([self.context.declared.get(name, never) for name in names], axis=0)


def _precedence(series: Series) -> int:
    """A slip in all spend shows in each channel too, and one in spend shows in the price of its exposure."""
    return -1 if series == Series("spend") else int(series.measure == "exposure")


def _every_series(panel: Panel) -> Iterator[Series]:
    """Wholes come before their parts."""
    if len(panel.paid) > 1:
        yield Series("spend")
    for series in whole_series(panel):
        values = series.of(panel)
        # A flag, an index around zero, or a control that is zero between events has no level to depart from.
        if series.measure != "control" or (
            (values > 0).mean() > 0.8 and values.min() >= 0 and len(set(values)) > 2
        ):
            yield series
    if not panel.is_national:
        for whole in (Series("outcome"), Series("spend"), *(Series("spend", name) for name in panel.paid)):
            least = _LEAST_SHARE * np.nansum(np.abs(Series(whole.measure).of(panel)))
            parts = (replace(whole, geo=geo) for geo in panel.geos)
            yield from (part for part in parts if np.nansum(np.abs(part.of(panel))) > least)

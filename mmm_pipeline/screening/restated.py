"""What the published run had, and today's files give differently or not at all."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from ..config import Settings
from ..ingest.wording import amount
from ..panel import Floats, Panel
from .columns import find_running_total
from .screen import screen
from .series import Series, whole_series
from .suspect import QUARTER, Suspect
from .wording import period, times

# Late orders and invoices fill in the newest weeks, which are judged like new ones.
_SETTLING_WEEKS = 2
_CHANGED = 0.05
_NEW_UNIT = 1.5
_OF_BUDGET = 0.02
_OF_HISTORY = 0.1
_PERIOD_SETTINGS = {"week_start", "start", "end", "window_weeks"}


def restated_figures(panel: Panel, settings: Settings, trusted: Panel, read_by: Settings) -> list[Suspect]:
    """`trusted` is the published panel, and `read_by` its settings. What mmm.yaml has changed is meant."""

    def unchanged(*sections: str) -> bool:
        return all(_how_read(settings, name) == _how_read(read_by, name) for name in sections)

    found = list(_lost_weeks(panel, trusted)) if unchanged(*_PERIOD_SETTINGS, *_SOURCES) else []
    if unchanged("sales"):
        found += _lost_geos(panel, trusted)
    if unchanged("spend"):
        found += _lost_and_found_channels(panel, trusted)
    if found or panel.geos != trusted.geos:
        return found

    doubts = cache(lambda: screen(trusted, read_by))
    for series in whole_series(panel):
        sections = {"outcome": ["sales"], "control": ["sales", "controls"]}.get(series.measure, ["spend"])
        if not (series.is_in(trusted) and unchanged(*sections)):
            continue
        suspect = _restated(series, panel, trusted)
        if suspect and suspect.could_matter(panel) and not any(_corrects(suspect, old) for old in doubts()):
            found.append(suspect)
            panel = suspect.mend(panel) if suspect.mend else panel
    return found


_SOURCES = ("sales", "spend", "controls")


def _how_read(settings: Settings, section: str) -> object:
    """A section of the settings, apart from the names of its files."""
    names = {"file", "url_env"}
    unnamed = {"sales": names, "spend": {"__all__": names}, "controls": {"__all__": names}}
    return settings.model_dump(include={section}, exclude=unnamed)  # type: ignore[arg-type]


def _corrects(restated: Suspect, old: Suspect) -> bool:
    """Whether the old figures were in doubt themselves."""
    same = old.series.measure == restated.series.measure and old.series.name in (None, restated.series.name)
    overlap = min(old.last, restated.last) - max(old.first, restated.first)
    return same and overlap.days + 7 >= (restated.last - restated.first).days / 2


def _restated(series: Series, panel: Panel, trusted: Panel) -> Suspect | None:
    settled = trusted.weeks[:-_SETTLING_WEEKS]
    now, old = series.cells(panel), series.cells(panel).copy()
    old[panel.weeks.isin(settled)] = series.cells(trusted)[
        trusted.weeks.isin(settled.intersection(panel.weeks))
    ]
    # An excluded week has no outcome, and its controls are only filled in.
    unknown = panel.excluded | panel.weeks.isin(trusted.weeks[trusted.excluded])
    if series.measure in ("outcome", "control"):
        old[unknown] = now[unknown]
    changed = np.nansum(np.abs(now - old), axis=(1, 2)) > _CHANGED * np.abs(old).sum(axis=(1, 2))
    if not changed.any():
        return None
    if (summed := find_running_total(series, panel)) and not find_running_total(series, trusted):
        return summed
    weeks, was, became = panel.weeks[changed], old[changed].sum(), now[changed].sum()
    if not now[changed].any():
        cause = "Rows seem to be missing"
    elif was * became > 0 and not 1 / 5 < became / was < 5:
        cause = f"A unit or currency seems to have changed, to {times(became / was)} the old figures"
    elif np.isclose(became, 2 * was, rtol=0.05):
        cause = "Some rows seem to count twice"
    elif np.isclose(became, was, rtol=_CHANGED):
        cause = "Figures seem to have slid to other weeks or geos"
    else:
        cause = "The past has been restated"
    finding = (
        f"{cause}: {series} {period(weeks)} came to {amount(was)} in the published run, "
        f"and is now {amount(became)}."
    )
    suspect = Suspect.of(series, panel, slice(None), finding, "Export it again as before.", None)

    later = panel.weeks > settled[-1]
    if (
        was * became > 0
        and _goes_on(now[changed][-QUARTER:], old[changed][-QUARTER:], now[later])
        and weeks[-1] >= settled[-QUARTER:][0]
    ):
        old[later], changed = now[later] * was / became, changed | later

    def mend(given: Panel) -> Panel:
        return series.with_cells(given, np.where(changed[:, None, None], old, series.cells(given)))

    return replace(suspect, first=weeks[0].date(), last=weeks[-1].date(), mend=mend)


def _goes_on(new: Floats, old: Floats, later: Floats) -> bool:
    """Whether the weeks after a restatement are in its new unit too, and so are the same slip."""
    if not all((each > 0).any() for each in (new, old, later)):
        return False
    in_new, in_old, level = (np.log(each[each > 0]).mean() for each in (new, old, later))
    return bool(abs(in_new - in_old) > np.log(_NEW_UNIT) and abs(level - in_new) < abs(level - in_old))


def _lost_weeks(panel: Panel, trusted: Panel) -> Iterator[Suspect]:
    if (trusted.last_day - panel.last_day).days > 7:
        finding = (
            f"An old export seems to have replaced a newer one: the data end on {panel.last_day}, and the "
            f"published run's reach {trusted.last_day}."
        )
        yield Suspect.of(
            Series("outcome"), trusted, slice(-1, None), finding, "Export the files again.", None
        )
    elif len(panel.weeks) < (1 - _OF_HISTORY) * len(trusted.weeks):
        finding = (
            f"An export seems to lack its early weeks: the data start on {panel.first_day}, and the published "
            f"run's on {trusted.first_day}."
        )
        yield Suspect.of(
            Series("outcome"), trusted, slice(1), finding, "Export the whole period again.", None
        )


def _lost_geos(panel: Panel, trusted: Panel) -> Iterator[Suspect]:
    lost = [geo for geo in trusted.geos if geo not in panel.geos]
    share = sum(np.nansum(Series("outcome", geo=geo).of(trusted)) for geo in lost) / np.nansum(
        trusted.outcome
    )
    # Under another name, a geo is still there.
    if share > _OF_BUDGET and len(panel.geos) < len(trusted.geos):
        finding = (
            f'Rows seem to be missing: there are no sales in geo "{lost[0]}"'
            + (f" and {len(lost) - 1} more" if lost[1:] else "")
            + f", which had {share:.0%} of the outcome in the published run."
        )
        yield Suspect.of(
            Series("outcome", geo=lost[0]), trusted, slice(None), finding, "Export all geos again.", None
        )


def _lost_and_found_channels(panel: Panel, trusted: Panel) -> Iterator[Suspect]:
    """A channel that has lost its past, or gained one. Where both happen to the same spend, it was renamed."""
    shared = trusted.weeks[:-_SETTLING_WEEKS].intersection(panel.weeks)

    def only_in(one: Panel, other: Panel) -> dict[str, float]:
        names = [name for name in one.paid if name not in other.paid]
        return {name: Series("spend", name).of(one)[one.weeks.isin(shared)].sum() for name in names}

    lost, gained = only_in(trusted, panel), only_in(panel, trusted)
    least = _OF_BUDGET * trusted.spend[-QUARTER:].sum()
    if np.isclose(sum(lost.values()), sum(gained.values()), rtol=_CHANGED):
        return
    for name in (name for name, spend in lost.items() if spend > least):
        finding = (
            f'A channel seems to be missing from the export: "{name}" had a spend of {lost[name]:,.0f} in the '
            "published run, and now has no rows."
        )
        yield Suspect.of(
            Series("spend", name), trusted, slice(None), finding, "Export all channels again.", None
        )
    for name in (name for name, spend in gained.items() if spend > least):
        finding = (
            f'Some rows may count twice: the channel "{name}" is new, yet has a spend of {gained[name]:,.0f} in '
            "weeks that the published run had without it."
        )
        remedy = "If it is a total or a copy of other rows, leave it out with where_not."
        yield Suspect.of(Series("spend", name), panel, slice(None), finding, remedy, None)

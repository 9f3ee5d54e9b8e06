"""Reads a project's sources into the panel. Nothing here writes."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from zoneinfo import ZoneInfo

import pandas as pd

from ..config import Project, Settings
from ..config.sources import ControlSource, SalesSource, SpendSource
from ..panel import Panel
from ..results import Check
from ..tables.table import Mask
from .assemble import assemble
from .channels import LoadedSpend, load_media, refuse_copied_spend, spend_by_label
from .controls import load_controls, weekly_controls
from .files import is_one_large_file, load_table
from .measures import LoadedSource, Weekly
from .money import check_money, money_columns
from .non_data import may_hide_totals
from .periods import Periods, WeekParts
from .readiness import readiness_checks
from .repeats import RepeatedRowsError
from .roles import check_columns, check_figures
from .rows import SourceRows, read_rows
from .sales import load_sales, weekly_outcome
from .spend import weekly_media
from .weeks import earlier_weeks, excluded_weeks, exclusion_notices, modelled_weeks
from .wording import each


@dataclass(frozen=True, eq=False)
class Reading:
    """The panel, and how it came about. `weekly` holds each source's rows and its part of the panel."""

    panel: Panel
    notices: tuple[str, ...]
    settings: Settings
    weeks: Periods
    weekly: Mapping[LoadedSource, Weekly]

    @cached_property
    def checks(self) -> tuple[Check, ...]:
        """Whether the data can support a model: one check for each name in `READINESS_CHECKS`."""
        unmapped = {loaded.rows.name: spend_by_label(loaded.unmapped) for loaded in self.media}
        return readiness_checks(self.panel, self.settings, unmapped)

    @property
    def media(self) -> list[LoadedSpend]:
        return [loaded for loaded in self.weekly if isinstance(loaded, LoadedSpend)]

    @property
    def sources(self) -> pd.DataFrame:
        """What was understood of each source."""
        return pd.DataFrame(
            {
                "source": loaded.key,
                "file": loaded.rows.name,
                "rows": int(loaded.rows.used.sum()),
                "period": loaded.rows.periods.unit,
                "first": str(loaded.rows.periods.starts[0]),
                "last": str(loaded.rows.periods.ends[-1]),
            }
            for loaded in self.weekly
        )


def read_project(project: Project, as_of: date | None = None) -> Reading:
    """Read every source and make the panel. One error lists the problems of all sources."""
    settings = project.settings
    return combine_sources(settings, each(lambda key: read_source(project, key, as_of), settings.sources))


def read_source(project: Project, key: str, as_of: date | None = None) -> LoadedSource:
    """Read the source that has this key in `Settings.sources`.

    Only the days, weeks and months that are over count, or with `as_of`, those that were over by then.
    """
    source = project.settings.sources[key]
    if source.url_env:
        from .database_source import read_database_rows  # SQLAlchemy takes a while to import.

        is_shared = sum(map(source.shares_rows_with, project.settings.sources.values())) > 1
        return _interpret(
            project, key, read_database_rows(project.folder, source, is_shared=is_shared), as_of
        )
    # Most of a large export is labels. If a few of them tell all its rows apart, the rest need not be read.
    if is_one_large_file(project.folder, source):
        table = load_table(project.folder, source, fewest_labels=True)
        if not may_hide_totals(table, source):
            with suppress(RepeatedRowsError):
                return _interpret(project, key, read_rows(table, source), as_of)
        del table
    return _interpret(project, key, read_rows(load_table(project.folder, source), source), as_of)


def combine_sources(settings: Settings, loaded_sources: Iterable[LoadedSource]) -> Reading:
    """Make the weekly panel from every source of `settings`, given in any order. They are not changed."""
    by_key = {loaded.key: loaded for loaded in loaded_sources}
    sales, *others = (by_key[key].with_own_notices() for key in settings.sources)
    media = [loaded for loaded in others if isinstance(loaded, LoadedSpend)]
    controls = [loaded for loaded in others if not isinstance(loaded, LoadedSpend)]
    each(lambda loaded: refuse_copied_spend(loaded, sales), media)
    sources = [sales, *others]
    check_columns(sources)
    is_revenue = settings.outcome_kind == "revenue"
    check_money([(loaded.rows, money_columns(loaded.rows, is_revenue)) for loaded in sources])
    weeks, notices = modelled_weeks(settings, sales, media, controls)
    excluded = excluded_weeks(settings, weeks)
    weekly = dict(zip(sources, each(lambda loaded: _weekly(loaded, weeks, excluded), sources), strict=True))
    panel = assemble(weeks, earlier_weeks(weeks, media), weekly)
    check_figures(panel)
    notices += exclusion_notices(settings, weeks)
    notices += [text for loaded in sources for text in loaded.rows.notices]
    return Reading(panel, tuple(dict.fromkeys(notices)), settings, weeks, weekly)


def _interpret(project: Project, key: str, rows: SourceRows, as_of: date | None) -> LoadedSource:
    source = rows.source
    rows.hide_after(as_of)
    if isinstance(source, SalesSource | SpendSource):  # A control, such as a price, can be known ahead.
        rows.hide_unfinished(datetime.now(ZoneInfo(project.settings.schedule.timezone)).date())
    if isinstance(source, SpendSource):
        return load_media(key, rows, source)
    if isinstance(source, SalesSource):
        beside = [other.channel_column for other in project.settings.spend if other.shares_rows_with(source)]
        return load_sales(rows, source, [name for name in beside if name and rows.table.find(name)])
    assert isinstance(source, ControlSource)
    return load_controls(key, rows, source)


def _weekly(loaded: LoadedSource, weeks: Periods, excluded: Mask) -> Weekly:
    source, parts = loaded.rows.source, WeekParts.between(loaded.rows.periods, weeks)
    if isinstance(loaded, LoadedSpend):
        return weekly_media(loaded, parts, excluded)
    weekly: Weekly = {}
    if isinstance(source, SalesSource):
        weekly["outcome", "outcome"] = weekly_outcome(loaded, source, parts, excluded)
    assert isinstance(source, ControlSource)
    return weekly | weekly_controls(loaded, source, parts, excluded)

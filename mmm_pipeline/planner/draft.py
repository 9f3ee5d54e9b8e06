"""A scenario as it stands in the editor: what was typed, and its answer or what is wrong with it."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

import pandas as pd

from ..errors import InputError
from ..planning import WhatIf
from ..saved import Content, Scenario
from .desk import Desk
from .form import OPTIMISED, Fields, Problems, Reader, edits, placed, usual_fields

type Tables = Mapping[str, pd.DataFrame]

# These change how a calendar is judged, and not the calendar.
_NOT_THE_CALENDAR = ("goal", "margin")


@dataclass(eq=False)
class Draft:
    """`current` has the current plan on the draft's dates, or on the usual ones where those cannot be used."""

    usual: Fields
    fields: Fields
    current: Tables | None = None
    answer: WhatIf | None = None
    changes: dict[str, Any] = field(default_factory=dict)
    problems: Problems = field(default_factory=lambda: defaultdict(list))
    as_saved: bool = False

    @classmethod
    def of(cls, desk: Desk, typed: Mapping[str, str], opened: Scenario | None = None) -> Self:
        """While the fields are those of `opened`, its saved calendar is priced, and not worked out afresh."""
        planning, counts, current = desk.planning, desk.units.counts, None
        with suppress(InputError):  # The dates in mmm.yaml may have passed, and others can still be typed.
            current = _current(desk, {})
        usual = usual_fields(planning.rules, counts, _dates(current))
        own = {
            name: text.strip() for name, text in typed.items() if name in (*usual, OPTIMISED) or ":" in name
        }
        draft = cls(usual, usual | own, current)
        reader = Reader(draft.fields, usual)
        draft.problems, dates = reader.problems, reader.dates()
        try:
            if not draft.problems:
                draft.current = _current(desk, dates)
        except InputError as error:
            draft.refuse(error)
        draft.changes = dates | reader.changes(planning.rules, counts, planning.panel.paid, draft.months)
        if not draft.problems:
            draft._work_out(desk, opened)
        return draft

    @property
    def optimised(self) -> bool:
        return bool(self.fields.get(OPTIMISED))

    @property
    def months(self) -> list[str]:
        return [] if self.current is None else list(self.current["plan_months"]["month"].unique())

    @property
    def grid(self) -> Tables | None:
        """What fills the grid: the answer, or the current plan while there is none."""
        return self.answer.tables if self.answer else self.current

    @property
    def edits(self) -> Fields:
        return edits(self.fields, self.usual)

    def content(self) -> Content:
        """To be saved. Its dates are stated, since the usual ones move on each week."""
        assert self.answer is not None
        dates = _dates(self.answer.tables)
        return Content(
            start=dates["start"],
            end=dates["end"],
            calendar=self.answer.calendar,
            changes=self.changes | dates,
            typed=self.edits | {name: self.fields[name] or day for name, day in dates.items()},
            run_id=self.answer.run_id,
            forecast=self.answer.summary["planned_forecast"],
        )

    def refuse(self, error: InputError) -> None:
        for name, problems in placed(error.problems, self.fields).items():
            self.problems[name] += problems

    def _work_out(self, desk: Desk, opened: Scenario | None) -> None:
        planning = desk.planning
        if opened:
            saved = self.usual | opened.content.typed
            self.as_saved = (
                not edits(dict.fromkeys(saved, "") | self.fields, saved).keys() - _NOT_THE_CALENDAR
            )
        try:
            if opened and self.as_saved:
                self.answer = planning.price(opened.content.calendar, **self.changes)
            else:
                self.answer = (planning.optimise if self.optimised else planning.price)(**self.changes)
        except InputError as error:
            self.refuse(error)


def _current(desk: Desk, dates: dict[str, Any]) -> Tables:
    """Only the tables are kept, since a `WhatIf` holds large arrays for its dates."""
    return desk.kept(("current", *dates.values()), lambda: desk.planning.price({}, **dates).tables)


def _dates(tables: Tables | None) -> dict[str, str]:
    """Those of the whole plan, weeks that have passed included."""
    return {
        name: "" if tables is None else f"{pd.Timestamp(tables['forecast_summary'][name].iloc[0]):%Y-%m-%d}"
        for name in ("start", "end")
    }

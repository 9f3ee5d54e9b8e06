"""Puts the page together."""

import re
from collections.abc import Iterable, Mapping
from datetime import date
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ..config import Settings
from ..results import Check
from .blocks import Block, Run, figures_in
from .first_screen import first_screen
from .sections import FOR_EVERYONE, FOR_THE_ANALYST, Section
from .svg import side_by_side
from .wording import Units, any_long, counted, day

_HELD = re.compile(r"<strong>This run was held\..*?</strong>")
_SIGNED_MONEY = re.compile(r"([+\u2212][^\d ]{1,4}\d[\d.,]*[kMBT]?)")


class Drawn(NamedTuple):
    id: str
    title: str
    blocks: list[Block]


@cache
def templates() -> Environment:
    """The report's templates, whose macros and style sheet the planner uses too."""
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["unbroken"] = _unbroken
    environment.globals["any_long"] = any_long
    return environment


def write_report(
    path: Path,
    settings: Settings,
    tables: Mapping[str, pd.DataFrame],
    checks: Iterable[Check] = (),
    notices: Iterable[str] = (),
    run_id: str = "",
) -> dict[str, str]:
    """Write the page, less any section whose tables are absent, and return its key plots as SVG by name."""
    run = Run(tables, Units(settings), tuple(checks), tuple(dict.fromkeys(notices)))
    shown, folded = drawn(run, FOR_EVERYONE), drawn(run, FOR_THE_ANALYST)
    panel, restated = run.get("panel"), run.get("restatements")
    page = (
        templates()
        .get_template("page.html.j2")
        .render(
            name=settings.name,
            run_id=run_id,
            data="" if panel is None else f"Data to the week of {day(panel['week'].max())}",
            first=first_screen(run),
            failed=[check for check in run.checks if check.status == "fail"],
            to_review=sum(check.status == "review" for check in run.checks),
            restated="" if restated is None else counted(restated["week"].nunique(), "past week"),
            shown=shown,
            folded=folded,
            interval=run.units.interval,
        )
    )
    path.write_text(page, encoding="utf-8")
    return {
        each.key: str((side_by_side(each.key, each.panels, 3, each.chart) if each.panels else each.chart).svg)
        for section in (*shown, *folded)
        for each in figures_in(section.blocks)
        if each.key
    }


def drawn(run: Run, sections: Mapping[str, Section]) -> list[Drawn]:
    """Those of the sections that have something to show."""
    return [
        Drawn(build.__name__, title.replace("ROAS", run.units.return_name), blocks)
        for title, build in sections.items()
        if (blocks := list(build(run)))
    ]


def as_released(page: str, by: str, on: date, reason: str) -> str:
    """Return a held run's page with its warning replaced by who released it and why."""
    note = Markup("<strong>Released by {} on {}: {}</strong><br>These checks had held it:").format(
        by, day(pd.Timestamp(on)), reason
    )
    return _HELD.sub(lambda _: str(note), page, count=1)


def _unbroken(text: str) -> Markup:
    """The text, escaped. Browsers would otherwise break a line between a sign and a currency symbol."""
    return Markup().join(
        Markup('<span class="amount">{}</span>').format(part) if index % 2 else part
        for index, part in enumerate(_SIGNED_MONEY.split(text))
    )

"""Puts the page together."""

import re
from collections.abc import Iterable, Mapping
from datetime import date
from pathlib import Path

import pandas as pd
from markupsafe import Markup

from ..config import Settings
from ..results import Check
from .blocks import Figure, Run
from .charts import side_by_side
from .drawing import templates
from .first_screen import first_screen
from .sections import SECTIONS
from .wording import Units, counted, day

_HELD = re.compile(r"<strong>This run was held\..*?</strong>")
_SIGNED_MONEY = re.compile(r"([+\u2212][^\d ]{1,4}\d[\d.,]*[kMBT]?)")


def write_report(
    path: Path,
    settings: Settings,
    tables: Mapping[str, pd.DataFrame],
    checks: Iterable[Check] = (),
    notices: Iterable[str] = (),
    run_id: str = "",
) -> dict[str, str]:
    """Write the page, less any section whose tables are absent, and return its key plots as SVG by name."""
    run = Run(tables, tuple(checks), tuple(dict.fromkeys(notices)), Units(settings))
    sections = [
        (build.__name__, title.replace("ROAS", run.units.return_name), blocks)
        for title, build in SECTIONS.items()
        if (blocks := list(build(run)))
    ]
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
            sections=sections,
            interval=run.units.interval,
            unbroken=_unbroken,
        )
    )
    path.write_text(page, encoding="utf-8")
    keyed = [block for *_, blocks in sections for block in blocks if isinstance(block, Figure) and block.key]
    return {
        each.key: str((side_by_side(each.key, each.chart, each.panels) if each.panels else each.chart).svg())
        for each in keyed
    }


def as_released(page: str, by: str, on: date, reason: str) -> str:
    """Return a held run's page with its warning replaced by who released it and why."""
    note = Markup("<strong>Released by {} on {}: {}</strong> These checks had held it:").format(
        by, day(pd.Timestamp(on)), reason
    )
    return _HELD.sub(lambda _: str(note), page, count=1)


def _unbroken(text: str) -> Markup:
    """The text, escaped. Browsers would otherwise break a line between a sign and a currency symbol."""
    return Markup().join(
        Markup('<span class="amount">{}</span>').format(part) if index % 2 else part
        for index, part in enumerate(_SIGNED_MONEY.split(text))
    )

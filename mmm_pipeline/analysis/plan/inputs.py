"""Completes the plan's settings from the project's files, and checks them before anything is fitted."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from ...config import Project, Settings
from ...config.plan import BASELINE_RULES, PlanSettings
from ...errors import InputError
from ...model.media import Media
from ...panel import Panel
from .adoption import read_adopted
from .dates import Dates
from .findings import own_rules
from .least_spend import first_total
from .limits import Rules
from .mix import current_mix
from .outlook import Outlook
from .scenarios import changed_rules


def with_plan_inputs(project: Project, panel: Panel, anchors: pd.DataFrame) -> Settings:
    """The project's settings with the plan's files read in, running tests frozen and the margin in `plan`.

    `anchors` is the ledger's table. Raises InputError for whatever would stop the plan or a scenario.
    """
    settings = project.settings
    plan = complete_rules(project, panel, anchors)
    scenarios = {
        name: with_files_read(changes, project, panel) for name, changes in settings.plan.scenarios.items()
    }
    tested = _channels_with("live", anchors, panel)
    unmeasured = Media(panel, settings.model).unmeasured
    problems: list[str] = []
    for name, changes in [("", {}), *scenarios.items()]:
        try:
            own = changed_rules(plan, changes)
            rules = Rules.of(Outlook.of(panel, own), own, tested, unmeasured)
            current_mix(rules.limits(first_total(rules) if own.objective == "target_outcome" else None))
        except InputError as error:
            place = f'mmm.yaml, scenario "{name}", ' if name else "mmm.yaml, "
            problems += [place + each for each in error.problems if f"mmm.yaml, {each}" not in problems]
    if problems:
        raise InputError(*problems)
    completed = plan.model_copy(update={"scenarios": scenarios, "adopted": read_adopted(project)})
    return settings.model_copy(update={"plan": completed})


def complete_rules(project: Project, panel: Panel, anchors: pd.DataFrame) -> PlanSettings:
    """The project's own plan, unchecked and without its scenarios."""
    plan = own_rules(project.settings)
    changes: dict[str, Any] = {key: getattr(plan, key) for key in ("baseline", "sheet", "future")}
    if plan.freeze_running_tests:
        changes["frozen"] = tuple(dict.fromkeys([*plan.frozen, *_channels_with("pending", anchors, panel)]))
    stated = {key: day for key in ("start", "end") if (day := getattr(plan, key))}
    return changed_rules(plan, with_files_read(changes | stated, project, panel))


def with_files_read(changes: dict[str, Any], project: Project, panel: Panel) -> dict[str, Any]:
    """The changes with the contents of files in place of their names, and with the dates of a baseline."""
    if isinstance(name := changes.get("future"), str | Path):
        from .future_file import read_future

        known = read_future(project.folder / name, str(name), panel, project.settings)
        changes = changes | {"future": [each.model_dump() for each in known]}
    if isinstance(name := changes.get("baseline"), str | Path) and name not in BASELINE_RULES:
        baseline, weeks = read_calendar(project.folder / name, str(name), panel, changes.get("sheet"))
        changes = with_dates(changes, weeks, project, panel) | {"baseline": baseline, "sheet": None}
    return changes


def with_dates(
    changes: dict[str, Any], weeks: pd.DatetimeIndex | None, project: Project, panel: Panel
) -> dict[str, Any]:
    """A file's `weeks` become the plan's, unless the changes state dates, or it covers those of mmm.yaml."""
    if weeks is None or changes.get("start") or changes.get("end"):
        return changes
    if (own := project.settings.plan).start or own.end:
        with suppress(InputError):
            if Dates.of(panel, own).weeks.isin(weeks).all():
                return changes
    start = weeks[0].date() if (weeks[0] - panel.weeks[-1]).days > 7 else None
    return {"start": start, "weeks": (weeks[-1] - weeks[0]).days // 7 + 1} | changes


def read_calendar(
    path: Path, name: str, panel: Panel, sheet: str | None = None
) -> tuple[dict[str, Any], pd.DatetimeIndex | None]:
    """A user's plan in the form of `plan.baseline`, and the coming weeks that it covers, if it has dates."""
    from .baseline_file import read_baseline
    from .edited_workbook import is_own_workbook, read_edited

    if sheet is None and is_own_workbook(path, name):
        return read_edited(path, name, panel)
    return read_baseline(path, name, panel, sheet)


def _channels_with(status: str, anchors: pd.DataFrame, panel: Panel) -> list[str]:
    """The paid channels in the anchors of this status."""
    from ...ledger.resolve import split_names

    texts = anchors.loc[anchors["status"] == status, "channel"]
    return [name for text in texts for name in split_names(text, panel.paid)[0]]

"""Completes the plan's settings from the project's files, and checks them before anything is fitted."""

from pathlib import Path
from typing import Any

import pandas as pd

from ...config import Project, Settings
from ...config.plan import PlanSettings
from ...errors import InputError
from ...model.media import Media
from ...panel import Panel
from .baseline import current_path
from .findings import own_rules
from .limits import plan_limits
from .scenarios import within_reach
from .search import current_mix


def with_plan_inputs(project: Project, panel: Panel, anchors: pd.DataFrame) -> Settings:
    """The project's settings with baseline files read in, running tests frozen and the margin in `plan`.

    `anchors` is the ledger's table. Raises InputError for whatever would stop the plan or a scenario.
    """
    settings = project.settings
    plan = complete_rules(project, panel, anchors)
    scenarios = {
        name: with_baseline_read(changes, project.folder, panel)
        for name, changes in settings.plan.scenarios.items()
    }
    tested = _channels_with("live", anchors, panel)
    unmeasured = Media(panel, settings.model).unmeasured

    def check(rules: PlanSettings) -> None:
        current_mix(plan_limits(panel, current_path(panel, rules), rules, tested, unmeasured))

    problems: list[str] = []
    for name, changes in [("", {}), *scenarios.items()]:
        try:
            within_reach(check, plan, changes)
        except InputError as error:
            place = f'mmm.yaml, scenario "{name}", ' if name else "mmm.yaml, "
            problems += [place + each for each in error.problems if f"mmm.yaml, {each}" not in problems]
    if problems:
        raise InputError(*problems)
    return settings.model_copy(update={"plan": plan.model_copy(update={"scenarios": scenarios})})


def complete_rules(project: Project, panel: Panel, anchors: pd.DataFrame) -> PlanSettings:
    """The project's own plan, unchecked and without its scenarios."""
    plan = own_rules(project.settings)
    changes: dict[str, Any] = {"baseline": plan.baseline}
    if plan.freeze_running_tests:
        changes["frozen"] = tuple(dict.fromkeys([*plan.frozen, *_channels_with("pending", anchors, panel)]))
    return plan.changed(with_baseline_read(changes, project.folder, panel))


def with_baseline_read(changes: dict[str, Any], folder: Path, panel: Panel) -> dict[str, Any]:
    """The changes with the contents of a baseline file in place of its name. A dated file sets `weeks`."""
    if not isinstance(name := changes.get("baseline"), str | Path):
        return changes
    from .baseline_file import read_baseline

    baseline, weeks = read_baseline(folder / name, str(name), panel)
    return changes | {"baseline": baseline} | ({"weeks": weeks} if weeks else {})


def _channels_with(status: str, anchors: pd.DataFrame, panel: Panel) -> list[str]:
    """The paid channels in the anchors of this status."""
    from ...ledger.resolve import split_names

    texts = anchors.loc[anchors["status"] == status, "channel"]
    return [name for text in texts for name in split_names(text, panel.paid)[0]]

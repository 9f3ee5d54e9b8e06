"""The plan that the business has adopted, as a file in the project."""

from typing import Any

import numpy as np
from pydantic import ValidationError

from ...config import Project
from ...config.plan import ADOPTED_FILE, AdoptedPlan, Expected
from ...errors import InputError
from ...files import write_text
from ...locks import locked
from ...panel import Floats, Panel
from ..roas import expected
from .forecast import goal_chance
from .plan import Plan


def calendar_of(plan: Plan) -> dict[str, Any]:
    """Each channel's weekly amounts in the weeks that are left, for each geo in a per-geo plan."""
    return _amounts(plan.planned_path, plan.fit.panel, plan.settings.by_geo)


def adopted_from(plan: Plan, run_id: str, name: str, interval: float) -> AdoptedPlan:
    """Its rules replan what is left of this budget, and hold each channel to the range that it had here.

    Without that, every replan would be a further move from the last.
    """
    panel, dates, settings = plan.fit.panel, plan.projection.outlook.dates, plan.settings
    spent = np.maximum(dates.so_far(panel.spend), 0)
    whole, so_far = np.concatenate([spent, plan.planned_path]), spent.sum(axis=(0, 1))
    ranges: dict[str, Any] = {}
    for channel, (own, each) in enumerate(
        zip(panel.channels, plan.limits.ranges if plan.limits else (), strict=False)
    ):
        if own in panel.paid and each.low_rule == "locked":
            ranges[own] = {"lock": each.low + so_far[channel]}
        elif own in panel.paid and each.high_rule != "demand":
            ranges[own] = {"floor": each.low + so_far[channel], "cap": each.high + so_far[channel]}
    changes = {
        "start": dates.whole[0].date(),
        "weeks": len(dates.whole),
        "baseline": _amounts(whole, panel, settings.by_geo),
        "budget": float(whole.sum()) or None,
        "objective": settings.objective if settings.fixes_budget else "outcome",
        "future": None,
        "adopted": None,
        "channels": ranges,
    }
    # Limits that did not shape this plan would make its replan contradict it.
    unused: dict[str, Any] = {"channels": {}, "groups": {}, "budgets": {}} if plan.limits is None else {}
    unused |= {} if settings.fixes_budget else {"budgets": {}}
    forecast = {key: tuple(each) for key, each in expected("outcome", plan.forecast, interval).items()}
    return AdoptedPlan(
        name=name,
        run_id=run_id,
        goal_chance=None if settings.goal is None else goal_chance(plan.forecast, settings.goal),
        rules=settings.model_copy(update=unused).changed(changes),
        expected=Expected(**forecast),
    )


def write_adopted(project: Project, adopted: AdoptedPlan | None) -> None:
    """None drops the adopted plan."""
    path = project.folder / ADOPTED_FILE
    try:
        with locked(project.state / "adopted.lock", "Another plan is being adopted."):
            if adopted is None:
                path.unlink(missing_ok=True)
            else:
                write_text(path, adopted.model_dump_json(indent=1) + "\n")
    except OSError as error:
        raise InputError(f"{path}: the file cannot be written ({error.strerror}).") from error


def read_adopted(project: Project) -> AdoptedPlan | None:
    remedy = "Adopt a plan again with mmm plan --adopt, or delete the file."
    try:
        return AdoptedPlan.model_validate_json(
            (project.folder / ADOPTED_FILE).read_text(encoding="utf-8-sig")
        )
    except FileNotFoundError:
        return None
    except ValidationError as error:
        first = error.errors()[0]
        if first["loc"] == ("format",):
            raise InputError(f"{ADOPTED_FILE} is from a later release. Upgrade mmm-pipeline.") from None
        place = ".".join(map(str, first["loc"]))
        raise InputError(
            f"{ADOPTED_FILE} is damaged ({place}{': ' * bool(place)}{first['msg']}). {remedy}"
        ) from None
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"{ADOPTED_FILE} cannot be read ({error}). {remedy}") from None


def _amounts(path: Floats, panel: Panel, by_geo: bool) -> dict[str, Any]:
    own = {name: path[..., panel.channels.index(name)] for name in panel.paid}
    if by_geo:
        return {name: dict(zip(panel.geos, each.T.tolist(), strict=True)) for name, each in own.items()}
    return {name: each.sum(axis=1).tolist() for name, each in own.items()}

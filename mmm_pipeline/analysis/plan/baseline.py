"""The current plan: the latest weeks of spend, or the user's own plan for the coming ones."""

from collections.abc import Iterator

import numpy as np

from ...config.plan import PlanSettings, Schedule
from ...errors import InputError, suggest
from ...model.gaps import on_file
from ...panel import Floats, Panel


def current_path(panel: Panel, settings: PlanSettings) -> Floats:
    """(week, geo, channel). A channel that the baseline leaves out keeps its latest weeks of spend."""
    if isinstance(settings.baseline, str):
        raise ValueError("the baseline file has not been read; pass the settings from with_plan_inputs")
    stated = settings.baseline or {}
    if problems := list(_problems(panel, settings.weeks, stated)):
        raise InputError(*problems)
    known = panel.spend[on_file(panel)]
    recent = known[np.arange(-settings.weeks, 0) % len(known)]
    # A refund lowers the total, but no week of a plan can buy less than nothing.
    path = timing(panel, np.maximum(recent, 0)) * np.maximum(recent.sum(axis=(0, 1)), 0)
    for name, schedule in stated.items():
        channel = panel.channels.index(name)
        usual = timing(panel, path)[..., channel]
        if isinstance(schedule, dict):
            path[..., channel] = 0
            for geo, own in ((panel.geos.index(geo), own) for geo, own in schedule.items()):
                path[:, [geo], channel] = _spread(own, usual[:, [geo]])
        else:
            path[..., channel] = _spread(schedule, usual)
    return path


def timing(panel: Panel, path: Floats) -> Floats:
    """(week, geo, channel): how each channel spreads one unit of money.

    A channel that is dark in `path` spreads it evenly over the weeks, and over the geos as it used to.
    """
    past = np.maximum(panel.spend, 0).sum(axis=0)
    by_geo = np.where(past.any(axis=0), past, np.nanmean(panel.outcome, axis=0)[:, None])
    weights = np.where(path.any(axis=(0, 1)), path, by_geo)
    return weights / weights.sum(axis=(0, 1))


def _spread(schedule: Schedule, usual: Floats) -> Floats:
    """(week, geo): what the schedule leaves open follows `usual`."""
    usual = usual if usual.any() else np.ones_like(usual)
    if isinstance(schedule, tuple):
        return np.outer(schedule, usual.sum(axis=0) / usual.sum())
    return schedule * usual / usual.sum()


def _problems(panel: Panel, weeks: int, stated: dict[str, Schedule | dict[str, Schedule]]) -> Iterator[str]:
    if weeks > len(panel.weeks) and not stated.keys() >= set(panel.paid):
        yield (
            f"plan.weeks: the current plan is the latest {weeks} weeks of spend, but the data cover "
            f"{len(panel.weeks)}. Lower it, or give every channel's spend in plan.baseline."
        )
    for name, schedule in stated.items():
        if name not in panel.paid:
            yield f'plan.baseline: "{name}" is not a paid channel. {suggest(name, panel.paid)}'
        by_geo = schedule if isinstance(schedule, dict) else {panel.geos[0]: schedule}
        for geo, own in by_geo.items():
            if geo not in panel.geos:
                yield f'plan.baseline.{name}: "{geo}" is not a geo of the data. {suggest(geo, panel.geos)}'
            if isinstance(own, tuple) and len(own) != weeks:
                yield (
                    f"plan.baseline.{name}: there are {len(own)} weekly amounts, and plan.weeks is {weeks}. "
                    "Give one for each week, or one total."
                )

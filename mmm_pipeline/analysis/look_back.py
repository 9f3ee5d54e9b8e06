"""Returns by year, quarter, month or any dates, and what the change on a year before was due to."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..config.periods import checked_period, is_named
from ..errors import InputError, problem_at
from ..model import Fit
from ..panel import Floats, Panel
from .contributions import decomposition_table, shared_out, weekly_draws
from .periods import FORMATS, in_period, period_names, weeks_of
from .roas import summarise

_YEAR = 52
_DUE_TO = {"unit": "str", "period": "str", "weeks": "int64", "kind": "str", "part": "str"} | dict.fromkeys(
    ("change", "change_low", "change_high"), "float64"
)


class Period(NamedTuple):
    """`weeks` marks those of the panel that are in it. `before` marks those to compare with, if it has them all."""

    unit: str
    name: str
    weeks: np.ndarray
    complete: bool
    before: np.ndarray | None


def calendar_periods(panel: Panel) -> list[Period]:
    """Every year, quarter and month with a week in the data. Only a complete one is compared with a year before."""
    periods = (
        period_of(panel, name) for unit in FORMATS for name in dict.fromkeys(period_names(panel.weeks, unit))
    )
    return [each if each.complete else each._replace(before=None) for each in periods]


def period_of(panel: Panel, text: str) -> Period:
    """A whole year, quarter or month is compared with its namesake, and any other weeks with those 52 earlier."""
    try:
        name = checked_period(text)
    except ValueError as error:
        raise InputError(problem_at(("period",), f"{error}.", "")) from None
    if not (weeks := in_period(panel.weeks, name)).any():
        words = f"the data have no week in {name}. They run from {panel.first_day} to {panel.last_day}."
        raise InputError(problem_at(("period",), words, ""))
    unit = (
        "year"
        if len(name) == 4
        else "quarter"
        if "Q" in name.upper()
        else "month"
        if is_named(name)
        else "dates"
    )
    complete = weeks.sum() == len(weeks_of(name, panel.weeks[0]))
    earlier = panel.weeks[weeks] - pd.Timedelta(weeks=_YEAR)
    if complete and is_named(name):
        earlier = weeks_of(f"{int(name[:4]) - 1}{name[4:]}", panel.weeks[0])
    before = panel.weeks.isin(earlier)
    comparable = (
        before.sum() == len(earlier) and max(panel.excluded[own].mean() for own in (weeks, before)) <= 0.5
    )
    return Period(unit, name, weeks, bool(complete), before if comparable else None)


def roas_periods_table(
    fits: Iterable[Fit], periods: list[Period], interval: float, *, counts: bool = False
) -> pd.DataFrame:
    """A row for each model, period and channel. A channel that spent nothing in a period has no ROAS in it."""
    members, frames = np.array([each.weeks for each in periods], float), []
    for fit in fits:
        weekly, spend, channels = weekly_draws(fit), members @ fit.panel.spend.sum(axis=1), fit.panel.channels
        contribution = summarise("contribution", members @ weekly, interval)
        contribution["contribution"] = members @ shared_out(fit, weekly)
        paid = np.where(spend > 0, spend, np.nan)
        roas = {key.replace("contribution", "roas"): each / paid for key, each in contribution.items()}
        if counts:
            cpa = (
                1 / np.where(roas[key] > 0, roas[key], np.nan) for key in ("roas", "roas_high", "roas_low")
            )
            roas |= dict(zip(("cpa", "cpa_low", "cpa_high"), cpa, strict=True))
        rows = pd.DataFrame(
            [
                (fit.name, each.unit, each.name, each.weeks.sum(), each.complete, name)
                for each in periods
                for name in channels
            ],
            columns=["model", "unit", "period", "weeks", "complete", "channel"],
        )
        frames.append(
            rows.assign(
                **{key: each.ravel() for key, each in ({"spend": spend} | contribution | roas).items()}
            )
        )
    return pd.concat(frames, ignore_index=True)


def due_to_table(fit: Fit, periods: list[Period], interval: float) -> pd.DataFrame:
    """A row for each period that can be compared, and each part of the outcome. The parts add up to its change."""
    periods = [each for each in periods if each.before is not None]
    if not periods:
        return pd.DataFrame(columns=list(_DUE_TO)).astype(_DUE_TO)
    places = pd.DataFrame(
        [(each.unit, each.name, each.weeks.sum()) for each in periods], columns=list(_DUE_TO)[:3]
    )
    frames = [
        places.assign(kind=kind, part=part, **summarise("change", draws, interval) | {"change": change})
        for (kind, part), change, draws in _changes(fit, periods)
    ]
    return pd.concat(frames).sort_index(kind="stable").reset_index(drop=True).astype(_DUE_TO)


def _changes(fit: Fit, periods: list[Period]) -> Iterator[tuple[tuple[str, str], Floats, Floats]]:
    """Each part's change by period, and its (draw, period) draws."""
    now, before = np.array([(each.weeks, each.before) for each in periods], float).transpose(1, 2, 0)
    # A period can have one week more than its namesake, and that week's baseline is not growth.
    extra = before * (now.sum(axis=0) / before.sum(axis=0) - 1)
    deviations, channels = fit.decomposition_deviations(), weekly_draws(fit)
    for (kind, part), rows in decomposition_table(fit).groupby(["kind", "part"], sort=False):
        weekly = rows["value"].to_numpy()
        own = (
            channels[..., fit.panel.channels.index(part)]
            if kind == "channel"
            else weekly + deviations[kind, part]
        )
        weights = {(kind, part): now - before}
        if kind == "baseline":
            weights = {(kind, part): now - before - extra, ("calendar", "number of weeks"): extra}
        yield from ((key, weekly @ each, own @ each) for key, each in weights.items())

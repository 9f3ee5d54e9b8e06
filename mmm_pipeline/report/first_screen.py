"""What a marketing director needs, above everything else."""

from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from .blocks import Run, rows_of
from .summary import Point, Row, certainty_point, evidence_point, gain_point, headline, moves
from .wording import counted, day, percent

_SHOWN_MOVES = 8


class Move(NamedTuple):
    channel: str
    evidence: str
    current: str
    planned: str
    change: str
    share: str
    bar: float  # from -1 to 1


@dataclass(frozen=True)
class FirstScreen:
    headline: str
    period: str
    points: list[Point]
    moves: list[Move]
    rest: str


def first_screen(run: Run) -> FirstScreen | None:
    plan, summaries = run.get("plan"), run.get("plan_summary")
    if plan is None or summaries is None:
        return None
    units, summary, anchors = run.units, rows_of(summaries)[0], run.get("anchors")
    live = None if anchors is None else int((anchors["status"] == "live").sum())
    points = [gain_point(summary, units), certainty_point(summary, plan), evidence_point(plan, live)]
    if (tests := run.get("next_experiment")) is not None:
        points.append(_test_point(run, rows_of(tests.sort_values("rank"))[0]))
    current = (
        "your own plan"
        if summary["own_baseline"]
        else f"the latest {counted(summary['weeks'], 'week')} of spend"
    )
    period = (
        f"{day(summary['start'])} to {day(summary['end'])}, with a budget of "
        f"{units.money(summary['planned_spend'])}. The current plan is {current}."
    )
    ranked = pd.concat([moves(plan), plan.sort_values("current_spend", ascending=False)]).drop_duplicates(
        "channel"
    )
    shown = ranked if len(ranked) <= _SHOWN_MOVES + 2 else ranked.head(_SHOWN_MOVES)
    others = len(ranked) - len(shown)
    rest = (
        f"The {counted(others, 'other channel')}, with smaller moves or none, are in the full plan."
        if others
        else ""
    )
    if run.get("plan_geos") is not None and summary["verdict"] == "move":
        rest += f" Counting moves between geos, {units.money(summary['moved'])} changes place."
    return FirstScreen(headline(summary, plan, units), period, points, _moves(run, shown), rest)


def _test_point(run: Run, test: Row) -> Point:
    title, designs = "What to test next", run.get("test_designs")
    if designs is not None:
        designs = designs[(designs["channel"] == test["channel"]) & ~designs["too_weak"].astype(bool)]
    if designs is None or designs.empty:
        return Point(title, test["channel"], test["advice"])
    best = rows_of(designs.sort_values("roas_narrowing"))[-1]
    history = "Never tested." if pd.isna(test["last_read"]) else f"Last tested {day(test['last_read'])}."
    detail = (
        f"{history} A {best['design']} test for {counted(int(best['length_weeks']), 'week')} in "
        f"{percent(best['treated_share'])} of the market would cut the doubt about its return by "
        f"{percent(best['roas_narrowing'])}."
    )
    return Point(title, test["channel"], detail)


def _moves(run: Run, plan: pd.DataFrame) -> list[Move]:
    money, largest, moved = run.units.money, plan["change"].abs().max(), set(moves(plan)["channel"])
    evidence = run.get("evidence")
    stale = set() if evidence is None else set(evidence.loc[evidence["label"] == "stale", "channel"])
    return [
        Move(
            row["channel"],
            "old test" if row["channel"] in stale else row["evidence"],
            money(row["current_spend"]),
            money(row["planned_spend"]),
            money(row["change"], signed=True) if row["channel"] in moved else "no change",
            percent(row["change_share"], signed=True)
            if row["channel"] in moved and row["current_spend"]
            else "",
            row["change"] / largest if row["channel"] in moved else 0.0,
        )
        for row in rows_of(plan.sort_values("change", ascending=False, kind="stable"))
    ]

"""What a marketing director needs, above everything else."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from ..ledger.resolve import split_names
from .blocks import Run, Text, rows_of
from .summary import (
    Point,
    Row,
    certainty_point,
    evidence_point,
    gain_point,
    headline,
    missed_aim,
    moved_between_geos,
    moves,
)
from .support import Support, supports
from .wording import briefly, counted, day, percent

_SHOWN_MOVES = 8
_WORTH_SAYING = 0.002  # of the budget


class Move(NamedTuple):
    channel: str
    support: Support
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
    notes: list[Text]
    moves: list[Move]
    rest: str


def first_screen(run: Run) -> FirstScreen | None:
    plan, summaries = run.get("plan"), run.get("plan_summary")
    if plan is None or summaries is None:
        return None
    units, summary, support = run.units, rows_of(summaries)[0], supports(run.tables, run.units.settings)
    points = [
        gain_point(summary, units),
        certainty_point(summary, plan, support),
        evidence_point(plan, support),
    ]
    if (options := run.get("test_options")) is not None:
        points.append(_test_point(run, rows_of(options)[0]))
    current = {
        "own": "your own plan",
        "seasonal": "your usual calendar, at today's level",
        "latest": f"the latest {counted(summary['weeks'], 'week')} of spend",
    }[summary.get("baseline", "own" if summary["own_baseline"] else "latest")]
    period = (
        f"{day(summary['start'])} to {day(summary['end'])}, with a budget of "
        f"{units.money(summary['planned_spend'])}. The current plan is {current}."
    )
    ranked = pd.concat([moves(plan), plan.sort_values("current_spend", ascending=False)]).drop_duplicates(
        "channel"
    )
    shown = ranked if len(ranked) <= _SHOWN_MOVES + 2 else ranked.head(_SHOWN_MOVES)
    others = len(ranked) - len(shown)
    return FirstScreen(
        headline(summary, plan, units, run.get("plan_geos")),
        period,
        points,
        [
            *_spending_less(run, summary, plan),
            *_geo_moves(run, summary),
            *_timing(run, summary),
            *_missed_targets(run),
        ],
        _moves(run, shown, support),
        f"Smaller moves, or none: {counted(others, 'other channel')}." if others else "",
    )


def _test_point(run: Run, test: Row) -> Point:
    """`test` is the best of the options, one of which is to run none."""
    title, units = "What to test next", run.units
    if test["design"] == "none":
        return Point(title, test["headline"], test["advice"])
    say, unit = units.worth(test["unit"])
    names = split_names(test["channel"], run.tables["plan"]["channel"].tolist())[0]
    kind = f"test of {briefly(names)}" if test["design"] == "factorial" else f"{test['design']} test"
    detail = (
        f"A {kind} for "
        f"{counted(int(test['length_weeks']), 'week')} would cost about {say(test['cost'])} in {unit}. Its "
        f"result is expected to add {say(test['gain'])} to later plans."
    )
    return Point(title, test["headline"], detail)


def _spending_less(run: Run, summary: Row, plan: pd.DataFrame) -> Iterator[Text]:
    """Without a margin, revenue must still exceed the spend that it takes."""
    units, frontier, reasons = run.units, run.get("frontier"), []
    margin = units.margin or (None if units.counts else 1.0)
    free = plan[(plan["planned_spend"] > 0) & (plan["evidence"] != "unmeasured")]
    if margin and len(free) and (free["marginal_roas_after"] * margin < 1).all():
        reasons.append("In every channel, the last money spent brings back less than it costs.")
    if frontier is not None:
        better = frontier["profit_gain"] > summary["profit_gain"] + _WORTH_SAYING * summary["planned_spend"]
        if (smaller := frontier[better & (frontier["budget"] < summary["planned_spend"])]).size:
            best = smaller.loc[smaller["profit_gain"].idxmax()]
            profit, outcome = (
                units.money(best["profit_gain"], signed=True),
                units.outcome(best["gain"], signed=True),
            )
            reasons.append(
                f"With a budget of {units.money(best['budget'])}, profit would change by {profit} on the "
                f"current plan, and {units.outcome_name} by {outcome}."
            )
    if reasons:
        yield Text(" ".join(reasons), "Spending less would pay.")


def _geo_moves(run: Run, summary: Row) -> Iterator[Text]:
    if (geos := run.get("plan_geos")) is None or not moved_between_geos(geos):
        return
    net = geos.groupby("geo")["change"].sum().sort_values(key=abs, ascending=False)
    up, down = (briefly(net.index[sign * net > 0], "geo") for sign in (1, -1))
    words = f"More goes to {up}, and less to {down}." if up and down else "Each geo keeps its total."
    if "geo_gain" in summary:
        channels, by_geo = (run.units.outcome_change(summary[f"{part}_gain"]) for part in ("channel", "geo"))
        words += f" That brings {by_geo} of the gain, and the moves between channels bring {channels}."
    yield Text(words, "Money also moves between geos.")


def _timing(run: Run, summary: Row) -> Iterator[Text]:
    if summary.get("timing", "keep") != "keep" and summary["timing_gain"]:
        words = f"That brings {run.units.outcome_change(summary['timing_gain'])} of the gain."
        yield Text(words, f"Money also moves between {summary['timing']}s.")


def _missed_targets(run: Run) -> Iterator[Text]:
    if (scenarios := run.get("scenarios")) is not None:
        for row in rows_of(scenarios[~scenarios["target_met"].astype(bool)]):
            words = f'The limits or the evidence stop "{row["scenario"]}" short of its {missed_aim(row)}.'
            yield Text(words, "A scenario misses its target.")


def _moves(run: Run, plan: pd.DataFrame, support: Mapping[str, Support]) -> list[Move]:
    money, largest, moved = run.units.money, plan["change"].abs().max(), set(moves(plan)["channel"])
    return [
        Move(
            row["channel"],
            support[row["channel"]],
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

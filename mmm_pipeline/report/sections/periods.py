"""Looking back: returns by period, and what changed on the year before."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from ..blocks import (
    ROWS_AT_A_GLANCE,
    Beside,
    Block,
    Figure,
    Run,
    Table,
    Text,
    crossed,
    figures,
    intervals,
    rows_of,
    table,
    words,
)
from ..charts import BLUE, Mark, Style, interval_chart
from ..wording import counted, period_name

_QUARTERS_SHOWN = 4
_PARTS_DRAWN = 8
_PART_NAMES = {
    "baseline": "Trend",
    "season": "Season",
    "noise": "Unexplained",
    "overlap": "Overlap",
    "calendar": "Number of weeks",
}


def looking_back(run: Run) -> Iterator[Block]:
    """The latest whole quarter against the year before, beside the returns of the last few."""
    changes = run.get("due_to")
    explained = [] if changes is None else whole_periods(run, "quarter", among=changes["period"])
    returns = list(returns_by_period(run, "quarter", _QUARTERS_SHOWN))
    if any(
        isinstance(each, Table) and (each.stacked or len(each.cells) > ROWS_AT_A_GLANCE) for each in returns
    ):
        fold = f"{run.units.return_name} by quarter"
        returns = [replace(each, fold=fold) for each in returns if isinstance(each, Table)]
        yield from [*(due_to_chart(run, explained[-1]) if explained else ()), *returns]
    elif explained:
        summary, chart = due_to_chart(run, explained[-1])
        yield Beside([summary, chart], returns)
    else:
        yield from returns


def whole_periods(run: Run, unit: str, among: pd.Series | None = None) -> list[str]:
    """Oldest first."""
    if (periods := run.get("roas_periods")) is None:
        return []
    names = periods.loc[(periods["unit"] == unit) & periods["complete"], "period"]
    return sorted(set(names if among is None else names[names.isin(among)]))


def returns_by_period(run: Run, unit: str, latest: int) -> Iterator[Block]:
    if (periods := run.get("roas_periods")) is None:
        return
    units = run.units
    own = periods[(periods["model"] == "calibrated") & (periods["unit"] == unit)].dropna(subset="roas")
    shown = sorted(own["period"].unique())[-latest:]
    order = own.groupby("channel")["spend"].sum().sort_values(ascending=False).index
    roas = own.pivot(index="channel", columns="period", values="roas").loc[order, shown]
    partial = own[~own["complete"]].groupby("period")["weeks"].first()
    titles = {
        each: period_name(each) + (f" ({counted(partial[each], 'week')})" if each in partial else "")
        for each in shown
    }
    yield Text(f"{units.return_name} by {unit}. It shifts with the level of spend and with the season.")
    yield from crossed("Channel", roas.map(units.of_return).rename(columns=titles))


def returns_in(run: Run, rows: pd.DataFrame) -> Block:
    """`rows` are those of `roas_periods` for one model and period."""
    units = run.units
    columns = [
        words("Channel", "channel"),
        figures("Spend", "spend", units.money),
        intervals(f"Contribution to {units.outcome_name}", "contribution", units.outcome),
        run.returns(units.return_name, "roas"),
    ]
    return table(rows.sort_values("spend", ascending=False), columns)


def due_to_chart(run: Run, period: str) -> tuple[Text, Figure]:
    """The largest parts, and the sum of the others, so that the bars add up to the change."""
    units, parts = run.units, _parts(run, period)
    drawn = parts if len(parts) <= _PARTS_DRAWN + 1 else parts.head(_PARTS_DRAWN)
    marks = [
        Mark(
            row["name"], _bar(row["kind"]), row["change"], row["change_low"], row["change_high"], row["name"]
        )
        for row in rows_of(drawn)
    ]
    if len(rest := parts.iloc[len(drawn) :]):
        name = counted(len(rest), "other")
        marks.append(Mark(name, _bar("rest"), rest["change"].sum(), np.nan, np.nan, name))
    total = parts["change"].sum()
    summary = Text(
        f"In {period_name(period)}, {units.outcome_name} {'rose' if total > 0 else 'fell'} by "
        f"{units.outcome(abs(total))} on a year before. The parts add up to that."
    )
    title = f"What changed {units.outcome_name} in {period_name(period)}"
    chart = interval_chart(title, [mark.row for mark in marks], marks, say=units.outcome_change)
    return summary, Figure(chart, "due_to")


def due_to_table(run: Run, period: str) -> Block:
    columns = [words("Due to", "name"), intervals("Change", "change", run.units.outcome_change)]
    return table(_parts(run, period), columns)


def _parts(run: Run, period: str) -> pd.DataFrame:
    """The largest first, each under a name of its own."""
    changes = run.tables["due_to"]
    parts = changes[changes["period"] == period].sort_values("change", key=abs, ascending=False)
    names = parts["kind"].map(_PART_NAMES).fillna(parts["part"])
    return parts.assign(
        name=names.mask(names.duplicated(keep=False), parts["part"] + " (" + parts["kind"] + ")")
    )


def _bar(kind: str) -> Style:
    return Style("Media", BLUE, "bar") if kind == "channel" else Style("Other", "#b4bcc4", "bar")

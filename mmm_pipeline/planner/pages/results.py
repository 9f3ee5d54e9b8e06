"""The published run's results: returns by period, what changed, the curves, and the evidence."""

from collections.abc import Iterator

from starlette.responses import Response

from ...errors import InputError
from ...report.blocks import Beside, Block, Run, Text, table, words
from ...report.page import Drawn, drawn
from ...report.sections import budget, evidence, periods
from ...report.sections.returns import returns
from ...report.support import live_tests
from ...report.wording import day, period_name
from .. import typed
from ..desk import Desk
from ..visit import Visit

_LATEST = {"year": 9, "quarter": 8, "month": 12}


def results(visit: Visit) -> Response:
    desk, form = visit.desk, visit.form
    run, unit = desk.published, form.get("by", "") if form.get("by") in _LATEST else "quarter"
    changes = run.get("due_to")
    explained = (
        []
        if changes is None
        else sorted(
            changes["period"].unique(), key=lambda name: (name[:4], len(name) < 5, name), reverse=True
        )
    )
    usual = periods.whole_periods(run, "quarter", changes["period"])[-1:] if changes is not None else []
    period = next((each for each in (form.get("period"), *usual, *explained) if each in explained), "")
    dates, problem = _between_dates(desk, form.get("from", ""), form.get("to", ""))
    return visit.page(
        "results",
        422 if problem else 200,
        units=run.units,
        sections=desk.kept("results", lambda: _fixed_sections(desk)),
        unit=unit,
        all_units=list(_LATEST),
        by_period=list(periods.returns_by_period(run, unit, _LATEST[unit])),
        dates=dates,
        typed={name: form.get(name, "") for name in ("from", "to")},
        problem=problem,
        period=period,
        periods={each: period_name(each) for each in explained},
        due_to=desk.kept(("due to", period), lambda: _due_to(run, period)) if period else [],
    )


def _between_dates(desk: Desk, first: str, last: str) -> tuple[list[Block], str]:
    """The returns, or else what is wrong with the dates."""
    if not (first or last):
        return [], ""
    try:
        first, last = typed.day(first), typed.day(last)
        if last < first:
            raise ValueError("The last day is before the first.")
        rows = desk.planning.look_back(f"{first} to {last}")
    except (ValueError, InputError) as error:
        return [], str(error)
    rows = rows[rows["model"] == "calibrated"]
    return [
        Text(f"The weeks that hold {day(first)} to {day(last)}."),
        periods.returns_in(desk.published, rows),
    ], ""


def _due_to(run: Run, period: str) -> list[Block]:
    summary, chart = periods.due_to_chart(run, period)
    return [summary, Beside([chart], [periods.due_to_table(run, period)])]


def _fixed_sections(desk: Desk) -> dict[str, Drawn]:
    def behind_each_channel(run: Run) -> Iterator[Block]:
        plan = run.tables["plan"]
        tests = live_tests(run.tables, plan["channel"].tolist())
        columns = [
            words("Channel", "channel"),
            words("Rests on", "channel", lambda name: desk.support[name].label),
            words("Which means", "channel", lambda name: desk.support[name].meaning),
            words("Experiments", "channel", lambda name: ", ".join(test["id"] for test in tests[name])),
        ]
        yield table(plan, columns)
        yield from evidence.experiments_on_record(run)

    sections = {
        "ROAS by channel": returns,
        "Response curves": budget.curves,
        "The evidence behind each channel": behind_each_channel,
    }
    return {each.id: each for each in drawn(desk.published, sections)}

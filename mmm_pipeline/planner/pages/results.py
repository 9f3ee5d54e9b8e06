"""The published run's results: returns by period, what changed, the curves, and the evidence."""

from collections.abc import Iterator

from starlette.responses import Response

from ...report.blocks import Beside, Block, Run, table, words
from ...report.page import Drawn, drawn
from ...report.sections import budget, evidence, periods
from ...report.sections.returns import returns
from ...report.support import live_tests
from ...report.wording import period_name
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
    return visit.page(
        "results",
        units=run.units,
        sections=desk.kept("results", lambda: _fixed_sections(desk)),
        unit=unit,
        all_units=list(_LATEST),
        by_period=list(periods.returns_by_period(run, unit, _LATEST[unit])),
        period=period,
        periods={each: period_name(each) for each in explained},
        due_to=desk.kept(("due to", period), lambda: _due_to(run, period)) if period else [],
    )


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

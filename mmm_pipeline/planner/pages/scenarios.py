"""The saved scenarios: their list, a comparison, and what can be done with one."""

from contextlib import suppress
from typing import NamedTuple

import pandas as pd
from starlette.responses import Response

from ...errors import InputError
from ...report.blocks import CALIBRATED, Beside, Figure, Run, rows_of
from ...report.charts import Mark, Say, interval_chart
from ...report.summary import Row
from ...report.wording import chance
from ...saved import Scenario, why_not_priced
from ..answers import comparison, share_current_plan
from ..form import OPTIMISED
from ..visit import Visit, workbook

MOST_COMPARED = 6


class Listed(NamedTuple):
    """`summary` is the row of plan_summary, or else `problem` says why there is none."""

    scenario: Scenario
    summary: Row | None
    problem: str = ""


def listing(visit: Visit, problem: str = "") -> Response:
    scenarios, damaged = visit.store.all()
    return visit.page(
        "scenarios",
        422 if problem else 200,
        listed=[_listed(visit, each) for each in scenarios],
        problems=[*filter(None, [problem]), *damaged],
        ticked=visit.request.query_params.getlist("id"),
        units=visit.desk.units,
        run_id=visit.desk.planning.run_id,
        chance=chance,
    )


def compare(visit: Visit) -> Response:
    ids = list(dict.fromkeys(filter(None, visit.request.query_params.getlist("id"))))
    if not 1 <= len(ids) <= MOST_COMPARED:
        return listing(visit, f"Tick from one to {MOST_COMPARED} scenarios to compare.")
    scenarios = [visit.scenario(each) for each in ids]
    if refused := next((each for each in (_listed(visit, one) for one in scenarios) if each.problem), None):
        return listing(visit, f'"{refused.scenario.name}" cannot be priced. {refused.problem}')
    plans = {each.name: visit.desk.tables_of(each) for each in scenarios}
    units = visit.desk.units
    charts = [
        _changes(plans, f"Change in {units.outcome_name}", "gain", units.outcome_change),
        _changes(plans, "Change in profit", "profit_gain", units.money_change),
    ]
    return visit.page(
        "compare",
        scenarios=scenarios,
        comparison=comparison(plans),
        like_for_like=share_current_plan(list(plans.values())),
        charts=[Beside(*charts)],
        units=units,
    )


def download(visit: Visit) -> Response:
    scenario = visit.scenario()
    return workbook(scenario.name, visit.desk.priced(scenario).workbook(frontier=False))


def adopt(visit: Visit) -> Response:
    scenario = visit.store.unchanged(visit.scenario().id, visit.revision)
    answer, planning = visit.desk.priced(scenario), visit.desk.planning
    # A calendar alone has no limits. Worked out again, the same plan hands its own to the weekly replans.
    with suppress(InputError):
        work_out = planning.optimise if scenario.content.typed.get(OPTIMISED) else planning.price
        if (afresh := work_out(**scenario.content.changes)).calendar == scenario.content.calendar:
            answer = afresh
    answer.adopt(scenario.name)
    return visit.redirect("#pacing")


def delete(visit: Visit) -> Response:
    visit.store.delete(visit.scenario().id, visit.revision)
    return visit.redirect("scenarios")


def _listed(visit: Visit, scenario: Scenario) -> Listed:
    try:
        return Listed(scenario, rows_of(visit.desk.tables_of(scenario).tables["plan_summary"])[0])
    except InputError as error:
        return Listed(scenario, None, why_not_priced(scenario, visit.desk.planning.panel, error))


def _changes(plans: dict[str, Run], title: str, key: str, say: Say) -> list[Figure]:
    style, rows = (
        CALIBRATED._replace(name=""),
        {name: rows_of(each.tables["plan_summary"])[0] for name, each in plans.items()},
    )
    marks = [Mark(name, style, row[key], row[f"{key}_low"], row[f"{key}_high"]) for name, row in rows.items()]
    if all(pd.isna(mark.value) for mark in marks):
        return []
    return [Figure(interval_chart(title, list(plans), marks, say=say))]

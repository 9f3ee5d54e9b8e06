"""The editor. Each edit posts the whole form and gets the whole page, so it works without its script too."""

from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import urlencode

from starlette.responses import Response

from ...errors import InputError
from ...report.blocks import Figure, Run, rows_of
from ...report.sections.ahead import assumptions, forecast_chart
from ...report.summary import certainty_point, headline, moves
from ...report.support import Support
from ...report.wording import counted, day, percent, period_name
from ...saved import Conflict, Scenario
from ..answers import answer_points, comparison
from ..desk import Desk
from ..draft import Draft
from ..form import OPTIMISED, is_cell
from ..typed import rounded
from ..visit import Visit, workbook

_NAME = "name"
_RANGE = "plan_range"
_TIMINGS = {
    "keep": "Keep the current timing",
    "month": "Choose the months too",
    "week": "Choose the weeks too",
}


class ChannelRow(NamedTuple):
    name: str
    support: Support | None
    current: str
    total: str
    change: str
    cells: dict[str, str]


def editor(visit: Visit) -> Response:
    """A new scenario, or the saved one that the path names. A query holds what differs from that."""
    form, posted = dict(visit.form), visit.request.method == "POST"
    action = form.get("action", "") if posted else ""
    if posted:
        opened = visit.store.get(form.get("id", ""))
    elif opened := visit.scenario() if "scenario" in visit.request.path_params else None:
        form = {
            **opened.content.typed,
            _NAME: opened.name,
            "id": opened.id,
            "revision": str(opened.revision),
        } | form
    if action in ("optimise", "keep the mix"):
        # Naming the run makes this an edit of a scenario that was optimised under an earlier one.
        form[OPTIMISED] = visit.desk.planning.run_id[-6:] * (action == "optimise")
    seen = opened if opened and form.get("revision") == str(opened.revision) else None
    draft, saved = Draft.of(visit.desk, form, seen), None
    if draft.answer and action == "download":
        return workbook(form.get(_NAME) or "scenario", draft.answer.workbook(frontier=False))
    if action in ("save", "save as new") and (saved := _save(visit, draft, as_new=action != "save")):
        form |= {_NAME: saved.name, "id": saved.id, "revision": str(saved.revision)}
    return _page(visit, draft, form, saved or seen, just_saved=saved is not None)


def _save(visit: Visit, draft: Draft, as_new: bool) -> Scenario | None:
    replacing = None if as_new or not visit.form.get("id") else (visit.form["id"], visit.revision)
    try:
        if draft.answer is None:
            raise InputError("Not saved: correct the marked fields first.")
        return visit.store.save(visit.form.get(_NAME, ""), draft.content(), replacing)
    except Conflict as conflict:
        problem = f'Not saved. {conflict} To keep yours, give it another name and choose "Save as new".'
    except InputError as error:
        problem = str(error)
    except OSError as error:
        problem = f"Not saved: the project's folder cannot be written to ({error.strerror})."
    draft.problems[_NAME].append(problem)
    return None


def _page(
    visit: Visit, draft: Draft, form: dict[str, str], opened: Scenario | None, just_saved: bool
) -> Response:
    desk, answer, months = visit.desk, draft.answer, draft.months
    priced = answer and Run(answer.tables, desk.units)
    rows = list(_rows(desk, draft))
    paid = desk.planning.panel.paid
    out_of_sight = {
        name: text
        for name, text in draft.fields.items()
        if text and is_cell(name) and name[:7] not in months and name[8:] in paid
    }
    weeks = {} if draft.current is None else draft.current["plan_months"].groupby("month")["weeks"].first()
    return visit.page(
        "editor",
        422 if draft.problems else 200,
        fields=draft.fields | {key: form.get(key, "") for key in (_NAME, "id", "revision")},
        problems=dict(draft.problems),
        out_of_sight=out_of_sight,
        optimised=draft.optimised,
        advised=draft.optimised and not draft.as_saved,
        has_limits=any(name.startswith(("floor:", "cap:", "price:", "max_move")) for name in draft.edits),
        months={month: (period_name(month), counted(weeks[month], "week")) for month in months},
        rows=rows,
        totals=_totals(draft),
        units=desk.units,
        objectives=_objectives(desk),
        timings=_TIMINGS,
        points=answer_points(priced) if priced else [],
        notes=list(_notes(desk, draft, opened)),
        beyond=" ".join(
            check.detail
            for check in (answer.checks if answer else ())
            if check.status != "pass" and check.check == _RANGE
        ),
        chart=[Figure(forecast_chart(priced, "This scenario"))] if priced else [],
        comparison=priced and comparison({"This scenario": priced}),
        assumptions=list(assumptions(priced)) if priced else [],
        address=visit.base + _address(draft, form, opened),
        saved_name=opened and opened.name,
        just_saved=just_saved,
    )


def _address(draft: Draft, form: dict[str, str], opened: Scenario | None) -> str:
    """The link that opens what is on the screen."""
    if opened is None:
        query = draft.edits | ({_NAME: form[_NAME]} if form.get(_NAME) else {})
        return f"plan?{urlencode(query)}".removesuffix("?")
    saved = draft.usual | opened.content.typed
    query = {
        name: text
        for name in saved | draft.fields
        if (text := draft.fields.get(name, "")) != saved.get(name, "")
    }
    query |= {"revision": str(opened.revision)} if query else {}
    return f"scenarios/{opened.id}?{urlencode(query)}".removesuffix("?")


def _rows(desk: Desk, draft: Draft) -> Iterator[ChannelRow]:
    if (tables := draft.grid) is None:
        return
    cells = {(row["channel"], row["month"]): row["planned_spend"] for row in rows_of(tables["plan_months"])}
    moved = set(moves(tables["plan"])["channel"])
    for row in rows_of(tables["plan"]):
        name = row["channel"]
        change = percent(row["change_share"], signed=True) if row["current_spend"] else "new"
        yield ChannelRow(
            name,
            desk.support.get(name),
            rounded(row["current_spend"]),
            rounded(row["planned_spend"]),
            change * (name in moved),
            {month: rounded(cells[name, month]) for month in draft.months},
        )


def _totals(draft: Draft) -> ChannelRow | None:
    if (tables := draft.grid) is None:
        return None
    by_month = tables["plan_months"].groupby("month")["planned_spend"].sum()
    (summary,) = rows_of(tables["plan_summary"])
    cells = {month: rounded(by_month[month]) for month in draft.months}
    return ChannelRow(
        "All channels", None, rounded(summary["current_spend"]), rounded(summary["planned_spend"]), "", cells
    )


def _notes(desk: Desk, draft: Draft, opened: Scenario | None) -> Iterator[str]:
    if (answer := draft.answer) is None:
        return
    summary = answer.summary
    if opened and draft.as_saved and opened.content.run_id != answer.run_id:
        yield (
            f"This is the spend that was saved on {day(opened.saved_at)}, priced by the newest run. "
            "An edit works it out afresh from today's current plan."
        )
    if draft.optimised and not draft.as_saved:
        yield headline(summary, answer.plan, desk.units, answer.geos)
        sure = certainty_point(summary, answer.plan, desk.support)
        if summary["verdict"] != "move" or summary["move_share"] < 1 or ", if " in sure.figure:
            yield f"{sure.figure}. {sure.detail}"
    if "prices" in draft.changes and draft.current:
        forecast = draft.current["plan_summary"]["current_forecast"].iloc[0]
        usual = desk.units.in_full(forecast, money=not desk.units.counts)
        yield f"The current plan is bought at your prices too. Without them, its forecast is {usual}."
    yield from (check.detail for check in answer.checks if check.status != "pass" and check.check != _RANGE)


def _objectives(desk: Desk) -> dict[str, str]:
    own = desk.planning.rules.objective
    names = {
        "outcome": f"The most {desk.units.outcome_name}",
        "cautious": f"The most {desk.units.outcome_name}, cautiously",
        "profit": "The most profit, at any budget",
        "target_outcome": "The least spend for the goal",
    }
    return names if own in names else {own: "The target in mmm.yaml"} | names

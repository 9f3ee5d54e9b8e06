"""The anchors table, judged against the data."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import chain
from typing import Any

import pandas as pd

from ..anchors import Anchor
from ..config import Project
from ..errors import InputError
from ..panel import Panel
from ..results import Check
from . import history
from .columns import DATES, DEFAULTS, NUMBERS
from .declared import declared_anchors
from .duplicates import double_counting
from .plausibility import confidence_slips, metric_slips, sign_slips, unit_slips
from .record import Record
from .resolve import as_in_data, to_anchor
from .rows import Row, checked, read_rows
from .rules import standard_error
from .selection import LIVE, PENDING, Standing, standings

DEFAULT_FILE = "anchors.csv"
LEDGER_CHECKS = ("anchor_sign", "anchor_units", "anchor_spend", "anchor_recorded")

_TABLE = (
    *(
        "id",
        "status",
        "reason",
        "revision",
        "channel",
        "metric",
        "estimate",
        "se",
        "start",
        "end",
        "read_until",
    ),
    *(
        "spend_low",
        "spend_high",
        "spend",
        "recorded",
        "geos",
        "experiment",
        "widen",
        "carryover",
        "age_weeks",
    ),
    *("known_on", "source", "owner", "notes"),
)


@dataclass(frozen=True, eq=False)
class Ledger:
    """`live` goes to the model. `table` has every row, with the reason for each one that is left out.

    `unconfirmed` are the live anchors that neither their row nor a published run vouches for.
    """

    live: tuple[Anchor, ...]
    unconfirmed: tuple[Anchor, ...]
    table: pd.DataFrame
    notices: tuple[str, ...]
    checks: tuple[Check, ...]


def read_ledger(
    project: Project,
    panel: Panel,
    *,
    record: bool,
    as_of: date | None = None,
    readouts: Iterable[Mapping[str, object]] = (),
    accepted: Sequence[Anchor] = (),
) -> Ledger:
    """`readouts` are the rows of the declared tests, and `accepted` the anchors that have passed the gate.

    Nothing is written unless `record`.
    """
    rows = with_readouts(read_rows(project), readouts)
    first_uses: dict[str, history.Period] = {}
    try:
        ledger = judge(project, panel, rows, as_of, accepted)
        # A backfill looks at the past, and must not fix an anchor's period there.
        first_uses = {a.id: a.averaged_over for a in ledger.live if a.averaged_over and as_of is None}
    finally:
        if record:
            history.record(project, rows, first_uses)
    return ledger


def with_readouts(rows: Iterable[Row], readouts: Iterable[Mapping[str, object]]) -> tuple[Row, ...]:
    return checked((row, []) for row in (*rows, *map(_readout_row, readouts)))


def _readout_row(fields: Mapping[str, Any]) -> Row:
    cells = dict(fields)
    others = {name: cells.pop(name) for name in ("correlations", "unread") if name in cells}
    return replace(Row.of(cells, f'mmm.yaml, test "{cells.get("experiment", cells["id"])}"'), **others)


def judge(
    project: Project,
    panel: Panel,
    rows: Sequence[Row],
    as_of: date | None = None,
    accepted: Sequence[Anchor] = (),
) -> Ledger:
    past = history.read_history(project)
    modelled = (panel.first_day, panel.last_day)
    periods = {row.id: history.first_use(past, row) or modelled for row in rows if "start" not in row.fields}
    standing, notices = standings(rows, (panel.first_day, panel.last_day), project.settings, periods, as_of)
    counted = []
    problems: list[str] = []
    for row in rows:
        if standing[row.id].status in (LIVE, PENDING):
            try:
                counted.append((row, to_anchor(row, panel, periods.get(row.id))))
            except InputError as error:
                problems += error.problems
    live = {
        row: Record(anchor, panel, regional=panel.is_national and "geos" in row.fields)
        for row, anchor in counted
        if standing[row.id].status == LIVE
    }
    problems += double_counting(counted)
    problems += [f"{row.place}: {problem}" for row, seen in live.items() for problem in seen.refusals()]
    if problems:
        raise InputError(*problems)
    for row, own in _unread_tests(project, rows):
        rows, standing[row.id] = (*rows, row), own
    ended = {row.id: row.day("end") or periods.get(row.id, modelled)[1] for row in rows}
    ages = {name: (panel.last_day - day).days // 7 for name, day in ended.items() if day <= panel.last_day}
    table = rows_table(rows, standing, ages)
    for column, known in (("channel", panel.channels), ("geos", panel.geos)):
        table[column] = table[column].replace({text: as_in_data(text, known) for text in set(table[column])})
    unconfirmed = {
        row: seen
        for row, seen in live.items()
        if row.text("confirmed") != "yes" and not seen.anchor.is_among(accepted)
    }
    return Ledger(
        # In one order whatever the table's, so that sorting the spreadsheet changes no draw.
        live=tuple(sorted((seen.anchor for seen in live.values()), key=lambda anchor: anchor.id)),
        unconfirmed=tuple(seen.anchor for seen in unconfirmed.values()),
        table=table,
        notices=(*notices, *_notices(project, rows, standing, past)),
        checks=_checks(unconfirmed, project.settings.outcome_kind),
    )


def rows_table(
    rows: Sequence[Row], standing: Mapping[str, Standing] | None = None, ages: Mapping[str, int] | None = None
) -> pd.DataFrame:
    """Without `standing`, each row has the status that was typed."""
    records = []
    for row in rows:
        own = standing[row.id] if standing else Standing(row.status)
        is_whole = row.status != "retired" and "estimate" in row.fields
        se = standard_error(row.fields)[0] if is_whole else row.number("se")
        found = {
            "revision": row.revision,
            "se": se,
            "read_until": row.last_read,
            "age_weeks": (ages or {}).get(row.id),
        }
        records.append(DEFAULTS | row.fields | vars(own) | found)
    table = pd.DataFrame(records, columns=list(_TABLE))
    for name in _TABLE:
        if name in DATES:
            table[name] = pd.to_datetime(table[name]).astype("datetime64[s]")
        else:
            table[name] = (
                table[name].astype(float)
                if name in (*NUMBERS, "age_weeks")
                else table[name].astype("str").fillna("")
            )
    return table


def _unread_tests(project: Project, rows: Sequence[Row]) -> list[tuple[Row, Standing]]:
    """The declared tests that have no readout."""
    unread, read = [], {row.id for row in rows}
    for each in declared_anchors(project):
        own = Standing(PENDING, f"It is pending until {each.source} reaches {each.last_read}.")
        if each.status == "retired":
            own = Standing("retired", "It is marked as retired in mmm.yaml.")
        if each.id not in read:
            unread.append((Row.of(each.fields, "mmm.yaml"), own))
    return unread


def _notices(
    project: Project, rows: Sequence[Row], standing: Mapping[str, Standing], past: Sequence[history.Entry]
) -> Iterable[str]:
    for row in rows:
        own = standing[row.id]
        if own.status == LIVE and (remark := standard_error(row.fields)[1]):
            yield f'Anchor "{row.id}": {remark}'
        elif own.status not in (LIVE, "retired", "superseded"):
            yield f'Anchor "{row.id}" is left out. {own.reason}'
    for entry in history.removed(project, past, rows):
        yield f'Anchor "{entry.id}" has been deleted from the table. `mmm anchors history` still has it.'
    if project.settings.anchors is None and (project.folder / DEFAULT_FILE).exists():
        yield f"{DEFAULT_FILE} is not used. Add `anchors: {DEFAULT_FILE}` to mmm.yaml to calibrate on it."


def _checks(unconfirmed: Mapping[Row, Record], outcome_kind: str) -> tuple[Check, ...]:
    sign, units, spend, recorded = LEDGER_CHECKS
    records = unconfirmed.values()
    of_units = [
        # A wrong metric is out of scale too, and one cause is enough.
        next(chain(metric_slips(seen, outcome_kind), confidence_slips(row), unit_slips(seen)), "")
        for row, seen in unconfirmed.items()
    ]
    found = {
        sign: ([p for seen in records for p in sign_slips(seen)], "is clearly negative"),
        units: (list(filter(None, of_units)), "is out of scale with the data"),
        spend: (
            [p for seen in records for p in seen.spend_disagreements()],
            "has a spend that the files contradict",
        ),
        recorded: (
            [p for seen in records for p in seen.contradictions()],
            "names an arm that the files contradict",
        ),
    }
    harmless = not any(seen.spend_misleads for seen in records)
    return tuple(
        Check.of(
            name,
            problems,
            f"No unconfirmed anchor {words}.",
            "review" if name == spend and harmless else "fail",
        )
        for name, (problems, words) in found.items()
    )

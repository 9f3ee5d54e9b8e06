"""Which rows count, and why the others do not."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from ..config import Settings
from ..tables import name_key
from .history import Period
from .rows import Row

LIVE, PENDING = "live", "pending"


@dataclass(frozen=True)
class Standing:
    status: str
    reason: str = ""


def standings(
    rows: Sequence[Row],
    modelled: Period,
    settings: Settings,
    periods: Mapping[str, Period],
    as_of: date | None,
) -> tuple[dict[str, Standing], list[str]]:
    """Each row's standing by id, and notices. `modelled` is the panel's first and last day.

    `periods` has the period of each undated row.
    """
    found = {row.id: _standing(row, modelled, settings, periods.get(row.id), as_of) for row in rows}
    experiments = defaultdict(list)
    # A readout that is still pending leaves the one before it in use.
    for row in rows:
        if found[row.id].status in (LIVE, "out of window"):
            # The cells of one study test different channels, and each of them counts.
            channels = frozenset(map(name_key, row.text("channel").split("+")))
            experiments[row.experiment, channels].append(row)
    notices = []
    for readouts in experiments.values():
        all_known = all("known_on" in row.fields for row in readouts)
        *earlier, latest = sorted(readouts, key=lambda row: _recency(row, all_known))
        for row in earlier:
            found[row.id] = Standing(
                "superseded", f"It is superseded by {latest.id}, a later readout of the same experiment."
            )
        if earlier and _recency(earlier[-1], all_known) == _recency(latest, all_known):
            notices.append(
                f'Anchors "{earlier[-1].id}" and "{latest.id}" are readouts of one experiment with the same '
                "dates, so the lower row counts. Fill in known_on to say which is the later."
            )
    return found, notices


def _recency(row: Row, all_known: bool) -> tuple[date, date]:
    read, known = row.last_read or date.min, row.day("known_on") or date.min
    return (known, read) if all_known else (read, known)


def _standing(
    row: Row, modelled: Period, settings: Settings, period: Period | None, as_of: date | None
) -> Standing:
    if row.status == "retired":
        return Standing("retired", "It is marked as retired in the table.")
    if row.unread:
        return Standing("not read", row.unread)
    explained, (first_day, last_day) = settings.sales.outcome, modelled
    if (outcome := row.text("outcome")) and name_key(outcome) not in map(
        name_key, (explained, settings.outcome_label or "")
    ):
        return Standing(
            "another outcome", f'It measured another outcome, "{outcome}"; the model explains "{explained}".'
        )
    if as_of and (known := row.day("known_on")) and known > as_of:
        return Standing("not yet known", f"It was not yet known on {as_of}: the result came on {known}.")
    if row.last_read and row.last_read > last_day:
        return Standing(
            PENDING, f"It is pending until the data reach {row.last_read}; they end on {last_day}."
        )
    if (start := row.day("start")) and start < first_day:
        return Standing(
            "out of window", f"It is out of window: it began on {start}, and the model on {first_day}."
        )
    if period and (period[0] > last_day or first_day - period[0] > (period[1] - period[0]) / 2):
        return Standing(
            "out of window",
            f"It is out of window: it is an average over {period[0]} to {period[1]}, most of which is not "
            "modelled.",
        )
    return Standing(LIVE)

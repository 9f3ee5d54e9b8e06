"""The stages that read the user's files."""

from datetime import UTC, date, datetime

from .. import ingest, ledger
from ..inputs import accepted_anchors, settings_to_fit
from ..operations.triggers import freshness_check, ledger_fingerprint
from ..panel import Panel
from ..results import Findings
from ..runs import stored_runs
from .refit import Refit


def raw_data(refit: Refit) -> Findings:
    """Spend and sales as the files give them, kept in DuckDB with their file and load time."""
    reading = ingest.read_project(refit.project, refit.as_of)
    refit.reading, refit.panel = reading, reading.panel
    refit.notices += reading.notices
    if refit.as_of:
        # The past is not a new load: recording it would look like a restatement.
        refit.panel = _as_known_then(refit, refit.as_of)
        return Findings({"sources": reading.sources})
    loaded = ingest.record_load(refit.project, reading)
    return Findings({"sources": reading.sources, **loaded.tables}, loaded.checks)


def weekly_panel(refit: Refit) -> Findings:
    """The weekly table that both models are fitted to, and whether it can support them."""
    freshness = freshness_check(refit.panel.last_day, refit.settings, refit.as_of)
    return Findings({"panel": refit.panel.to_frame()}, (*refit.reading.checks, freshness))


def readouts(refit: Refit) -> Findings:
    """A geo test that mmm.yaml declares, read from its own sales data."""
    refit.readouts = ()
    if not refit.settings.experiments.tests:
        return Findings()
    from .. import experiments

    refit.readouts = experiments.read_declared_tests(refit.project, refit.as_of)
    refit.notices += [notice for readout in refit.readouts for notice in readout.notices]
    return experiments.readout_findings(
        refit.readouts, [each.id for each in accepted_anchors(refit.previous)]
    )


def anchor_ledger(refit: Refit) -> Findings:
    """The anchors table: the revision of each experiment that this run uses, or why it is left out."""
    # Taken first, so that an edit made while the table is read leads to another refit.
    refit.ledger_fingerprint = ledger_fingerprint(refit.project)
    found = ledger.read_ledger(
        refit.project,
        refit.panel,
        record=refit.as_of is None,
        as_of=refit.as_of,
        readouts=[readout.fields for readout in refit.readouts],
        accepted=accepted_anchors(refit.previous),
    )
    refit.anchors, refit.unconfirmed = found.live, found.unconfirmed
    refit.notices += found.notices
    refit.settings = settings_to_fit(refit.project, refit.panel, found)
    return Findings({"anchors": found.table}, found.checks)


def _as_known_then(refit: Refit, as_of: date) -> Panel:
    """The panel with the figures that the last run before `as_of` had, where they were restated since."""
    panel = refit.panel
    made_by_then = [
        run
        for run in stored_runs(refit.project)
        if run.record.created.date() <= as_of < datetime.now(UTC).date()
        and not (run.record.as_of or run.record.rebuilds or run.record.failed_checks)
    ]
    if not made_by_then:
        return panel
    then, now = made_by_then[-1].panel().to_dataset(), panel.to_dataset()
    if not now.drop_dims("week").equals(then.drop_dims("week")) or set(now) != set(then):
        return panel
    weekly = then.drop_vars([name for name in then if "week" not in then[name].dims]).reindex_like(now)
    restored = {name: weekly[name].fillna(now[name]).where(now[name].notnull()) for name in weekly}
    known = Panel.from_dataset(now.assign(restored))
    if known.fingerprint != panel.fingerprint:
        refit.notices.append(
            f"Figures restated after {as_of} are taken as run {made_by_then[-1].id} had them."
        )
    return known

"""Making a stored run's damaged files again from its whole ones."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from ..anchors import anchors_fingerprint
from ..config import Project
from ..errors import DamagedFile, InputError
from ..export import WORKBOOK_TABLES, write_csv, write_workbook
from ..files import replacing, set_aside
from ..runs import StoredRun
from ..runs.checksums import write_checksums
from ..runs.draft import anchors_bytes, panel_bytes
from ..runs.integrity import expected_tables

# How far a refitted median may lie from the stored one, in posterior SDs. Sampling alone gives about 0.07.
_SAME_POSTERIOR = 0.35


def remake(project: Project, run: StoredRun, damaged: Sequence[Path]) -> list[Path]:
    """Return those that could be made. Inputs come first, since a posterior is fitted from them."""
    made = []
    for path in sorted(damaged, key=lambda path: path.parent.name != "inputs"):
        if (maker := _MAKERS.get(path.name) or _MAKERS.get(path.suffix)) is None:
            continue
        try:
            with replacing(path) as partial:
                maker(StoredRun(run.folder), path, partial)
                set_aside(path, project.state, leave=True)
        except (
            InputError,
            LookupError,
            ValueError,
        ) as error:  # Today's code may not suit an old run's tables.
            logging.getLogger(__name__).debug("%s cannot be made again: %r", path, error)
        else:
            if run.checksums:
                write_checksums(run.folder, [path])
            made.append(path)
    return made


def _panel(run: StoredRun, _path: Path, target: Path) -> None:
    panel = run.fit("calibrated").panel
    if panel.fingerprint != run.record.data_fingerprint:
        raise DamagedFile("The posterior holds other data.")
    target.write_bytes(panel_bytes(panel))


def _anchors(run: StoredRun, _path: Path, target: Path) -> None:
    anchors = run.fit("calibrated").anchors
    if anchors_fingerprint(anchors) != run.record.anchors_fingerprint:
        raise DamagedFile("The posterior holds other anchors.")
    target.write_bytes(anchors_bytes(anchors))


def _posterior(run: StoredRun, path: Path, target: Path) -> None:
    """Another machine draws differently, but a fit that gives other answers cannot stand in for the lost one."""
    from ..model import fit_model

    calibrated, roas = path.stem == "calibrated", run.table("roas")
    fit = fit_model(
        run.panel(), run.settings().model, run.anchors() if calibrated else (), calibrated=calibrated
    )
    stored = roas.loc[roas["model"] == path.stem, "roas"].to_numpy()
    if (np.abs(np.median(fit.roas, axis=0) - stored) > _SAME_POSTERIOR * fit.roas.std(axis=0)).any():
        raise DamagedFile("A refit gives another ROAS.")
    fit.save(target)


def _csv(run: StoredRun, path: Path, target: Path) -> None:
    write_csv(run.table(path.stem).rename(columns={"run_id_": "run_id"}), target)


def _workbook(run: StoredRun, _path: Path, target: Path) -> None:
    write_workbook({name: run.table(name) for name in _tables(run) if name in WORKBOOK_TABLES}, target)


def _report(run: StoredRun, _path: Path, target: Path) -> dict[str, str]:
    from ..report.page import write_report

    tables = {name: run.table(name) for name in _tables(run)}
    return write_report(target, run.settings(), tables, run.checks(), run.record.notices, run.id)


def _plot(run: StoredRun, path: Path, target: Path) -> None:
    target.write_text(_report(run, path, target)[path.stem], encoding="utf-8")


def _tables(run: StoredRun) -> list[str]:
    """The workbook's first, in its order. One that is lost is named too, lest a page be made without it."""
    names = expected_tables(run)
    return [*(name for name in WORKBOOK_TABLES if name in names), *sorted(names - set(WORKBOOK_TABLES))]


_MAKERS: dict[str, Callable[[StoredRun, Path, Path], object]] = {
    "panel.nc": _panel,
    "anchors.json": _anchors,
    ".nc": _posterior,
    ".csv": _csv,
    ".xlsx": _workbook,
    ".html": _report,
    ".svg": _plot,
}

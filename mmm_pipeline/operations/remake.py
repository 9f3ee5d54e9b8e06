"""Making a stored run's damaged files again from its whole ones."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ..anchors import anchors_fingerprint
from ..config import Project
from ..errors import DamagedFile, InputError
from ..export import write_csv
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
    from ..report.workbook import plan_workbook

    target.write_bytes(plan_workbook(run.settings(), _tables(run), run.checks()))


def _report(run: StoredRun, _path: Path, target: Path) -> dict[str, str]:
    from ..report.page import write_report

    return write_report(target, run.settings(), _tables(run), run.checks(), run.record.notices, run.id)


def _plot(run: StoredRun, path: Path, target: Path) -> None:
    target.write_text(_report(run, path, target)[path.stem], encoding="utf-8")


def _tables(run: StoredRun) -> dict[str, pd.DataFrame]:
    """One that is lost is asked for too, lest a page be made without it."""
    return {name: run.table(name) for name in sorted(expected_tables(run))}


_MAKERS: dict[str, Callable[[StoredRun, Path, Path], object]] = {
    "panel.nc": _panel,
    "anchors.json": _anchors,
    ".nc": _posterior,
    ".csv": _csv,
    ".xlsx": _workbook,
    ".html": _report,
    ".svg": _plot,
}

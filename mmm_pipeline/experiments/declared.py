"""The tests that mmm.yaml declares, read from their own data."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import date

import pandas as pd

from ..config import Project
from ..config.experiments import DesignedTest, GeoTest
from ..errors import InputError
from ..ingest import read_project
from ..ledger import GeoDesign, design_anchors, read_design
from ..panel import Panel
from ..results import Check, Findings
from .factorial.readout import as_in_data, read_design_test
from .geo_sales import NO_GEO_SALES, project_geo_sales, read_geo_sales
from .readout import PATH_COLUMNS, Readout, read_test

READOUT_CHECKS = ("readout_placebo", "readout_length", "readout_arms")

_COMPLIANCE = {"id": "str", "geo": "str", "multiple": "float64", "delivered": "float64", "complied": "bool"}
_CORRELATIONS = {"id": "str", "other": "str", "correlation": "float64"}


def read_declared_tests(
    project: Project, as_of: date | None = None, *, panel: Panel | None = None, only: str | None = None
) -> tuple[Readout, ...]:
    """A test whose data do not reach the end of its read is still running, and has no readout yet.

    A design needs the project's `panel`, which is read if it is not given. `only` is the id of one test.
    """
    readouts, problems = [], []
    for test in project.settings.experiments.tests:
        if test.status == "retired" or only not in (None, test.id):
            continue
        try:
            if isinstance(test, GeoTest):
                readouts += _read_single(project, test, as_of)
            else:
                panel = panel or read_project(project, as_of).panel
                readouts += _read_designed(project, test, panel, as_of)
        except InputError as error:
            problems += [f'mmm.yaml, test "{test.id}": {problem}' for problem in error.problems]
    if problems:
        raise InputError(*problems)
    return tuple(readouts)


def declared_designs(project: Project) -> list[GeoDesign]:
    """Return the designs that can be read. A retired one counts, since it ran all the same."""
    designs = []
    for test in project.settings.experiments.tests:
        if isinstance(test, DesignedTest):
            with suppress(InputError):  # Its own readout reports that.
                designs.append(read_design(project.folder, test))
    return designs


def _read_single(project: Project, test: GeoTest, as_of: date | None) -> list[Readout]:
    if as_of and test.last_read > as_of:
        return []
    sales = read_geo_sales(project.folder, test)
    return [read_test(sales, test)] if sales.last_day >= test.last_read else []


def _read_designed(project: Project, test: DesignedTest, panel: Panel, as_of: date | None) -> list[Readout]:
    """Its names are checked from the day that it is declared, while a slip can still be put right."""
    design = read_design(project.folder, test)
    anchors = design_anchors(project, test, design)
    if (sales := project_geo_sales(project.folder, project.settings.experiments, panel)) is None:
        raise InputError(NO_GEO_SALES)
    design = as_in_data(design, sales, panel, test.design_file)
    if design.read_until > min(sales.last_day, panel.last_day, as_of or date.max):
        return []
    driven_by = {name: own.driven_by for name, own in project.settings.model.channels.items()}
    return read_design_test(design, sales, panel, test, anchors, declared_designs(project), driven_by)


def readout_findings(readouts: Sequence[Readout], accepted: Collection[str] = ()) -> Findings:
    """`accepted` names the tests that have passed the gate. They hold no further run."""
    kinds = {
        "id": "str",
        "channel": "str",
        "lift": "float64",
        "lift_se": "float64",
        "spend": "float64",
        "source": "str",
    }
    rows = [each.fields | {"lift": each.lift, "lift_se": each.lift_se} for each in readouts]
    pairs = [(each.id, *pair) for each in readouts for pair in each.fields.get("correlations", ())]
    tables = {
        "readouts": pd.DataFrame(rows, columns=list(kinds)).astype(kinds),
        "readout_paths": _stacked({each.id: each.path for each in readouts}, {"id": "str"} | PATH_COLUMNS),
        "readout_correlations": pd.DataFrame(pairs, columns=list(_CORRELATIONS)).astype(_CORRELATIONS),
        "readout_compliance": _stacked({each.id: each.compliance for each in readouts}, _COMPLIANCE),
    }
    return Findings(tables, tuple(_of_all(name, readouts, accepted) for name in READOUT_CHECKS))


def _stacked(tables: Mapping[str, pd.DataFrame | None], kinds: dict[str, str]) -> pd.DataFrame:
    parts = [table.assign(id=name) for name, table in tables.items() if table is not None]
    return pd.concat([pd.DataFrame(columns=list(kinds)).astype(kinds), *parts], ignore_index=True).astype(
        kinds
    )


def _of_all(name: str, readouts: Sequence[Readout], accepted: Collection[str]) -> Check:
    doubts = [
        (each.id, own)
        for each in readouts
        for own in each.checks
        if own.check == name and own.status != "pass"
    ]
    holds = any(own.status == "fail" and test not in accepted for test, own in doubts)
    return Check.of(
        name,
        (f'Test "{test}": {own.detail}' for test, own in doubts),
        f"None of the {len(readouts)} results of declared tests raises a doubt.",
        "fail" if holds else "review",
    )

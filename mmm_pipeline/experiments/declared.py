"""The tests that mmm.yaml declares, read from their own data."""

from collections.abc import Collection, Sequence
from datetime import date

import pandas as pd

from ..config import Project
from ..errors import InputError
from ..results import Check, Findings
from .geo_sales import read_geo_sales
from .readout import PATH_COLUMNS, Readout, read_test

READOUT_CHECKS = ("readout_placebo", "readout_length", "readout_arms")


def read_declared_tests(project: Project, as_of: date | None = None) -> tuple[Readout, ...]:
    """A test whose data do not reach the end of its read is still running, and has no readout yet."""
    readouts, problems = [], []
    for test in project.settings.experiments.tests:
        if test.status == "retired" or (as_of and test.last_read > as_of):
            continue
        try:
            sales = read_geo_sales(project.folder, test)
            if sales.last_day >= test.last_read:
                readouts.append(read_test(sales, test))
        except InputError as error:
            problems += [f'mmm.yaml, test "{test.id}": {problem}' for problem in error.problems]
    if problems:
        raise InputError(*problems)
    return tuple(readouts)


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
    empty = pd.DataFrame(columns=["id", *PATH_COLUMNS]).astype({"id": "str"} | PATH_COLUMNS)
    paths = pd.concat([empty, *(each.path.assign(id=each.id) for each in readouts)], ignore_index=True)
    checks = [_of_all(name, readouts, accepted) for name in READOUT_CHECKS]
    return Findings(
        {"readouts": pd.DataFrame(rows, columns=list(kinds)).astype(kinds), "readout_paths": paths},
        tuple(checks),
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
        f"None of the {len(readouts)} declared tests that have been read raises a doubt.",
        "fail" if holds else "review",
    )

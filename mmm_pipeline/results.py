"""The shape in which every analysis hands back what it found."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Literal

import pandas as pd

type Status = Literal["pass", "review", "fail"]


@dataclass(frozen=True)
class Check:
    """One verdict. `fail` holds the run; `review` asks for a look and does not."""

    check: str
    status: Status
    detail: str

    @classmethod
    def of(cls, check: str, problems: Iterable[str], passed: str, status: Status = "review") -> "Check":
        """`status` with the problems if there are any, else a pass that says `passed`."""
        found = " ".join(problems)
        return cls(check, status, found) if found else cls(check, "pass", passed)


@dataclass(frozen=True, eq=False)
class Findings:
    """Tidy tables and checks. A run stores each table under its name."""

    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    checks: tuple[Check, ...] = ()

    @classmethod
    def join(cls, parts: Sequence["Findings"]) -> "Findings":
        tables = {name: table for part in parts for name, table in part.tables.items()}
        return cls(tables, tuple(check for part in parts for check in part.checks))


def checks_table(checks: Iterable[Check]) -> pd.DataFrame:
    return pd.DataFrame([asdict(check) for check in checks], columns=["check", "status", "detail"])

"""The shape in which every analysis hands back what it found."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Literal

import pandas as pd

type Status = Literal["pass", "review", "fail"]

# A slip in an input also upsets the fit, so the checks on the fit would be false leads.
_CAUSE_TO_EFFECT = (
    *("reconciliation", "new_weeks", "anchor_sign", "anchor_spend", "anchor_recorded", "anchor_units"),
    *("readout_arms", "readout_placebo", "anchor_scale", "roas_jump", "baseline", "convergence"),
)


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


def causes_first(checks: Iterable[Check]) -> tuple[Check, ...]:
    """The worst status first, and within it the likeliest cause."""
    rank = {name: position for position, name in enumerate(_CAUSE_TO_EFFECT)}
    worst = ("fail", "review", "pass").index
    return tuple(
        sorted(checks, key=lambda each: (worst(each.status), rank.get(each.check, len(rank)), each.check))
    )


def checks_table(checks: Iterable[Check]) -> pd.DataFrame:
    return pd.DataFrame([asdict(check) for check in checks], columns=["check", "status", "detail"])

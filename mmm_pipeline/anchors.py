"""An experiment's result, as the model takes it."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import date
from math import inf
from typing import Any, Literal

type Metric = Literal["roas", "cpa", "lift"]


@dataclass(frozen=True)
class Anchor:
    """The outcome at `spend_high` minus the outcome at `spend_low` was measured as `estimate` ± `se`.

    Names are the panel's own. An undated anchor is an average over `averaged_over`, or else over the whole
    panel. `se` is None only where `weight` states the share that the experiment should carry instead.
    `recorded` is the arm that the spend files show; `both` means each arm in geos of its own. `correlations`
    pairs the id of each other result of the same test with the correlation of their errors.
    """

    id: str
    channels: tuple[str, ...]
    metric: Metric
    estimate: float
    se: float | None
    start: date | None = None
    end: date | None = None
    read_until: date | None = None
    spend_low: float = 0.0
    spend_high: float = 1.0
    spend: float | None = None
    recorded: Literal["usual", "low", "high", "both"] = "usual"
    geos: tuple[str, ...] = ()
    averaged_over: tuple[date, date] | None = None
    weight: float | None = None
    widen: float = 1.0
    carryover: float | None = None
    carryover_se: float | None = None
    known_on: date | None = None
    revision: str = ""
    # Fingerprints hash the repr, and those of anchors that have no correlations are stored with past runs.
    correlations: tuple[tuple[str, float], ...] = field(default=(), repr=False)

    @property
    def last_read(self) -> date | None:
        """The last day of measurement."""
        return self.read_until or self.end

    @property
    def result(self) -> str:
        """The metric, the estimate and its error, for a message."""
        return f"a {self.metric} of {self.estimate:,.10g}" + (f" ± {self.se:,.6g}" if self.se else "")

    def is_among(self, others: Iterable["Anchor"]) -> bool:
        """Whether one of them is this same result. A new note or a moved window does not make it another."""
        blank: dict[str, Any] = {"revision": "", "averaged_over": None, "known_on": None, "widen": 1.0}
        return replace(self, **blank) in (replace(other, **blank) for other in others)

    def muted(self) -> "Anchor":
        """With no evidence left. If the history shows the test, its weeks still stay out of a fit."""
        return replace(self, se=inf, weight=None, carryover=None, carryover_se=None)


def anchors_fingerprint(anchors: Iterable[Anchor]) -> str:
    """A short hash of what the anchors say, whatever their order."""
    rows = sorted(
        repr(replace(anchor, revision="")) + "".join(map(repr, anchor.correlations)) for anchor in anchors
    )
    return hashlib.sha256("\n".join(rows).encode()).hexdigest()[:16]

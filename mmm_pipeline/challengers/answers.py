"""What a challenger is asked, and what it answers, whatever its kind."""

from dataclasses import dataclass

import pandas as pd

from ..anchors import Anchor
from ..panel import Panel


@dataclass(frozen=True, eq=False)
class Questions:
    """`backtests` are the weeks that each of the run's own backtests predicted, from the weeks before them."""

    panel: Panel
    anchors: tuple[Anchor, ...]
    backtests: tuple[slice, ...]
    interval: float
    known_controls: frozenset[str] = frozenset()  # ahead of time, so that a backtest is given them


@dataclass(frozen=True, eq=False)
class Answers:
    """roas: a row for each `channel`. backtests: the scores for each `origin`.

    held_out: the median prediction of each anchor by its id, from a fit that has not seen it.
    """

    roas: pd.DataFrame
    backtests: pd.DataFrame
    held_out: dict[str, float]
    anchors_used: int
    converged: bool

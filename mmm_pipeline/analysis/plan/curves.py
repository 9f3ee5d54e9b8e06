"""The curves behind a plan: outcome against the total budget and against each channel's spend."""

from contextlib import suppress

import numpy as np
import pandas as pd

from ...errors import InputError
from ...model import Fit
from ..roas import expected
from .plan import Plan
from .planner import Planner
from .tables import gain_columns

_BUDGETS = (0.5, 0.7, 0.85, 1.0, 1.15, 1.3, 1.5)
_CURVE_POINTS = 21
_CURVE_DRAWS = 400
_CURVE_CELL_DRAWS = 20_000


def frontier_table(plan: Plan, interval: float) -> pd.DataFrame:
    """The plan for the most outcome at each of some budgets, exactly as a what-if at that budget would make it.

    Budgets that the limits in money rule out are left out.
    """
    planner = Planner(plan.projection, plan.settings.changed({"objective": "outcome"}), plan.tested)
    rows, own = (
        [],
        plan.limits is not None and plan.settings.objective == "outcome" and plan.verdict == "move",
    )
    for budget in _budgets(plan.current.sum(), plan.planned.sum()):
        with suppress(InputError):
            best = plan if own and budget == plan.planned.sum() else planner.at_budget(budget)
            rows.append({"budget": budget, **gain_columns(best, interval)})
    return pd.DataFrame(rows, columns=["budget", *gain_columns(plan, interval)], dtype=float)


def response_table(plan: Plan, naive: Fit, interval: float) -> pd.DataFrame:
    """What each measured channel adds, from no spend to twice the larger of its current and planned spend."""
    panel = plan.fit.panel
    weekly = np.maximum(panel.spend.sum(axis=1), 0)
    larger = np.maximum(plan.current, plan.planned)
    reach = 2 * np.where(larger > 0, larger, weekly.mean(axis=0) * len(plan.current_path))
    spend = np.outer(np.linspace(0, 1, _CURVE_POINTS) ** 1.5, reach)
    calibrated, usual = (plan.response(_thinned(fit), spend) for fit in (plan.fit, naive))
    added = (calibrated - calibrated[0]).transpose(1, 2, 0)
    columns = {
        "spend": spend.T,
        **expected("outcome", added, interval),
        "naive_outcome": (usual - usual[0]).mean(axis=1).T,
        "observed": (spend * plan.timing.sum(axis=1).max(axis=0) <= weekly.max(axis=0)).T,
    }
    table = pd.DataFrame(
        {"channel": np.repeat(panel.channels, _CURVE_POINTS)}
        | {name: each.ravel() for name, each in columns.items()}
    )
    return table[table["channel"].isin(_measured(plan.fit))].reset_index(drop=True)


def ranking_table(fit: Fit) -> pd.DataFrame:
    """The chance that each measured channel's ROAS has each rank. Rank 1 is the highest."""
    names = _measured(fit)
    ranks = (-fit.roas[:, np.isin(fit.panel.channels, names)]).argsort(axis=1).argsort(axis=1)
    chance = (ranks[..., None] == np.arange(len(names))).mean(axis=0)
    index = pd.MultiIndex.from_product([names, range(1, len(names) + 1)], names=["channel", "rank"])
    return pd.DataFrame({"chance": chance.ravel()}, index).reset_index()


def _budgets(current: float, planned: float) -> list[float]:
    around = [share * current for share in _BUDGETS if abs(share * current - planned) > 1e-6 * planned]
    return [budget for budget in sorted([*around, planned]) if budget > 0]


def _thinned(fit: Fit) -> Fit:
    return fit.thin(int(np.clip(_CURVE_CELL_DRAWS // fit.panel.spend[0].size, 100, _CURVE_DRAWS)))


def _measured(fit: Fit) -> list[str]:
    return [name for name in fit.panel.paid if name not in fit.unmeasured]

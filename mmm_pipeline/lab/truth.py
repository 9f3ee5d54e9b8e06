"""One run's results beside the truth of its simulated business."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from ..analysis.plan import current_path
from ..config.plan import PlanSettings
from ..runs import StoredRun
from ..simulate import Business
from ..simulate.geo_tests import lost_profit


def beside_truth(
    business: Business, tested: Collection[str], roas: pd.DataFrame, plan: pd.DataFrame
) -> tuple[pd.DataFrame, str]:
    """Naive, calibrated and true ROAS by channel, and a line on the errors and on what the plan really gains."""
    channels = list(business.panel.channels)
    naive, calibrated = (_of_model(business, roas, name) for name in ("naive", "calibrated"))
    table = pd.DataFrame(
        {
            "channel": channels,
            "tested": ["yes" if name in tested else "no" for name in channels],
            "naive": naive["roas"].to_numpy(),
            "calibrated": calibrated["roas"].to_numpy(),
            "interval": _intervals(calibrated),
            "truth": business.roas,
        }
    )
    return table, (
        f"{_errors(table, 'naive', 'calibrated')} In truth, the plan changes revenue by "
        f"{_true_gain(business, plan):+,.0f}."
    )


def before_and_after(
    untested: Business, business: Business, before: StoredRun, after: StoredRun
) -> tuple[pd.DataFrame, str]:
    """Calibrated ROAS before and after a test, and a line on what the test truly cost and earned."""
    columns: dict[str, object] = {"channel": business.panel.channels}
    for name, run in (("before", before), ("after", after)):
        roas = _of_model(business, run.table("roas"), "calibrated")
        columns |= {name: roas["roas"].to_numpy(), f"interval {name}": _intervals(roas)}
    table = pd.DataFrame(columns | {"truth": business.roas})
    gains = [business.margin * _true_gain(business, run.table("plan")) for run in (before, after)]
    return table, (
        f"{_errors(table, 'before', 'after')} In truth, the test cost {lost_profit(untested, business):,.0f} in "
        f"profit, and the plan adds {gains[1]:,.0f} a quarter, where the earlier plan's moves add {gains[0]:,.0f}."
    )


def _of_model(business: Business, roas: pd.DataFrame, model: str) -> pd.DataFrame:
    return roas[roas["model"] == model].set_index("channel").loc[list(business.panel.channels)]


def _intervals(roas: pd.DataFrame) -> list[str]:
    return [f"{row.roas_low:.2f} to {row.roas_high:.2f}" for row in roas.itertuples()]


def _errors(table: pd.DataFrame, *columns: str) -> str:
    each = (f"{name} {np.abs(np.log(table[name] / table['truth'])).mean():.2f}" for name in columns)
    return f"Mean absolute log error: {', '.join(each)}."


def _true_gain(business: Business, plan: pd.DataFrame) -> float:
    """Of the plan's totals, each timed as the default current plan times it."""
    planned = plan.set_index("channel").loc[list(business.panel.channels)]
    current = current_path(business.panel, PlanSettings())
    multiples = (planned["planned_spend"] / planned["current_spend"]).fillna(1).to_numpy()
    return business.gain_of(current * multiples, current)

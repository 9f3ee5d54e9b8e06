"""Which channel to test next: the most money at stake where the model could be most wrong."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from ..analysis.audit import evidence_table
from ..analysis.roas import summarise
from ..config import Settings
from ..config.experiments import ExperimentSettings
from ..errors import InputError, suggest
from ..model import Fit
from ..panel import Panel

_RECENT_WEEKS = 52
_TANGLED = 0.15


def check_channels(panel: Panel, rules: ExperimentSettings) -> None:
    if unknown := [name for name in rules.not_by_geo if name not in panel.channels]:
        raise InputError(
            *(
                f'mmm.yaml, experiments.not_by_geo: there is no channel "{name}". '
                f"{suggest(name, panel.channels)}"
                for name in unknown
            )
        )


def rank_channels(fit: Fit, settings: Settings, running: Collection[str] = ()) -> pd.DataFrame:
    """By the last year's spend × the width of the ROAS interval. Any that cannot be tested now are last."""
    panel, rules = fit.panel, settings.experiments
    check_channels(panel, rules)
    spend = np.maximum(panel.spend[-_RECENT_WEEKS:].sum(axis=(0, 1)), 0)
    table = pd.DataFrame(
        {"channel": panel.channels, "spend": spend, **summarise("roas", fit.roas, settings.interval)}
    )
    table["score"] = table["spend"] * (table["roas_high"] - table["roas_low"])
    table["tangled_with"], table["correlation"] = _tangles(fit)
    table["last_read"] = evidence_table(fit, rules.stale_after_weeks)["last_read"]
    table["renew_on"] = (table["last_read"] + pd.Timedelta(weeks=rules.cadence_weeks)).astype("datetime64[s]")
    table["due"] = ~(table["renew_on"] > pd.Timestamp(panel.last_day))
    table["geo_testable"] = ~table["channel"].isin(rules.not_by_geo)
    table["running"] = table["channel"].isin(running)
    table = table[table["channel"].isin(panel.paid) & (table["spend"] > 0)].sort_values(
        ["geo_testable", "running", "score"], ascending=[False, True, False], ignore_index=True
    )
    table.insert(0, "rank", np.arange(len(table)) + 1)
    return table


def with_advice(ranking: pd.DataFrame, recommended: Collection[str]) -> pd.DataFrame:
    """`recommended` are the channels of the test that is worth most, if any is worth running."""
    advice = (_advice(row, row.channel in recommended) for row in ranking.itertuples())
    return ranking.assign(advice=pd.Series(advice, dtype="str"))


def _tangles(fit: Fit) -> tuple[list[str], list[float]]:
    """For each channel, the one whose credit it trades with most: the most negative posterior correlation."""
    correlation = pd.DataFrame(fit.contribution).corr("spearman").fillna(0).to_numpy()
    partners = correlation.argmin(axis=1)
    lowest = correlation.min(axis=1)
    names = [
        fit.panel.channels[i] if value < -_TANGLED else "" for i, value in zip(partners, lowest, strict=True)
    ]
    return names, [value if name else np.nan for name, value in zip(names, lowest, strict=True)]


def _advice(row: Any, is_next: bool) -> str:
    if not row.geo_testable:
        return "It cannot be split by geo. Vary its spend from week to week, so that history can say more."
    if row.running:
        return "A test is under way. Wait for its result."
    parts = ["Test it next."] if is_next else []
    if pd.isna(row.last_read):
        parts.append("It has never been tested.")
    else:
        parts.append(
            f"Its anchor {'has been due for renewal since' if row.due else 'is due for renewal on'} "
            f"{row.renew_on.date()}."
        )
    if row.tangled_with:
        parts.append(f"History cannot fully tell it from {row.tangled_with}, so a test informs both.")
    return " ".join(parts)

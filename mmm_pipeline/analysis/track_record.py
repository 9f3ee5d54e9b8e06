"""How published models did on the weeks and the experiments that came after them."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ..anchors import Anchor
from ..model import Fit
from ..panel import Panel
from ..results import Check, Findings
from .roas import summarise

HORIZON_WEEKS = 13
WEEKS, ANCHORS = "track_record_weeks", "track_record_anchors"
_BAND = ["predicted", "predicted_low", "predicted_high"]
_COLUMNS = {
    WEEKS: ["model_run", "week", "weeks_ahead", *_BAND, "actual", "covered", "error_share"],
    ANCHORS: ["model_run", "id", "channel", "metric", "estimate", "se", *_BAND, "z"],
}
_ENOUGH_WEEKS = 8


def track_record_findings(
    published: Mapping[str, Fit],
    earlier: Mapping[str, pd.DataFrame],
    panel: Panel,
    anchors: Sequence[Anchor],
    interval: float,
) -> Findings:
    """The `earlier` record, extended with what the `published` fits, by run id, can now be scored on.

    A forecast stands as it was first made; the outcome beside it is always the latest figure.
    """
    comparable = {run: fit for run, fit in published.items() if _same_structure(fit.panel, panel)}
    forecasts = [_forecast(fit, panel, interval).assign(model_run=run) for run, fit in comparable.items()]
    tests = [_predict(fit, panel, anchors, interval).assign(model_run=run) for run, fit in comparable.items()]
    weeks = _against_actuals(_merged(WEEKS, [earlier.get(WEEKS), *forecasts], "week", "first"), panel)
    tests_table = _merged(ANCHORS, [earlier.get(ANCHORS), *tests], "id", "last")
    return Findings({WEEKS: weeks, ANCHORS: tests_table}, (_check(weeks, tests_table, interval),))


def _same_structure(old: Panel, new: Panel) -> bool:
    names = [(p.geos, p.channels, p.controls, p.exposure is None) for p in (old, new)]
    return names[0] == names[1] and old.weeks[-1] in new.weeks


def _forecast(fit: Fit, panel: Panel, interval: float) -> pd.DataFrame:
    first = int(panel.weeks.searchsorted(fit.panel.weeks[-1], side="right"))
    coming = panel.select_weeks(slice(first, first + HORIZON_WEEKS))
    if coming.weeks.empty:
        return pd.DataFrame()
    draws = fit.thin(200).forecast(coming, observed=True).sum(axis=-1)
    ahead = np.arange(len(coming.weeks)) + 1
    return pd.DataFrame(
        {"week": coming.weeks, "weeks_ahead": ahead, **summarise("predicted", draws, interval)}
    )


def _predict(fit: Fit, panel: Panel, anchors: Sequence[Anchor], interval: float) -> pd.DataFrame:
    """Tests that the fit did not know, replayed with its ROAS, carryover and curves on today's weeks."""
    known = {anchor.id for anchor in fit.anchors}
    later = [anchor for anchor in anchors if anchor.id not in known]
    if not later:
        return pd.DataFrame()
    draws = fit.thin(500).on_panel(panel).predict_anchors(later)
    estimate = np.array([anchor.estimate for anchor in later])
    se = np.array([anchor.se for anchor in later], dtype=float)
    return pd.DataFrame(
        {
            "id": [anchor.id for anchor in later],
            "channel": ["+".join(anchor.channels) for anchor in later],
            "metric": [anchor.metric for anchor in later],
            "estimate": estimate,
            "se": se,
            **summarise("predicted", draws, interval),
            "z": (estimate - draws.mean(axis=0)) / np.hypot(draws.std(axis=0), np.nan_to_num(se)),
        }
    )


def _merged(name: str, parts: Sequence[pd.DataFrame | None], key: str, keep: str) -> pd.DataFrame:
    filled = [part for part in parts if part is not None and len(part)]
    table = (pd.concat(filled) if filled else pd.DataFrame()).reindex(columns=_COLUMNS[name])
    return table.drop_duplicates(["model_run", key], keep=keep).sort_values(
        [key, "model_run"], ignore_index=True
    )


def _against_actuals(weeks: pd.DataFrame, panel: Panel) -> pd.DataFrame:
    if weeks.empty:
        return weeks
    latest = weeks["week"].map(pd.Series(panel.outcome.sum(axis=1), panel.weeks))
    # A week that has left a rolling window keeps the figure that it was last scored on.
    actual = latest.where(weeks["week"].isin(panel.weeks), weeks["actual"])
    scored = weeks.assign(
        actual=actual,
        covered=actual.between(weeks["predicted_low"], weeks["predicted_high"]),
        error_share=(weeks["predicted"] - actual) / actual.where(actual != 0),
    )
    return scored.dropna(subset="actual").reset_index(drop=True)


def _check(weeks: pd.DataFrame, tests: pd.DataFrame, interval: float) -> Check:
    if weeks.empty and tests.empty:
        return Check("track_record", "pass", "No published model can be scored yet.")
    # Each week counts once, by its freshest forecast.
    recent = weeks.sort_values(["week", "weeks_ahead"]).drop_duplicates("week").tail(2 * HORIZON_WEEKS)
    covered, said = int(recent["covered"].sum()), []
    if len(recent):
        said.append(
            f"Published models' {interval:.0%} intervals covered {covered} of the last {len(recent)} weeks, "
            f"with a mean error of {recent['error_share'].abs().mean():.1%}."
        )
    if len(tests):
        z = tests.drop_duplicates("id", keep="last")["z"]
        said.append(f"They were within two errors of {(z.abs() <= 2).sum()} of {len(z)} later experiments.")
    shortfall = interval * len(recent) - covered
    poor = len(recent) >= _ENOUGH_WEEKS and shortfall > 3 * np.sqrt(len(recent) * interval * (1 - interval))
    return Check("track_record", "review" if poor else "pass", " ".join(said))

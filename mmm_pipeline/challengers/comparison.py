"""The challengers beside the naive and the calibrated model, on the same backtests and held-out anchors."""

from collections.abc import Sequence

import pandas as pd

from ..analysis.validation.scores import SCORES
from ..model import Fit
from ..results import Check, Findings

_SCORES = dict.fromkeys(SCORES, "float64")
_COLUMNS = {
    "challengers": {"model": "str", "status": "str", "anchors_used": "float64", "detail": "str"},
    "challenger_roas": {"model": "str", "channel": "str"}
    | dict.fromkeys(["roas", "roas_low", "roas_high"], "float64"),
    "challenger_backtests": {"model": "str", "origin": "datetime64[s]", "anchors": "float64", **_SCORES},
    "challenger_anchors": {"model": "str", "id": "str", "predicted": "float64"},
}


def compare_models(
    scored: Sequence[Findings], fits: Sequence[Fit], roas: Findings, validation: Findings, audit: Findings
) -> Findings:
    """`scored` has each challenger's findings. With none, there is nothing to compare."""
    if not scored:
        return Findings()
    anchors = audit.tables["anchor_audit"]
    held_out = anchors.rename(columns={"predicted_naive": "naive", "predicted_without": "calibrated"})
    own = {
        "challengers": pd.DataFrame(map(_summary, fits)),
        "challenger_roas": roas.tables["roas"],
        "challenger_backtests": validation.tables.get("backtests", pd.DataFrame()),
        "challenger_anchors": held_out[["id", "naive", "calibrated"]].melt("id", None, "model", "predicted"),
    }
    tables = {}
    for name, kinds in _COLUMNS.items():
        parts = [own[name], *(each.tables[name] for each in scored if name in each.tables)]
        typed = (part.reindex(columns=list(kinds)).astype(kinds) for part in parts)
        tables[name] = pd.concat(typed, ignore_index=True)
    predicted = tables["challenger_anchors"].merge(anchors[["id", "metric", "estimate", "se"]], on="id")
    predicted["miss"] = (predicted["predicted"] - predicted["estimate"]).abs() / predicted["se"]
    means = _means(tables["challenger_backtests"], "origin", list(SCORES))
    misses = _means(predicted, "id", ["miss"]).add_prefix("anchor_")
    summary = tables["challengers"].join(means, on="model").join(misses, on="model")
    summary["detail"] = summary.pop("detail").fillna("")
    problems = [check.detail for each in scored for check in each.checks if check.status != "pass"]
    check = Check.of("challengers", problems, "Every challenger was fitted and scored.")
    return Findings(tables | {"challengers": summary, "challenger_anchors": predicted}, (check,))


def _summary(fit: Fit) -> dict[str, object]:
    status = "converged" if fit.diagnostics.converged else "not converged"
    return {"model": fit.name, "status": status, "anchors_used": len(fit.anchors)}


def _means(table: pd.DataFrame, case: str, scores: list[str]) -> pd.DataFrame:
    """Return each model's mean scores, over the cases that every model in the table has."""
    shared = table.groupby(case)["model"].transform("size") == table["model"].nunique()
    return table[shared].groupby("model")[scores].mean()

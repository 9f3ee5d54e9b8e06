"""What each asset shows in Dagster's UI."""

import base64
import json
import re
from collections.abc import Callable
from typing import Any

import dagster as dg
import pandas as pd

from mmm_pipeline.results import Findings
from mmm_pipeline.stages import Refit
from mmm_pipeline.tracking import Addresses
from mmm_pipeline.tracking.names import safe_name

type Metadata = dict[str, Any]

_MOST_ROWS = 60
_MOST_COLUMNS = 40


def describe(stage: str, refit: Refit, findings: Findings) -> Metadata:
    """The stage's own figures, then its short tables whole and its long ones by their size."""
    shown = _FIGURES[stage](refit) if stage in _FIGURES else {}
    for name, table in findings.tables.items():
        if len(table) > _MOST_ROWS or len(table.columns) > _MOST_COLUMNS:
            shown[f"rows of {name}"] = len(table)
        elif len(table):
            shown[name] = table_value(table)
    flagged = {
        f"{check.status}: {check.check}": check.detail for check in findings.checks if check.status != "pass"
    }
    return shown | flagged | {"refit": refit.draft.id}


def plain_rows(table: pd.DataFrame) -> list[dict[str, Any]]:
    """With dates as days, and None for what is missing."""
    days = {name: column.dt.strftime("%Y-%m-%d") for name, column in table.select_dtypes("datetime").items()}
    return list(
        json.loads(table.assign(**days).to_json(orient="records", date_format="iso", double_precision=6))
    )


def as_text(text: str) -> str:
    """Users' words, which Markdown must show as typed."""
    return re.sub(r"([\\`*_\[\]<>!#|~&])", r"\\\1", text)


def table_value(table: pd.DataFrame) -> dg.TableMetadataValue:
    kinds = {"f": "float", "i": "int", "b": "bool"}
    columns = [
        dg.TableColumn(str(name), kinds.get(dtype.kind, "string")) for name, dtype in table.dtypes.items()
    ]
    return dg.MetadataValue.table([dg.TableRecord(row) for row in plain_rows(table)], dg.TableSchema(columns))


def _panel(refit: Refit) -> Metadata:
    panel = refit.panel
    return {
        "weeks": len(panel.weeks),
        "period": f"{panel.first_day} to {panel.last_day}",
        "geos": len(panel.geos),
        "channels": ", ".join(panel.channels),
        "total spend": float(panel.spend.sum()),
        "fingerprint": panel.fingerprint,
    }


def _ledger(refit: Refit) -> Metadata:
    return {"live anchors": len(refit.anchors), "left out": len(refit.tables["anchors"]) - len(refit.anchors)}


def _model(name: str) -> Callable[[Refit], Metadata]:
    def figures(refit: Refit) -> Metadata:
        fit = refit.fits[name]
        found = fit.diagnostics
        shown: Metadata = {
            "R-hat": float(found.rhat),
            "lowest ROAS ESS": round(found.min_ess),
            "divergences": int(found.divergences),
            "attempts": found.attempts,
            "seconds of sampling": round(found.seconds, 2),
            "data fingerprint": fit.panel.fingerprint,
        }
        if fit.calibrated:
            revisions = refit.tables["anchors"][["id", "revision", "status", "reason"]]
            used = revisions["status"] == "live"
            parts = {
                "anchors used": revisions[used][["id", "revision"]],
                "anchors left out": revisions[~used],
            }
            shown |= {title: table_value(rows) for title, rows in parts.items() if len(rows)}
        return shown

    return figures


def _roas(refit: Refit) -> Metadata:
    """As numbers of their own, which Dagster plots from run to run."""
    table = refit.tables["roas"].query("model == 'calibrated'").dropna(subset="roas")
    return {f"ROAS of {row.channel}": float(row.roas) for row in table.itertuples()}


def _report(refit: Refit) -> Metadata:
    return {
        name: dg.MetadataValue.md(
            f"![{name}](data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()})"
        )
        for name, svg in refit.plots.items()
    }


def _folder(refit: Refit) -> Metadata:
    paths = {"folder": refit.run.folder, "report": refit.run.folder / "report.html"}
    return {name: dg.MetadataValue.path(path) for name, path in paths.items()}


def _mlflow(refit: Refit) -> Metadata:
    logged, addresses = refit.logged, Addresses.load(refit.project.home)
    if logged is None or logged.error:
        return {"not logged": logged.notice if logged else "tracking.mlflow is off."}
    runs = logged.runs.get(refit.run.id, {})
    pages = {model: f"experiments/{logged.experiment_id}/runs/{run_id}" for model, run_id in runs.items()}
    both = json.dumps(list(runs.values()), separators=(",", ":"))
    pages["side by side"] = f'compare-runs?runs={both}&experiments=["{logged.experiment_id}"]'
    return {name: dg.MetadataValue.url(addresses.mlflow_page(page)) for name, page in pages.items()}


def _published(refit: Refit) -> Metadata:
    shown: Metadata = {
        "decision": refit.action,
        "latest": dg.MetadataValue.path(refit.project.out / "latest"),
    }
    if refit.logged and refit.logged.champion_version:
        page = f"models/{safe_name(refit.settings.name)}/versions/{refit.logged.champion_version}"
        shown["champion"] = dg.MetadataValue.url(Addresses.load(refit.project.home).mlflow_page(page))
    return shown


_FIGURES: dict[str, Callable[[Refit], Metadata]] = {
    "weekly_panel": _panel,
    "anchor_ledger": _ledger,
    "naive_model": _model("naive"),
    "calibrated_model": _model("calibrated"),
    "roas": _roas,
    "report": _report,
    "run_folder": _folder,
    "mlflow_runs": _mlflow,
    "published": _published,
}

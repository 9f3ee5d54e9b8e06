"""What an asset's step shows in Dagster's UI."""

import json
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import dagster as dg
import pandas as pd

from mmm_pipeline.ingest import LoadedSource
from mmm_pipeline.operations.triggers import short_hash
from mmm_pipeline.refit import Outcome, Session
from mmm_pipeline.refit.reading import AnchorLedger, RawData, WeeklyPanel
from mmm_pipeline.refit.release import Results
from mmm_pipeline.results import Findings
from mmm_pipeline.runs import StoredRun
from mmm_pipeline.tracking import Logged

if TYPE_CHECKING:
    from mmm_pipeline.model import Fit

type Metadata = dict[str, Any]

_MOST_ROWS = 60
_MOST_COLUMNS = 40


def describe(value: object, session: Session) -> Metadata:
    """Return the refit that made the value, and its figures."""
    return (
        {"refit": session.draft.id}
        | ({"as of": str(session.as_of)} if session.as_of else {})
        | _figures(value)
    )


def content_fingerprint(value: Any) -> str | None:
    """Return a fingerprint for what is read from outside. All else follows from its inputs."""
    match value:
        case LoadedSource():
            return value.fingerprint
        case RawData():
            return value.reading.panel.fingerprint
        case WeeklyPanel():
            return value.panel.fingerprint
        case [readout]:  # A declared test that has been read.
            return str(readout.fingerprint)
        case [_, *_]:
            return short_hash([readout.fingerprint for readout in value])
    return None


def short_tables(tables: Mapping[str, pd.DataFrame]) -> Metadata:
    """Return the short tables whole, and the long ones by their size."""
    shown: Metadata = {}
    for name, table in tables.items():
        if len(table) > _MOST_ROWS or len(table.columns) > _MOST_COLUMNS:
            shown[f"rows of {name}"] = len(table)
        elif len(table):
            shown[name] = table_value(table)
    return shown


def plain_rows(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Return the rows with dates as days, figures rounded for reading, and None for what is missing."""
    days = {name: column.dt.strftime("%Y-%m-%d") for name, column in table.select_dtypes("datetime").items()}
    text = table.assign(**days).to_json(orient="records", date_format="iso")
    return list(json.loads(text, parse_float=_rounded))


def _rounded(text: str) -> float:
    return float(round(number) if abs(number := float(text)) >= 1000 else f"{number:.4g}")


def as_text(text: str) -> str:
    """Return users' words escaped, so that Markdown shows them as typed."""
    return re.sub(r"([\\`*_\[\]<>!#|~&])", r"\\\1", text)


def table_value(table: pd.DataFrame) -> dg.TableMetadataValue:
    kinds = {"f": "float", "i": "int", "b": "bool"}
    columns = [
        dg.TableColumn(str(name), kinds.get(dtype.kind, "string")) for name, dtype in table.dtypes.items()
    ]
    return dg.MetadataValue.table([dg.TableRecord(row) for row in plain_rows(table)], dg.TableSchema(columns))


def _figures(value: Any) -> Metadata:
    from mmm_pipeline.model import Fit

    match value:
        case Findings():
            flagged = {f"{c.status}: {c.check}": c.detail for c in value.checks if c.status != "pass"}
            return {"status": "This refit's own result. It may not be the published one."} | (
                short_tables(value.tables) | flagged
            )
        case RawData():
            return _figures(value.findings)
        case Results():
            return _figures(Findings({"checks": value.findings.tables["checks"]}, value.findings.checks))
        case AnchorLedger():
            counts = {"live anchors": len(value.live), "left out": len(value.table) - len(value.live)}
            return counts | _figures(value.findings)
        case WeeklyPanel():
            return _panel(value)
        case Fit():
            return _fit(value)
        case [readout] if "unread" not in readout.fields:  # A declared test that has been read.
            return {"lift": float(readout.lift), "its standard error": float(readout.lift_se)}
        case [_, *_]:
            columns = ["channel", "estimate", "se", "spend_low", "spend_high"]
            return short_tables({"ROAS": pd.DataFrame([each.fields for each in value], columns=columns)})
        case StoredRun():
            verdict = {"held": " ".join(value.reasons_to_hold())} if value.record.failed_checks else {}
            return verdict | {"report": dg.MetadataValue.path(value.folder / "report.html")}
        case Logged(error=str()):
            return {"not logged": value.notice}
        case Outcome():
            return {"this refit was": value.action}
    return {}


def _panel(weekly: WeeklyPanel) -> Metadata:
    panel = weekly.panel
    return {
        "weeks": len(panel.weeks),
        "period": f"{panel.first_day} to {panel.last_day}",
        "geos": len(panel.geos),
        "channels": ", ".join(panel.channels),
        "total spend": round(float(panel.spend.sum())),
        "fingerprint": panel.fingerprint,
    }


def _fit(fit: "Fit") -> Metadata:
    found = fit.diagnostics
    used = pd.DataFrame({"id": anchor.id, "revision": anchor.revision} for anchor in fit.anchors)
    return {
        "R-hat": round(float(found.rhat), 4),
        "lowest ROAS ESS": round(found.min_ess),
        "divergences": int(found.divergences),
        "attempts": found.attempts,
        "seconds of sampling": round(found.seconds, 2),
        "data fingerprint": fit.panel.fingerprint,
    } | ({"anchors used": table_value(used)} if len(used) else {})

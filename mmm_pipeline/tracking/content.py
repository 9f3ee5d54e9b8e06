"""What is logged of a stored run. Both models get the same names, so that any two runs compare."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from textwrap import shorten
from typing import Any

from mlflow.entities import Dataset, DatasetInput, InputTag

from ..runs import StoredRun
from ..runs.standing import Standing
from .addresses import Addresses
from .names import metric_labels

_LONGEST_VALUE = 6000
_COLOURS = {"naive": "#999999", "calibrated": "#0072b2"}
_MARKDOWN = r"[\\`*_\[\]<>]"
_CHANNEL_METRICS = ("roas", "roas_low", "roas_high", "marginal_roas", "contribution", "cpa", "ess")
_MODEL_METRICS = {"diagnostics": "", "in_sample": "in_sample/", "backtests": "out_of_time/"}


def run_name(run: StoredRun, model: str) -> str:
    """The end of the run's id tells refits of one week apart, and `--run` takes it."""
    return f"{model} {run.record.last_week} {run.id.rpartition('-')[2]}"


def tags(run: StoredRun, model: str) -> dict[str, str]:
    record = run.record
    anchors = run.anchors() if model == "calibrated" else ()
    found = {
        "model": model,
        "refit": run.id,
        "week": str(record.last_week),
        "anchor_set": record.anchors_fingerprint if anchors else "none",
        "anchors": ", ".join(f"{anchor.id}@{anchor.revision}" for anchor in anchors),
        "data_fingerprint": record.data_fingerprint,
        "anchors_fingerprint": record.anchors_fingerprint if anchors else "none",
        "channels": json.dumps(metric_labels(run.table("roas")["channel"]), ensure_ascii=False),
        "mlflow.source.name": f"mmm-pipeline {record.version}",
        "mlflow.source.type": "JOB",
    }
    if model == "calibrated":
        left_out = run.table("anchors").query("status != 'live'").itertuples()
        found["anchors_left_out"] = ", ".join(f"{row.id}@{row.revision} ({row.status})" for row in left_out)
    if record.as_of:
        found["as_of"] = str(record.as_of)
    if record.dagster_run_id:
        found["dagster_run_id"] = record.dagster_run_id
    return {name: value[:_LONGEST_VALUE] for name, value in found.items()}


def standing_tags(
    run: StoredRun, standing: Standing | None, logged: Mapping[str, str], addresses: Addresses
) -> dict[str, str]:
    """Return the tags that change after a run is `logged`. A user's own name, colour and note stay."""
    name, note = run_name(run, logged["model"]), f"Refit `{run.id}`"
    found = {"mlflow.runColor": logged.get("mlflow.runColor", _COLOURS[logged["model"]])}
    if run.record.dagster_run_id:
        note += f", made by [this Dagster run]({addresses.dagster_run(run.record.dagster_run_id)})"
    if standing:
        reason = shorten(standing.reason, _LONGEST_VALUE // 2)
        found |= {"status": standing.status, "reason": standing.reason[:_LONGEST_VALUE]}
        note += f". **{standing.status.capitalize()}:** {re.sub(_MARKDOWN, r'\\\g<0>', reason)}"
        name = name if standing.status in ("published", "released") else f"{standing.status}: {name}"
    if re.fullmatch(r"(\w+: )?(naive|calibrated) [\d-]{10}( \w{6})?", logged.get("mlflow.runName", "")):
        found["mlflow.runName"] = name
    users_text = re.sub(f"(?m)^Refit `{run.id}`.*", "", logged.get("mlflow.note.content", "")).strip()
    return found | {"mlflow.note.content": f"{note}\n\n{users_text}".strip()}


def params(run: StoredRun, model: str) -> dict[str, str]:
    settings = run.raw_settings()
    for section in ("schedule", "tracking"):
        settings.pop(section, None)
    calibrated = model == "calibrated"
    found = dict(_flatten(settings)) | {
        "model": model,
        "anchors_used": len(run.anchors()) if calibrated else 0,
        "model.bias_terms": calibrated and settings["model"]["bias_terms"],
        "first_week": run.record.first_week,
        "last_week": run.record.last_week,
    }
    labels = metric_labels(found)
    return {labels[name]: str(value)[:_LONGEST_VALUE] for name, value in found.items()}


def metrics(run: StoredRun, model: str) -> dict[str, float]:
    roas = run.table("roas").query("model == @model")
    labels = metric_labels(roas["channel"])
    found = {
        f"{column}/{labels[row['channel']]}": row[column]
        for row in roas.to_dict("records")
        for column in _CHANNEL_METRICS
        if column in row
    }
    for table, prefix in _MODEL_METRICS.items():
        if table in run.table_names:
            rows = (
                run.table(table)
                .query("model == @model")
                .drop(columns=["holdout", "anchors"], errors="ignore")
            )
            found |= rows.select_dtypes(["number", "bool"]).mean().add_prefix(prefix).to_dict()
    return {name: float(value) for name, value in found.items() if math.isfinite(value)}


def datasets(run: StoredRun, model: str) -> list[DatasetInput]:
    used = [("panel", run.record.data_fingerprint, "training")]
    if model == "calibrated" and run.anchors():
        used.append(("anchors", run.record.anchors_fingerprint, "calibration"))
    return [
        DatasetInput(
            Dataset(name, digest, "local", json.dumps({"uri": f"out/runs/{run.id}/{name}.csv"})),
            [InputTag("mlflow.data.context", context)],
        )
        for name, digest, context in used
    ]


def artifacts(run: StoredRun, model: str) -> dict[str, Path]:
    """Return the run's files by the names that they get in MLflow."""
    tables = run.table_names if model == "calibrated" else ("roas", "diagnostics", "checks")
    files = {f"tables/{table}.csv": run.folder / f"{table}.csv" for table in tables}
    if model == "calibrated":
        pages = (*run.folder.glob("*.html"), *run.folder.glob("*.xlsx"), *run.folder.glob("plots/*"))
        files |= {str(path.relative_to(run.folder)): path for path in pages}
    return files | {"settings.json": run.input("settings.json")}


def _flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        elif value is not None:
            yield prefix + key, json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value

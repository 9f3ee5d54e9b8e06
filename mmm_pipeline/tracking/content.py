"""What is logged of a stored run. Both models get the same names, so that any two runs compare."""

import json
import math
from collections.abc import Iterator, Mapping
from typing import Any

from mlflow.entities import Dataset, DatasetInput, InputTag

from ..runs import StoredRun
from .addresses import Addresses
from .names import metric_labels

_LONGEST_VALUE = 6000
_CHANNEL_METRICS = ("roas", "roas_low", "roas_high", "marginal_roas", "contribution", "cpa", "ess")
_MODEL_METRICS = {"diagnostics": "", "in_sample": "in_sample/", "backtests": "out_of_time/"}


def tags(run: StoredRun, model: str, addresses: Addresses) -> dict[str, str]:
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
        link = addresses.dagster_run(record.dagster_run_id)
        found["dagster_run_id"] = record.dagster_run_id
        found["mlflow.note.content"] = f"Refit `{run.id}`, made by [this Dagster run]({link})."
    return {name: value[:_LONGEST_VALUE] for name, value in found.items()}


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


def _flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        elif value is not None:
            yield prefix + key, json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value

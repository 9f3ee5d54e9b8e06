"""What is logged of a stored run. All its models get the same names, so that any two runs compare."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from textwrap import shorten
from typing import Any

import pandas as pd
from mlflow.entities import Dataset, DatasetInput, InputTag

from ..runs import MODELS, StoredRun
from ..runs.standing import Standing
from .addresses import Addresses
from .names import metric_labels

_LONGEST_VALUE = 6000
_COLOURS = {"naive": "#999999", "calibrated": "#0072b2"}
_CHALLENGER_COLOUR = "#e69f00"
_MARKDOWN = r"[\\`*_\[\]<>]"
_CHANNEL_METRICS = ("roas", "roas_low", "roas_high", "marginal_roas", "contribution", "cpa", "ess")
_MODEL_METRICS = {"diagnostics": "", "in_sample": "in_sample/", "backtests": "out_of_time/"}


def challengers(run: StoredRun) -> dict[str, dict[str, Any]]:
    """Return each challenger's row of the comparison, by its name."""
    rows = run.table("challengers").to_dict("records") if "challengers" in run.table_names else ()
    return {row["model"]: row for row in rows if row["model"] not in MODELS}


def run_name(run: StoredRun, model: str) -> str:
    """The end of the run's id tells refits of one week apart, and `--run` takes it."""
    return f"{model} {run.record.last_week} {run.id.rpartition('-')[2]}"


def tags(run: StoredRun, model: str) -> dict[str, str]:
    record = run.record
    anchors = run.anchors() if _anchors_used(run, model) else ()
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
    if model not in MODELS:
        own = challengers(run)[model]
        found |= {"challenger": own["status"]} | ({"error": own["detail"]} if own["detail"] else {})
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
    colour = _COLOURS.get(logged["model"], _CHALLENGER_COLOUR)
    found = {"mlflow.runColor": logged.get("mlflow.runColor", colour)}
    if run.record.dagster_run_id:
        note += f", made by [this Dagster run]({addresses.dagster_run(run.record.dagster_run_id)})"
    if standing:
        reason = shorten(standing.reason, _LONGEST_VALUE // 2)
        found |= {"status": standing.status, "reason": standing.reason[:_LONGEST_VALUE]}
        note += f". **{standing.status.capitalize()}:** {re.sub(_MARKDOWN, r'\\\g<0>', reason)}"
        name = name if standing.status in ("published", "released") else f"{standing.status}: {name}"
    if re.fullmatch(rf"(\w+: )?{logged['model']} [\d-]{{10}}( \w{{6}})?", logged.get("mlflow.runName", "")):
        found["mlflow.runName"] = name
    users_text = re.sub(f"(?m)^Refit `{run.id}`.*", "", logged.get("mlflow.note.content", "")).strip()
    return found | {"mlflow.note.content": f"{note}\n\n{users_text}".strip()}


def params(run: StoredRun, model: str) -> dict[str, str]:
    settings = run.raw_settings()
    for section in ("schedule", "tracking"):
        settings.pop(section, None)
    own = settings.pop("challengers", {}).get(model, {})
    if model == "naive":
        own = {"model": {"bias_terms": False}}
    elif own.get("function"):
        del settings["model"]
    found = dict([*_flatten(settings), *_flatten({key: own.get(key) for key in ("model", "function")})]) | {
        "model": model,
        "anchors_used": _anchors_used(run, model),
        "first_week": run.record.first_week,
        "last_week": run.record.last_week,
    }
    labels = metric_labels(found)
    return {labels[name]: str(value)[:_LONGEST_VALUE] for name, value in found.items()}


def metrics(run: StoredRun, model: str) -> dict[str, float]:
    labels = metric_labels(run.table("roas")["channel"])
    found = {
        f"{column}/{labels[row['channel']]}": row[column]
        for row in _rows(run, "roas", model).to_dict("records")
        for column in _CHANNEL_METRICS
        if column in row
    }
    for table, prefix in _MODEL_METRICS.items():
        rows = _rows(run, table, model).drop(columns=["holdout", "anchors"], errors="ignore")
        found |= rows.select_dtypes(["number", "bool"]).mean().add_prefix(prefix).to_dict()
    if "challengers" in run.table_names:
        found["held_out/anchor_miss"] = run.table("challengers").set_index("model").at[model, "anchor_miss"]
    return {name: float(value) for name, value in found.items() if math.isfinite(value)}


def _rows(run: StoredRun, table: str, model: str) -> pd.DataFrame:
    name = table if model in MODELS else f"challenger_{table}"
    return run.table(name).query("model == @model") if name in run.table_names else pd.DataFrame()


def _anchors_used(run: StoredRun, model: str) -> int:
    if model in MODELS:
        return len(run.anchors()) if model == "calibrated" else 0
    own = challengers(run)[model]
    return 0 if own["status"] == "failed" else int(own["anchors_used"])


def datasets(run: StoredRun, model: str) -> list[DatasetInput]:
    used = [("panel", run.record.data_fingerprint, "training")]
    if _anchors_used(run, model):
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
    compared = [name for name in run.table_names if name.startswith("challenger")]
    tables = {"calibrated": run.table_names, "naive": ["roas", "diagnostics", "checks"]}.get(model, compared)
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

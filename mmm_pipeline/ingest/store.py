"""Every load on record, as immutable Parquet under the project's state folder.

raw/v1/rows/<digest>.parquet        the figures of one version of one file
raw/v1/weekly/<load>.parquet        what a load came to by week
raw/v1/restatements/<load>.parquet  where that differs from the load before
raw/v1/loads/<load>.parquet         the file versions of a load; written last, so it marks a whole one
"""

import hashlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from ..config import Project
from ..config.sources import SpendSource
from ..results import Check, Findings
from ..tables import Column
from .measures import Loaded
from .reading import Reading
from .reconcile import reconciliation, reconciliation_check
from .wording import amount, counted, listing

_KEYS = ["week", "geo", "measure", "name"]
_FOLDERS = ("rows", "loads", "weekly", "restatements")
_BATCH_ROWS = 500_000


def raw_views(project: Project) -> dict[str, Path]:
    """For each view of the record, the folder that holds its Parquet files."""
    folders = {f"raw_{name}": _root(project) / name for name in _FOLDERS}
    return {name: folder for name, folder in folders.items() if any(folder.glob("*.parquet"))}


def record_load(project: Project, reading: Reading) -> Findings:
    """Stores what is new. Loading the same files again writes nothing and gives the same findings."""
    root = _root(project)
    for name in _FOLDERS:
        (root / name).mkdir(parents=True, exist_ok=True)
    with FileLock(root / "lock"), ThreadPoolExecutor(1) as pool:
        reconciling = pool.submit(reconciliation, reading)
        load = _store(root, reading, datetime.now(UTC))
    restated = (
        pq.read_table(root / "restatements" / f"{load}.parquet")
        .drop_columns(["load", "loaded_at"])
        .to_pandas()
    )
    totals = reconciling.result()
    return Findings(
        {"restatements": restated, "reconciliation": totals},
        (reconciliation_check(reading, totals), _restatement_check(restated)),
    )


def _root(project: Project) -> Path:
    return project.state / "raw" / "v1"


def _store(root: Path, reading: Reading, now: datetime) -> str:
    files = pd.DataFrame(
        entry for loaded in reading.weekly for entry in _store_rows(root / "rows", loaded, now)
    )
    weekly = _weekly_frame(reading)
    hashed = pd.util.hash_pandas_object(weekly, index=False).to_numpy()
    content = _digest([" ".join(files["digest"]).encode(), hashed])
    latest = max((path.stem for path in (root / "loads").glob("*.parquet")), default=None)
    if latest and latest.endswith(content):
        return latest
    load = f"{int(latest.partition('-')[0]) + 1 if latest else 1:06}-{content}"
    before = pq.read_table(root / "weekly" / f"{latest}.parquet").to_pandas() if latest else weekly
    frames = {"weekly": weekly, "restatements": _restatements(before, weekly), "loads": files}
    for folder, frame in frames.items():
        table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
        stamp = _stamp(len(table), now, load=load)
        _write(
            root / folder / f"{load}.parquet",
            [pa.table(stamp | dict(zip(table.column_names, table.columns, strict=True)))],
        )
    return load


def _stamp(length: int, now: datetime, **texts: str) -> dict[str, pa.Array]:
    zeros = pa.array(np.zeros(length, np.int8))
    constants = {
        name: pa.DictionaryArray.from_arrays(zeros, pa.array([text])) for name, text in texts.items()
    }
    return constants | {"loaded_at": pa.repeat(pa.scalar(now, pa.timestamp("us", "UTC")), length)}


def _digest(parts: Iterable[bytes | np.ndarray]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part if isinstance(part, bytes) else np.ascontiguousarray(part).view(np.uint8).data)
    return digest.hexdigest()[:20]


def _write(path: Path, batches: Iterable[pa.Table]) -> None:
    partial, remaining = path.with_suffix(".partial"), iter(batches)
    first = next(remaining)
    repetitive = [name for name in first.column_names if name not in ("row", "value")]
    options = {"use_dictionary": repetitive, "write_statistics": ["date"], "write_batch_size": 2**16}
    with pq.ParquetWriter(partial, first.schema, store_schema=False, **options) as writer:
        writer.write_table(first)
        for batch in remaining:
            writer.write_table(batch)
    partial.replace(path)


def _store_rows(folder: Path, loaded: Loaded, now: datetime) -> Iterator[dict[str, str | int]]:
    table, source = loaded.rows.table, loaded.rows.source
    named = {"geo": source.geo, "label": source.channel_column if isinstance(source, SpendSource) else None}
    edges = np.searchsorted(table.file_of, np.arange(len(table.files) + 1, dtype=table.file_of.dtype))
    for file, start, stop in zip(table.files, edges, edges[1:], strict=False):
        if start == stop:
            continue
        own = slice(start, stop)
        labels = {
            key: table.column(name).take(own).sorted() if name else Column.blank(stop - start)
            for key, name in named.items()
        }
        digest = _digest(
            [
                repr(
                    (loaded.key, file, _measure_names(loaded), [column.texts for column in labels.values()])
                ).encode(),
                table.rows[own],
                loaded.rows.day[own],
                *(column.codes for column in labels.values()),
                *(measure.values[own] for measure in loaded.measures),
            ]
        )
        if not (path := folder / f"{digest}.parquet").exists():
            _write(
                path,
                _batches(loaded, own, labels, now, {"digest": digest, "source": loaded.key, "file": file}),
            )
        yield {"source": loaded.key, "file": file, "digest": digest, "rows": int(stop - start)}


def _measure_names(loaded: Loaded) -> list[str]:
    """A control goes by its own name, since one text column makes several."""
    return [each.belongs_to.names[0] if each.kind == "control" else each.column for each in loaded.measures]


def _batches(
    loaded: Loaded, own: slice, labels: dict[str, Column], now: datetime, texts: dict[str, str]
) -> Iterator[pa.Table]:
    rows, days = loaded.rows.table.rows[own], loaded.rows.day[own]
    for measure, name in zip(loaded.measures, _measure_names(loaded), strict=True):
        for start in range(0, len(rows), _BATCH_ROWS):
            part = slice(start, start + _BATCH_ROWS)
            columns = _stamp(len(rows[part]), now, **texts, measure=measure.kind, name=name)
            columns |= {"row": pa.array(rows[part]), "date": pa.array(days[part])}
            for key, column in labels.items():
                columns[key] = pa.DictionaryArray.from_arrays(column.codes[part], column.distinct)
            yield pa.table(columns | {"value": pa.array(measure.values[own][part], from_pandas=True)})


def _weekly_frame(reading: Reading) -> pd.DataFrame:
    """In the sources' own geos, since the shares of national spend move a little with every new week."""
    weeks = reading.panel.weeks.to_numpy()
    frames = [
        pd.DataFrame(
            {
                "week": np.repeat(weeks, values.shape[1]),
                "geo": np.tile(loaded.rows.geo.names, len(weeks)),
                "measure": kind,
                "name": name,
                "value": values.ravel(),
            }
        )
        for loaded, weekly in reading.weekly.items()
        for (kind, name), values in weekly.items()
    ]
    frame = pd.concat(frames).dropna()
    filled_in = (frame["measure"] == "control") & frame["week"].isin(weeks[reading.panel.excluded])
    return frame[~filled_in].groupby(_KEYS, as_index=False).sum()


def _restatements(before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    """Figures that changed, and spend that came or went, in the weeks that both loads have."""
    previous = before[[*_KEYS, "value"]].rename(columns={"value": "previous"})
    both = previous.merge(after.rename(columns={"value": "current"}), on=_KEYS, how="outer")
    both = both[both["week"].isin(before["week"]) & both["week"].isin(after["week"])]
    spend = both["measure"] == "spend"
    both.loc[spend, ["previous", "current"]] = both.loc[spend, ["previous", "current"]].fillna(0)
    both = both.dropna()
    changed = both[~np.isclose(both["previous"], both["current"], rtol=1e-9, atol=0)]
    return changed.assign(change=changed["current"] - changed["previous"])


def _restatement_check(restated: pd.DataFrame) -> Check:
    changes = [
        f"{kind if kind == name else f'{kind} of {name}'} in {counted(own['week'].nunique(), 'week')} from "
        f"{own['week'].min():%Y-%m-%d} ({amount(own['previous'].sum())} to {amount(own['current'].sum())})"
        for (kind, name), own in restated.groupby(["measure", "name"])
    ]
    found = (
        f"Restated since the last load: {listing(changes)}. The new figures are used; the old stay on record."
    )
    return Check.of("restatements", [found] if changes else [], "No earlier figure has changed.")

"""Every load on record, as immutable Parquet under the project's state folder."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..config import Project
from ..results import Check, Findings
from . import raw_files
from .measures import FileVersion, LoadedSource, digest
from .raw_files import LOAD_FOLDERS, condition, raw_folder, raw_path
from .reading import Reading
from .reconcile import reconciliation, reconciliation_check
from .wording import amount, counted, listing

_KEYS = ["week", "geo", "measure", "name"]
_BATCH_ROWS = 500_000


def raw_views(project: Project) -> dict[str, Path]:
    """Return for each view of the record the folder that holds its Parquet files."""
    folders = {f"raw_{name}": raw_folder(project, name) for name in ("rows", *LOAD_FOLDERS)}
    return {name: folder for name, folder in folders.items() if any(folder.glob("*.parquet"))}


def record_load(project: Project, reading: Reading) -> Findings:
    """Stores what is new. Loading the same files again writes nothing and gives the same findings."""
    with raw_files.raw_lock(project), ThreadPoolExecutor(1) as pool:
        reconciling = pool.submit(reconciliation, reading)
        last = raw_files.loads(project)[-1:]
        load = _store(project, reading, datetime.now(UTC))
        earlier = (raw_path(project, folder, name) for name in last for folder in LOAD_FOLDERS)
        lost = [raw_files.give_up(project, path) for path in earlier if condition(path) == "damaged"]
    restated = (
        pq.read_table(raw_path(project, "restatements", load)).drop_columns(["load", "loaded_at"]).to_pandas()
    )
    totals = reconciling.result()
    return Findings(
        {"restatements": restated, "reconciliation": totals},
        (reconciliation_check(reading, totals), _restatement_check(restated, lost)),
    )


def restore(project: Project, reading: Reading) -> None:
    """Write again any damaged file that these data make, but record no new load. Call with `raw_lock` held."""
    _store(project, reading, datetime.now(UTC), mending=True)


def _store(project: Project, reading: Reading, now: datetime, *, mending: bool = False) -> str:
    """Write those of the load's files that are not there whole, and return its name."""
    files = pd.DataFrame(
        entry for loaded in reading.weekly for entry in _store_rows(project, loaded, now, quick=not mending)
    )
    weekly = _weekly_frame(reading)
    hashed = pd.util.hash_pandas_object(weekly, index=False).to_numpy()
    content = digest([" ".join(files["digest"]).encode(), hashed])
    earlier = raw_files.loads(project)
    if earlier and earlier[-1].endswith(content):
        load = earlier.pop()
    else:
        load = f"{int(earlier[-1].partition('-')[0]) + 1 if earlier else 1:06}-{content}"
        if mending:
            return load
    frames = {
        "weekly": lambda: weekly,
        "restatements": lambda: _restatements(_last_weekly(project, earlier, weekly), weekly),
        "loads": lambda: files,
    }
    for folder, frame in frames.items():
        if condition(path := raw_path(project, folder, load)) != "whole":
            table = pa.Table.from_pandas(frame(), preserve_index=False)
            columns = dict(zip(table.column_names, table.columns, strict=True))
            raw_files.write(project, path, [pa.table(_stamp(len(table), now, load=load) | columns)])
    return load


def _last_weekly(project: Project, loads: list[str], otherwise: pd.DataFrame) -> pd.DataFrame:
    """Return the weekly figures of the newest of these loads that still has them."""
    for load in reversed(loads):
        if condition(path := raw_path(project, "weekly", load)) == "whole":
            return pq.read_table(path).to_pandas()
    return otherwise


def _stamp(length: int, now: datetime, **texts: str) -> dict[str, pa.Array]:
    zeros = pa.array(np.zeros(length, np.int8))
    constants = {
        name: pa.DictionaryArray.from_arrays(zeros, pa.array([text])) for name, text in texts.items()
    }
    return constants | {"loaded_at": pa.repeat(pa.scalar(now, pa.timestamp("us", "UTC")), length)}


def _store_rows(
    project: Project, loaded: LoadedSource, now: datetime, *, quick: bool
) -> Iterator[dict[str, str | int]]:
    for version in loaded.file_versions:
        if condition(path := raw_path(project, "rows", version.digest), quick=quick) != "whole":
            raw_files.write(project, path, _batches(loaded, version, now))
        count = int(version.rows.stop - version.rows.start)
        yield {"source": loaded.key, "file": version.file, "digest": version.digest, "rows": count}


def _batches(loaded: LoadedSource, version: FileVersion, now: datetime) -> Iterator[pa.Table]:
    own = version.rows
    rows, days = loaded.rows.table.rows[own], loaded.rows.day[own]
    texts = {"digest": version.digest, "source": loaded.key, "file": version.file}
    for measure in loaded.measures:
        for start in range(0, len(rows), _BATCH_ROWS):
            part = slice(start, start + _BATCH_ROWS)
            columns = _stamp(len(rows[part]), now, **texts, measure=measure.kind, name=measure.stored_name)
            columns |= {"row": pa.array(rows[part]), "date": pa.array(days[part])}
            for key, column in version.labels.items():
                columns[key] = pa.DictionaryArray.from_arrays(column.codes[part], column.distinct)
            table = pa.table(columns | {"value": pa.array(measure.values[own][part], from_pandas=True)})
            # A column that can hold no null is written a quarter faster.
            schema = pa.schema(field.with_nullable(field.name == "value") for field in table.schema)
            yield pa.Table.from_arrays(table.columns, schema=schema)


def _weekly_frame(reading: Reading) -> pd.DataFrame:
    """Return the weekly figures in the sources' own geos, since shares of national spend move every week."""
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
    """Return the figures that changed, and spend that came or went, in the weeks that both loads have."""
    previous = before[[*_KEYS, "value"]].rename(columns={"value": "previous"})
    both = previous.merge(after.rename(columns={"value": "current"}), on=_KEYS, how="outer")
    both = both[both["week"].isin(before["week"]) & both["week"].isin(after["week"])]
    spend = both["measure"] == "spend"
    both.loc[spend, ["previous", "current"]] = both.loc[spend, ["previous", "current"]].fillna(0)
    both = both.dropna()
    changed = both[~np.isclose(both["previous"], both["current"], rtol=1e-9, atol=0)]
    return changed.assign(change=changed["current"] - changed["previous"])


def _restatement_check(restated: pd.DataFrame, lost: list[str]) -> Check:
    changes = [
        f"{kind if kind == name else f'{kind} of {name}'} in {counted(own['week'].nunique(), 'week')} from "
        f"{own['week'].min():%Y-%m-%d} ({amount(own['previous'].sum())} to {amount(own['current'].sum())})"
        for (kind, name), own in restated.groupby(["measure", "name"])
    ]
    found = (
        f"Restated since the last load: {listing(changes)}. The new figures are used; the old stay on record."
    )
    return Check.of("restatements", [found, *lost] if changes else lost, "No earlier figure has changed.")

"""Times the loading of 5 million daily ad rows beside DuckDB's own read_csv and GROUP BY.

    python -m benchmarks.ingest [ROWS]

The rows have Fivetran's ad-report layout, in one file and in a file a week. A wide file follows, of 30
channels and 10 controls by day in 200 geos. Each timing is the best of three fresh processes, without imports.
"""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import duckdb

DAYS = 156 * 7
REPEATS = 3
SETTINGS = """
sales: {file: sales.csv, date: week, outcome: revenue}
spend:
  - {file: ads/*.csv, date: date_day, channel_column: platform, amount: spend}
"""
ADS = """
SELECT 'platform_' || ad % 8 || '.daily' AS source_relation, DATE '2022-01-03' + day::INT AS date_day,
    'Platform ' || ad % 8 AS platform, 'ACC' || ad % 16 AS account_id, 'Acme ' || ad % 16 AS account_name,
    'CAM' || ad % 200 AS campaign_id, 'Campaign number ' || ad % 200 AS campaign_name,
    'AG' || ad % 1000 AS ad_group_id, 'Ad group ' || ad % 1000 AS ad_group_name,
    'AD' || ad AS ad_id, 'Text ad ' || ad AS ad_name, hash(i, 1) % 500 AS clicks,
    hash(i, 2) % 20000 AS impressions, (hash(i, 3) % 50000 / 100)::DECIMAL(9, 2) AS spend,
    hash(i, 4) % 20 AS conversions, (hash(i, 5) % 90000 / 100)::DECIMAL(9, 2) AS conversions_value
FROM (SELECT i, i // {ads} AS day, i % {ads} AS ad FROM range({first}, {last}) AS rows(i))
"""
SALES = "SELECT DATE '2022-01-03' + 7 * i::INT AS week, 1000000 + i AS revenue FROM range(156) AS weeks(i)"

WIDE_SETTINGS = """
sales: {file: wide.csv, date: day, geo: geo, outcome: revenue, controls: "x*"}
spend:
  - {file: wide.csv, date: day, geo: geo, channels: "c*"}
"""


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    gigabytes: float
    spend: float


def write_project(folder, rows, files=1):
    duckdb.execute("SET enable_progress_bar = false")
    (folder / "mmm.yaml").write_text(SETTINGS)
    duckdb.sql(SALES).write_csv(str(folder / "sales.csv"))
    (folder / "ads").mkdir()
    ads = -(-rows // DAYS)
    for file in range(files):
        first, last = (ads * (DAYS * each // files) for each in (file, file + 1))
        duckdb.sql(ADS.format(ads=ads, first=first, last=last)).write_csv(str(folder / "ads" / f"{file}.csv"))


def write_wide_project(folder):
    (folder / "mmm.yaml").write_text(WIDE_SETTINGS)
    names = ["revenue", *(f"c{n}" for n in range(30)), *(f"x{n}" for n in range(10))]
    figures = ", ".join(f"hash(i * 64 + {n}) % 50000 / 100 AS {name}" for n, name in enumerate(names))
    keys = "DATE '2022-01-03' + (i // 200)::INT AS day, 'geo ' || i % 200 AS geo"
    duckdb.sql(f"SELECT {keys}, {figures} FROM range({DAYS * 200}) AS rows(i)").write_csv(
        str(folder / "wide.csv")
    )


def timed(work):
    started, cpu = time.perf_counter(), time.process_time()
    spend = work()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Timing(time.perf_counter() - started, time.process_time() - cpu, peak / 1e9, float(spend))


def duckdb_alone(folder):
    duckdb.execute("SET enable_progress_bar = false")
    query = "SELECT date_trunc('week', date_day), platform, sum(spend) FROM read_csv(?) GROUP BY ALL"
    files = str(folder / "ads" / "*.csv")
    return timed(lambda: sum(row[2] for row in duckdb.execute(query, [files]).fetchall()))


def read(folder):
    from mmm_pipeline.config import load_project
    from mmm_pipeline.ingest import read_project

    return timed(lambda: read_project(load_project(folder)).panel.spend.sum())


def read_and_record(folder):
    from mmm_pipeline.config import load_project
    from mmm_pipeline.ingest import read_project, record_load

    def work():
        project = load_project(folder)
        reading = read_project(project)
        record_load(project, reading)
        return reading.panel.spend.sum()

    with tempfile.TemporaryDirectory() as state:  # Every repeat stores its rows anew.
        (folder / ".mmm").symlink_to(state)
        timing = timed(work)
        (folder / ".mmm").unlink()
    return timing


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    rows = int(sys.argv[1]) if len(sys.argv) > 1 else 5_000_000
    seconds = {}
    print(
        f"{'rows':>10} {'files':>5} {'reader':<16} {'seconds':>8} {'x DuckDB':>9} {'CPU s':>7} {'x DuckDB':>9} "
        f"{'peak GB':>8}"
    )
    for size, files in ((rows // 10, 1), (rows, 1), (rows, 156)):
        with tempfile.TemporaryDirectory() as name:
            in_fresh_process(write_project, Path(name), size, files)
            best = {
                reader.__name__: min(in_fresh_process(reader, Path(name)) for _ in range(REPEATS))
                for reader in (duckdb_alone, read, read_and_record)
            }
        peer = best["duckdb_alone"]
        for reader, own in best.items():
            if abs(own.spend / peer.spend - 1) > 1e-9:
                raise SystemExit(f"{reader} found spend of {own.spend}, and DuckDB {peer.spend}")
            print(
                f"{size:>10,} {files:>5} {reader:<16} {own.seconds:>8.2f} {own.seconds / peer.seconds:>9.2f} "
                f"{own.cpu_seconds:>7.2f} {own.cpu_seconds / peer.cpu_seconds:>9.2f} {own.gigabytes:>8.2f}"
            )
        seconds[size, files] = best["read_and_record"].seconds
    print(f"Ten times the rows take {seconds[rows, 1] / seconds[rows // 10, 1]:.1f} times as long.")
    with tempfile.TemporaryDirectory() as name:
        in_fresh_process(write_wide_project, Path(name))
        own = min(in_fresh_process(read, Path(name)) for _ in range(REPEATS))
    print(f"The wide file is read in {own.cpu_seconds:.2f} CPU s, with a peak of {own.gigabytes:.2f} GB.")


if __name__ == "__main__":
    main()

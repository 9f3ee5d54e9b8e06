"""`mmm run` twice at once, beside an analyst, on a full disk, after a move, and killed at 20 random moments.

    python -m benchmarks.crashes [EMPTY_FOLDER_ON_A_SMALL_DISK]

The full disk is a limit on the size of files. Given a folder on a disk of 20 to 500 MB, such as a tmpfs, the
script also fills that disk for real.
"""

import os
import random
import resource
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import dagster as dg
import duckdb
from mmm_assets.deploy.instance import dagster_home

from mmm_pipeline.runs import published_run, stored_runs
from mmm_pipeline.tracking.store import open_store
from tests.support.deployment import QUICK, Company, isolate

KILLS = 20


def phases(company):
    """For each part of a run, a test of whether the next run has reached it."""
    out, before = company.folder / "out", len(stored_runs(company.project))
    record = (out / "releases.jsonl").stat().st_size
    return {
        "anywhere": lambda: True,
        "storing": lambda: any(out.glob(".drafts/*/report.html")),
        "logging": lambda: len(list((out / "runs").iterdir())) > before,
        "publishing": lambda: (
            (out / ".releases.jsonl.partial").exists() or (out / "releases.jsonl").stat().st_size > record
        ),
    }


def kill_a_run(company, phase, delay):
    """True if the run was still going when it was killed."""
    reached = phases(company)[phase]
    with company.start("run") as process:
        while process.poll() is None and not reached():
            time.sleep(0.0005 if phase == "publishing" else 0.01)
        time.sleep(delay)
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
    return process.returncode == -signal.SIGKILL


def next_run_succeeds(company):
    before = company.whole_latest()
    company.mmm("run")
    assert company.whole_latest() != before


def nothing_is_lost_or_mixed(company):
    project, latest = company.project, company.whole_latest()
    runs = sorted(run.id for run in stored_runs(project))
    assert published_run(project).id == latest
    assert company.sql("SELECT run_id, count(*) FROM roas GROUP BY 1 ORDER BY 1") == [
        (run, 6) for run in runs
    ]
    client = open_store(project.state)
    logged = client.search_runs([client.get_experiment_by_name("demo").experiment_id])
    assert Counter(run.data.tags["refit"] for run in logged) == dict.fromkeys(runs, 2)
    assert client.get_model_version_by_alias("demo", "champion").tags["refit"] == latest
    with dg.DagsterInstance.from_config(str(dagster_home(project))) as history:
        assert all(run.is_finished for run in history.get_runs())


def kills(company, rng):
    started = time.perf_counter()
    next_run_succeeds(company)
    longest = {"anywhere": time.perf_counter() - started, "storing": 0.3, "logging": 0.3, "publishing": 0.002}
    for number, phase in enumerate(
        ["anywhere"] * (KILLS - 10) + ["storing", "logging"] * 3 + ["publishing"] * 4, 1
    ):
        before = company.whole_latest()
        while not kill_a_run(company, phase, delay := rng.uniform(0, longest[phase])):
            before = company.whole_latest()
        shown = "the old run" if company.whole_latest() == before else "the new run"
        next_run_succeeds(company)
        print(
            f"Kill {number}, {phase} + {delay:.3f} s: latest was {shown}, whole. The next run published.",
            flush=True,
        )


def two_at_once_beside_an_analyst(company):
    with duckdb.connect(company.folder / "out" / "mmm.duckdb") as analyst:
        count = "SELECT count(DISTINCT run_id) FROM plan"
        [(before,)] = analyst.sql(count).fetchall()
        both = [company.start("run") for _ in range(2)]
        said = [process.communicate()[1] for process in both]
        assert [process.returncode for process in both] == [0, 0], said
        assert analyst.sql(count).fetchall() == [(before + 2,)]
    first, second = stored_runs(company.project)[-2:]
    assert second.record.compared_with == first.id and any("Waiting" in text for text in said)
    print("Two runs at once both published, one after the other. An analyst who held the database saw both.")


def run_without_room(company, **popen):
    before = company.whole_latest()
    process = company.start("run", **popen)
    said = process.communicate()[1]
    assert process.returncode in (0, 1) and "Traceback" not in said, said
    shown = "the old run" if company.whole_latest() == before else "the new run"
    return f"exit code {process.returncode}, and latest is {shown}, whole."


def full_disks(company, small_disk):
    for size in (0, 300_000):
        limit = lambda size=size: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))  # noqa: E731
        print(f"Files limited to {size} bytes: {run_without_room(company, preexec_fn=limit)}")
    next_run_succeeds(company)
    if small_disk:
        company = company.copy_to(Path(small_disk) / "project")
        ballast = Path(small_disk) / "ballast"
        for room in (0, 500_000, 2_000_000, 3_500_000):
            with ballast.open("wb") as file:
                os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(small_disk).free - room)
            print(f"A disk with {room} bytes free: {run_without_room(company)}", flush=True)
            ballast.unlink()
        next_run_succeeds(company)
        nothing_is_lost_or_mixed(company)
        shutil.rmtree(company.folder)


def main(small_disk):
    with tempfile.TemporaryDirectory() as folder:
        company = Company.found(Path(folder) / "project", 3, weeks=104, channels=3)
        company.export(104, company.business.tests(1)).configure(model=QUICK).mmm("run")
        two_at_once_beside_an_analyst(company)
        full_disks(company, small_disk)
        nothing_is_lost_or_mixed(company)
        company.folder = company.folder.rename(Path(folder) / "moved here")
        next_run_succeeds(company)
        nothing_is_lost_or_mixed(company)
        print("The moved project ran, and kept its history.")
        kills(company, random.Random(0))
        nothing_is_lost_or_mixed(company)
        print(f"DuckDB, MLflow and Dagster agree with the {len(stored_runs(company.project))} stored runs.")


if __name__ == "__main__":
    isolate()
    main(sys.argv[1] if sys.argv[1:] else None)

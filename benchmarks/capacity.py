"""What a cluster costs: each weekly refit, and a folder of many projects while nothing runs.

python -m benchmarks.capacity [PROJECTS]
"""

import shutil
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.cluster import cluster_on
from tests.support.deployment import Company, isolate, wait_for

WEEKS = 156
REFITS = 4
MB = 2**20
SERVERS = ("worker-1", "ui", "postgres", "redis", "mlflow", "caddy")


def family(process):
    return [process, *process.children(recursive=True)]


def cpu_seconds(process):
    """Of the process and its descendants, living or not."""
    total = 0
    for member in family(process):
        with suppress(psutil.NoSuchProcess):
            total += sum(member.cpu_times()[:4])
    return total


def memory(process):
    """Shared pages count once."""
    total = 0
    for member in family(process):
        with suppress(psutil.NoSuchProcess):
            total += member.memory_full_info().pss
    return total / MB


def size(folder):
    return sum(path.lstat().st_blocks * 512 for path in folder.rglob("*")) / MB


def database_size(cluster, name):
    return int(cluster.sql(name, "SELECT pg_database_size(current_database())")) / MB


def readings(cluster, company):
    spent = {f"CPU s, {name}": cpu_seconds(cluster.started[name]) for name in SERVERS}
    stored = {
        "MB, the project's folder": size(company.folder),
        "MB, MLflow's artifacts": size(cluster.scratch / "artifacts"),
        **{f"MB, database {name}": database_size(cluster, name) for name in ("dagster", "mlflow")},
    }
    return spent | stored


def refit(cluster, company):
    """The worker's peak memory."""
    command, peak = company.start("run", env=cluster.env), 0
    while command.poll() is None:
        peak = max(peak, memory(cluster.started["worker-1"]))
        time.sleep(0.25)
    assert command.returncode == 0, command.communicate()
    time.sleep(2)  # The run's process ends a moment after the run.
    return peak


def weekly_costs(cluster, company):
    refit(cluster, company)
    before = readings(cluster, company)
    peaks = [refit(cluster, company.export(WEEKS + week)) for week in range(1, REFITS + 1)]
    print(f"A weekly refit, as the mean of {REFITS}. The worker's peak memory is {max(peaks):.0f} MB.")
    for name, value in readings(cluster, company).items():
        print(f"  {name}: {(value - before[name]) / REFITS:.2f}", flush=True)


def serves(cluster, count):
    query = "{ workspaceOrError { ... on Workspace { locationEntries { locationOrLoadError {"
    query += " ... on RepositoryLocation { repositories { name } } } } } } }"
    (entry,) = cluster.ui.graphql(query)["workspaceOrError"]["locationEntries"]
    time.sleep(2)
    return len(entry["locationOrLoadError"].get("repositories", ())) == count + 1


def ticks(cluster, since):
    query = f"SELECT count(*) FROM job_ticks WHERE timestamp >= to_timestamp({since}) AT TIME ZONE 'UTC'"
    return int(cluster.sql("dagster", query))


def many_projects(cluster, company, template, count):
    """The copies appear while it runs. Every sensor then ticks once in the time that is measured."""
    ui, staging = cluster.started["ui"], cluster.scratch / "copies"
    for number in range(1, count):
        template.copy_to(staging / f"copy-{number}").configure(name=f"copy-{number}")
    started, spent = time.time(), cpu_seconds(ui)
    for copy in staging.iterdir():
        shutil.move(copy, cluster.folder)
    wait_for(lambda: serves(cluster, count), 1800, "the graph")
    print(f"{count} projects were in the graph after {time.time() - started:.0f} s,", end=" ")
    print(f"and {cpu_seconds(ui) - spent:.0f} s of CPU.", flush=True)

    started, spent = time.time(), {name: cpu_seconds(cluster.started[name]) for name in ("ui", "postgres")}
    time.sleep(count)
    print(f"In {count} s with no run there were {ticks(cluster, started)} ticks.")
    for name, before in spent.items():
        cores = (cpu_seconds(cluster.started[name]) - before) / (time.time() - started)
        print(f"  {name}: {cores:.2f} cores, {memory(cluster.started[name]):.0f} MB", flush=True)

    spent = cpu_seconds(cluster.started["worker-1"])
    refit(cluster, company)
    print(
        f"A refit among them took the worker {cpu_seconds(cluster.started['worker-1']) - spent:.1f} s of CPU."
    )
    spent = psutil.Process().cpu_times().children_user
    Company(cluster.folder, None).mmm("status")
    print(f"mmm status took {psutil.Process().cpu_times().children_user - spent:.1f} s of CPU.")


def main(count=1000):
    with tempfile.TemporaryDirectory() as folder:
        template = Company.found(Path(folder, "template"), 11, weeks=WEEKS + REFITS)
        template.export(WEEKS, template.business.tests(5)).configure(schedule={"enabled": False})
        company = template.copy_to(Path(folder, "shared", "acme"))
        with cluster_on(company.folder.parent, workers=1) as cluster:
            weekly_costs(cluster, company)
            for name in SERVERS:
                print(f"At rest with one project, {name} holds {memory(cluster.started[name]):.0f} MB.")
            many_projects(cluster, company, template, count)


if __name__ == "__main__":
    isolate()
    main(*map(int, sys.argv[1:]))

"""CPU time and memory with 3 stored runs, and with ten years of them.

python -m benchmarks.long_history
"""

import os
import shutil
import subprocess
import sys
import tempfile
from datetime import timedelta
from pathlib import Path

from mmm_pipeline.runs import decisions, stored_runs
from tests.support.deployment import MMM, Company, isolate

RUNS = 520
_TICKS = """
import sys, pathlib, dagster as dg
from mmm_assets import build_definitions
definitions = build_definitions(pathlib.Path(sys.argv[1]))
with dg.DagsterInstance.ephemeral() as instance:
    for _ in range(100):
        context = dg.build_sensor_context(instance, definitions=definitions)
        definitions.resolve_sensor_def("anchor_changes").evaluate_tick(context)
"""
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], capture_output=True, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(f"{usage.ru_utime + usage.ru_stime:.2f} s, {usage.ru_maxrss / 1024:.0f} MB")
"""
_QUERY = "import sys, duckdb; duckdb.connect(sys.argv[1] + '/out/mmm.duckdb').sql(sys.argv[2]).fetchall()"


def add_history(company, count):
    """Copies of the first run, each published a week before the next. They keep its id in their tables."""
    first, decided = stored_runs(company.project)[0], decisions(company.project)
    copies = []
    for weeks in range(count, 0, -1):
        moment = first.record.created - timedelta(weeks=weeks)
        copy = first.folder.with_name(f"{moment:%Y%m%d-%H%M%S}-{weeks:06}")
        shutil.copytree(first.folder, copy, copy_function=os.link, ignore=shutil.ignore_patterns("run.json"))
        record = first.record.model_copy(update={"run_id": copy.name, "created": moment})
        (copy / "run.json").write_text(record.model_dump_json())
        copies.append(decided[0].model_copy(update={"run_id": copy.name, "decided_at": moment}))
    lines = (f"{decision.model_dump_json()}\n" for decision in (*copies, *decided))
    (company.project.out / "releases.jsonl").write_text("".join(lines))


def cost(*command):
    """Through a small process, since a child's peak memory starts at its parent's."""
    return subprocess.check_output([sys.executable, "-c", _MEASURE, *command], text=True).strip()


def costs(company):
    folder, python = company.export(103).folder, (sys.executable, "-c")
    return {
        **{f"mmm {command}": cost(MMM, command, folder) for command in ("run", "runs", "sync", "status")},
        "100 ticks of the sensor": cost(*python, _TICKS, folder),
        "SQL: the published plan": cost(*python, _QUERY, folder, "FROM plan JOIN latest USING (run_id)"),
        "SQL: ROAS of every run": cost(*python, _QUERY, folder, "FROM roas JOIN runs USING (run_id)"),
    }


def main():
    with tempfile.TemporaryDirectory() as folder:
        short = Company.found(Path(folder, "short"), 3, weeks=104, channels=3)
        for weeks in (100, 101, 102):
            short.export(weeks, [short.business.test("affiliates", first_week=8)]).mmm("run")
        long = short.copy_to(Path(folder, "long"))
        add_history(long, RUNS - 3)
        few, many = costs(short), costs(long)
        print(f"{'':26}{'3 runs':20}{RUNS} runs")
        for name in few:
            print(f"{name:26}{few[name]:20}{many[name]}")


if __name__ == "__main__":
    isolate()
    main()

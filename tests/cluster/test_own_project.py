"""The manual's recipe for a team's own Dagster project, which has a process for each step."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import dagster as dg
import yaml
from mmm_assets import build_definitions
from mmm_assets.launch import refit

from mmm_pipeline.operations.status import status_of
from mmm_pipeline.runs import published_run
from tests.support.deployment import brands, isolate
from tests.support.mock_server import mock_server

MANUAL = Path(__file__).resolve().parents[2] / "docs" / "dagster.md"


def block(kind):
    return re.search(rf"```{kind}\n(.*?)```", MANUAL.read_text().partition("\n## In your own")[2], re.S)[1]


def test_the_recipe_publishes_what_one_process_does_and_raises_one_alert_for_two_bad_sources(tmp_path):
    isolate()
    (alone,) = brands(tmp_path / "alone", 1)
    usual = yaml.safe_load((alone.folder / "mmm.yaml").read_text())["sales"]
    del usual["file"]
    company = alone.copy_to(tmp_path / "mmm").configure(sales=usual | yaml.safe_load(block("yaml"))["sales"])
    (company.folder / "data" / "sales.csv").rename(tmp_path / "sales.csv")
    (tmp_path / "definitions.py").write_text(block("python"))

    with mock_server() as receiver:
        warehouse = {"WAREHOUSE_URL": f"sqlite:///{tmp_path}/dwh.db"}
        env = os.environ | warehouse | {"MMM_WEBHOOK": f"http://{receiver.place}/hook"}

        def execute():
            command = [sys.executable, "-m", *block("sh").split()]
            return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

        done = execute()
        assert done.returncode == 0 and "made again" not in done.stderr, done.stderr[-3000:]
        # Dagster copies a step's own output with `tail`, which can lose its end. These lines are the parent's.
        launched = re.findall(r'Launching subprocess for "(\w+)"', done.stderr)
        assert len(set(launched)) > 20 and launched.index("dwh__weekly") < launched.index("source_sales")
        graph = build_definitions(company.folder).resolve_asset_graph()
        assert graph.get(dg.AssetKey(["source", "sales"])).parent_keys == {dg.AssetKey(["dwh", "weekly"])}
        assert company.whole_latest() and status_of(company.folder).state == "published"
        assert not receiver.requests
        expected = refit(alone.configure(tracking={"mlflow": False}).project).run
        for table in ("roas", "plan", "anchors"):
            assert published_run(company.project).table(table).equals(expected.table(table))

        (company.folder / "data" / "spend.csv").unlink()
        (tmp_path / "sales.csv").write_text("day,amount\n2026-01-05,1\n")
        assert execute().returncode == 1
    assert [json.loads(each.body)["status"] for each in receiver.requests] == ["failed"]
    assert status_of(company.folder).state == "bad input"

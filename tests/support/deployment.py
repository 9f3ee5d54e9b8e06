"""A simulated business that grows week by week, and `mmm` run on it as an operator would."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote

import duckdb
import pandas as pd
import requests
import yaml

from mmm_pipeline.config import load_project
from mmm_pipeline.runs import StoredRun
from mmm_pipeline.simulate import simulate
from mmm_pipeline.simulate.project import project_files
from mmm_pipeline.simulate.worlds import WORLDS

MMM = str(Path(sys.executable).with_name("mmm"))
REAL_SERVERS = (
    "DAGSTER_HOME",
    "MLFLOW_TRACKING_URI",
    "MMM_WEBHOOK",
    "MMM_PASSWORD",
    "MMM_DAGSTER_URL",
    "MMM_PROJECT",
    "MMM_BROKER_URL",
    "MMM_POSTGRES_URL",
)
QUICK = {"validation": {"origins": 0, "specifications": False}, "sampler": {"draws": 600}}


@dataclass
class Company:
    """A project folder, and the business whose exports land in it."""

    folder: Path
    business: object

    @classmethod
    def found(cls, folder, seed, *, weeks, channels=7):
        return cls(Path(folder), simulate(replace(WORLDS["real"], weeks=weeks, channels=channels), seed))

    @property
    def project(self):
        return load_project(self.folder)

    def export(self, weeks, anchors=None):
        """The first `weeks` of data. Settings stay as they are, and by default so do the anchors."""
        known = replace(self.business, panel=self.business.panel.select_weeks(slice(weeks)))
        for name, text in project_files(known, anchors or ()).items():
            path = self.folder / name
            if (
                name.startswith("data/")
                or not path.exists()
                or (name == "anchors.csv" and anchors is not None)
            ):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, encoding="utf-8")
        return self

    def configure(self, **sections):
        path = self.folder / "mmm.yaml"
        path.write_text(yaml.safe_dump(yaml.safe_load(path.read_bytes()) | sections), encoding="utf-8")
        return self

    @contextmanager
    def editing(self, name):
        table = pd.read_csv(self.folder / name)
        yield table
        table.to_csv(self.folder / name, index=False)

    def copy_to(self, folder):
        return replace(self, folder=shutil.copytree(self.folder, Path(folder), symlinks=True))

    def start(self, command, *options, env=None, **popen):
        return subprocess.Popen(
            [MMM, command, str(self.folder), *options],
            env=os.environ | (env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            **popen,
        )

    def mmm(self, command, *options, expect=0, **popen):
        process = self.start(command, *options, **popen)
        out, err = process.communicate()
        assert process.returncode == expect, f"exit code {process.returncode}\n{err}"
        return out, err

    def sql(self, query):
        with duckdb.connect(self.folder / "out" / "mmm.duckdb", read_only=True) as database:
            return database.sql(query).fetchall()

    def whole_latest(self):
        """The id of the run in out/latest/, once every part of it is seen to be there and to belong to it."""
        run = StoredRun((self.folder / "out" / "latest").resolve(strict=True))
        assert run.record.run_id == run.id and not run.record.failed_checks
        for name in ("roas", "plan", "anchors", "checks", "panel", *run.table_names):
            stored = pd.read_parquet(run.parquet(name))
            assert set(stored["run_id"]) <= {run.id}
            assert len(pd.read_csv(run.folder / f"{name}.csv")) == len(stored)
        assert (run.folder / "report.html").read_text(encoding="utf-8").rstrip().endswith("</html>")
        assert run.panel().fingerprint == run.record.data_fingerprint
        assert all(run.posterior(model).stat().st_size for model in ("naive", "calibrated"))
        return run.id


def brands(folder, count):
    """A folder of small projects, each a business of its own with two tests."""
    companies = []
    for number in range(1, count + 1):
        company = Company.found(folder / f"brand-{number:02}", number, weeks=104, channels=3)
        company.export(104, company.business.tests(2))
        companies.append(
            company.configure(name=company.folder.name, model=QUICK, schedule={"enabled": False})
        )
    return companies


def isolate():
    """Drop the settings that would send a run to someone's real servers."""
    for name in REAL_SERVERS:
        os.environ.pop(name, None)


def wait_for(condition, seconds, what):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.5)
    return found


@dataclass
class Served:
    process: subprocess.Popen
    dagster: str
    mlflow: str
    http: requests.Session = field(default_factory=requests.Session)
    runs_page: str = ""
    planner: str = ""

    def graphql(self, query):
        answer = self.http.post(f"{self.dagster}/graphql", json={"query": query}, timeout=120).json()
        assert "errors" not in answer, answer
        return answer["data"]

    def runs(self):
        """Dagster's runs, oldest first."""
        query = "{ runsOrError { ... on Runs { results { id job: jobName status tags { key value } } } } }"
        found = self.graphql(query)["runsOrError"]["results"][::-1]
        return [run | {"tags": {tag["key"]: tag["value"] for tag in run["tags"]}} for run in found]

    def finished_run(self, number, seconds=300):
        def finished():
            return [
                run for run in self.runs()[number - 1 : number] if run["status"] in ("SUCCESS", "FAILURE")
            ]

        return wait_for(finished, seconds, f"run number {number}")[0]

    def compare_in_mlflow(self, page, metric):
        """Open MLflow's comparison of all the project's runs, and read one metric by run name."""
        api = f"{self.mlflow}/api/2.0/mlflow"
        named = self.http.get(
            f"{api}/experiments/get-by-name", params={"experiment_name": "demo"}, timeout=60
        )
        experiments = [named.json()["experiment"]["experiment_id"]]
        found = self.http.post(f"{api}/runs/search", json={"experiment_ids": experiments}, timeout=60).json()
        runs = [run["info"]["run_id"] for run in found["runs"]]
        page.goto(
            f"{self.mlflow}/#/compare-runs?runs={quote(json.dumps(runs))}&experiments={quote(json.dumps(experiments))}"
        )
        # The metrics are two grids, of names and of values, and only the rows in view exist.
        names, values = (page.locator(".ReactVirtualized__Grid").nth(i) for i in range(2))
        label = names.get_by_text(metric, exact=True)
        wait_for(lambda: label.count() or values.evaluate("grid => { grid.scrollTop += 300 }"), 120, metric)
        top = label.evaluate("name => name.closest('[style*=top]').style.top")
        row = values.locator(f"[style*='top: {top}']")
        row.first.wait_for()
        titles = page.locator("tr", has_text="Run Name:").locator("td").all_text_contents()
        return dict(zip(titles, row.all_text_contents(), strict=True))

    def browse_by_name(self, page, experiment, run_id, pictures):
        """Use both UIs as from another machine: MLflow's search of runs, and a run's log over Dagster's websocket."""
        dagster, mlflow = (url.replace("127.0.0.1", "main.internal") for url in (self.dagster, self.mlflow))
        query = {"experiment_name": experiment}
        found = self.http.get(
            f"{self.mlflow}/api/2.0/mlflow/experiments/get-by-name", params=query, timeout=60
        )
        refused, frames = [], []
        page.on("response", lambda answer: answer.status in (401, 403) and refused.append(answer.url))
        page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: frames.append(frame)))
        with page.expect_response(lambda answer: "runs/search" in answer.url and answer.ok):
            page.goto(f"{mlflow}/#/experiments/{found.json()['experiment']['experiment_id']}/runs")
        page.get_by_text("calibrated 20").first.wait_for()
        page.screenshot(path=pictures / "mlflow.png")
        page.goto(f"{dagster}/runs/{run_id}")
        page.get_by_text("RUN_SUCCESS").first.wait_for()
        wait_for(lambda: page.wait_for_timeout(100) or frames, 60, "the websocket")
        page.screenshot(path=pictures / "dagster.png")
        assert refused == []

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(60)


@contextmanager
def served(company, **env):
    """`mmm ui` on ports that the system picks."""
    with company.start(
        "ui", *(f"--{name}-port=0" for name in ("planner", "dagster", "mlflow")), env=env
    ) as process:
        try:
            lines = [process.stdout.readline() for _ in range(3)]
            assert all(lines), process.stderr.read()
            planner, dagster, runs_page = (line.split()[-1] for line in lines)
            yield Served(process, dagster, runs_page.partition("/#")[0], runs_page=runs_page, planner=planner)
        finally:
            process.terminate()


@contextmanager
def browser_page(**context):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        # Only loopback resolves, so the pages can fetch nothing from outside.
        offline = "--host-resolver-rules=MAP main.internal 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[offline])
        page = browser.new_page(viewport={"width": 1600, "height": 1000}, **context)
        page.set_default_timeout(120_000)
        yield page
        browser.close()

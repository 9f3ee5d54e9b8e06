"""Every feature through each interface that it has."""

import sys
from collections import defaultdict
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
import pandas as pd
from mmm_assets.names import LOCATION, Names

from benchmarks import ingest, plan
from benchmarks.ingest import in_fresh_process
from mmm_pipeline.runs import stored_runs
from mmm_pipeline.simulate import WORLDS, World, simulate
from tests.support import geo_worlds
from tests.support.deployment import MMM, Company, served

from . import calls
from .measure import Cost, command, empty_caches, print_table, watching

CLI, PYTHON, UI, STOCK = "Command line", "Python", "Dagster UI", "PyMC-Marketing"
RUN, FITS = "Next week's run", "Both fits and the plan"
WHAT_IF, SECOND_WHAT_IF = "A what-if plan", "A second what-if in one process"
COLD_WHAT_IF = "A what-if with empty compile caches"
# The rows that are steps of a run: each one's step in Dagster, and its attribute in Python.
STEPS = {
    "Audit": ("anchor_audit", "audit"),
    "Validation": ("validation", "validation"),
    "Experiment design": ("next_experiment", "next_experiment"),
    "Report and workbook": ("report", None),
}
_FIT_STEPS = ("naive_model", "calibrated_model", "budget_plan")
SEED, TESTS = 2000, 5


@dataclass(frozen=True)
class Case:
    world: World
    lab_world: str
    ad_rows: int
    test_geos: int

    def __str__(self):
        geos = f" × {self.world.geos} geos" * (self.world.geos > 1)
        return f"{self.world.weeks} weeks × {self.world.channels} channels{geos}, with {TESTS} tests"


SMALL = Case(WORLDS["real"], "real", 50_000, 20)
LARGE = Case(replace(WORLDS["geo"], geos=20), "geo", 5_000_000, 200)


def readout_command(folder, geos):
    """Writes 735 days of sales, and gives the arguments that read a test in a quarter of the geos."""
    sales = geo_worlds.geo_sales(
        np.random.default_rng(SEED), geo_worlds.WORLDS["daily, drifting geos"], geos, 105
    )
    table = pd.DataFrame(sales.round(2), pd.date_range("2023-01-02", periods=len(sales), name="day"))
    table.melt(var_name="geo", value_name="sales", ignore_index=False).to_csv(folder / "geos.csv")
    options = "--date=day --geo=geo --outcome=sales --channel=tv --design=holdout"
    days = "--start=2024-10-28 --end=2024-12-08 --read-until=2025-01-05"
    treated = ",".join(map(str, range(geos // 4)))
    return ["readout", folder / "geos.csv", *options.split(), *days.split(), "--treated", treated]


class Session:
    """A user's way through the product. `caches` gives the compile caches for one measurement."""

    def __init__(self, case, folder, caches):
        self.case, self.folder, self.caches = case, folder, caches
        self.costs = defaultdict(dict)
        business = simulate(case.world, SEED)
        self.company = Company(folder / "project", business).export(case.world.weeks, business.tests(TESTS))
        self.company.configure(schedule={"enabled": False, "on_anchor_change": False})

    def mmm(self, feature, *arguments):
        with self.caches():
            self.costs[feature][CLI], *_ = command(MMM, *arguments)

    def files(self):
        ads, rows = self.folder / "ads", f"{self.case.ad_rows:,} ad rows"
        ads.mkdir()
        in_fresh_process(ingest.write_project, ads, self.case.ad_rows)
        self.mmm(f"`init`, {rows}", "init", self.folder / "new", *ads.rglob("*.csv"))
        self.mmm(f"`check`, {rows}", "check", ads)
        readout = readout_command(self.folder, self.case.test_geos)
        for method in ("tbr", "synthetic"):
            self.mmm(
                f"`readout --method {method}`, {self.case.test_geos} geos × 735 days",
                *readout,
                "--method",
                method,
            )

    def runs(self):
        project, last_week = self.company.folder, self.company.business.panel.last_day - timedelta(weeks=1)
        self.mmm("A first run, `--as-of` last week", "run", project, "--as-of", last_week)
        self.mmm(RUN, "run", project)
        first, second = stored_runs(self.company.project)
        with ExitStack() as stack:
            stack.enter_context(self.caches())
            with watching() as started:
                ui = stack.enter_context(served(self.company))
            self.steps(CLI, ui, second.record.dagster_run_id)
            # The same week again, so the launched run is compared with the first too.
            command(MMM, "release", project, "--run", first.id, "--reason", "A benchmark")
            self.launch(ui)
        self.costs["`ui`, until both servers answer"][CLI] = Cost(started.seconds)
        self.mmm("`rebuild`", "rebuild", project, "--run", second.id)
        self.mmm("`runs`", "runs", project)
        self.mmm("`release`", "release", project, "--run", second.id, "--reason", "A benchmark")
        self.mmm("`rollback`", "rollback", project, "--reason", "A benchmark")
        self.mmm("`sync`", "sync", project)

    def launch(self, ui):
        """As the UI's own button does."""
        names, number = Names(), len(ui.runs()) + 1
        job = f'repositoryLocationName: "{LOCATION}", repositoryName: "{names.repository}", jobName: "{names.job}"'
        with watching(ui.process.pid) as self.costs[RUN][UI]:
            answer = ui.graphql(
                "mutation { launchRun(executionParams: {selector: {" + job + "}}) { __typename } }"
            )
            assert answer["launchRun"]["__typename"] == "LaunchRunSuccess", answer
            run = ui.finished_run(number, 1800)
        assert run["status"] == "SUCCESS"
        self.steps(UI, ui, run["id"])

    def steps(self, interface, ui, run_id):
        stats = "{ ... on Run { stepStats { stepKey startTime endTime } } }"
        steps = ui.graphql(f'{{ runOrError(runId: "{run_id}") {stats} }}')["runOrError"]["stepStats"]
        seconds = {step["stepKey"]: step["endTime"] - step["startTime"] for step in steps}
        self.costs[FITS][interface] = Cost(sum(seconds[step] for step in _FIT_STEPS))
        for feature, (step, _) in STEPS.items():
            self.costs[feature][interface] = Cost(seconds[step])

    def questions(self):
        project = self.company.folder
        with self.caches():
            found = in_fresh_process(calls.analysis, project)
        self.costs[FITS][PYTHON] = found["first"]
        for feature, (_, attribute) in STEPS.items():
            self.costs[feature][PYTHON] = found.get(attribute, "")
        self.mmm(WHAT_IF, "plan", project, *plan.LIMITS)
        with self.caches():
            found = in_fresh_process(calls.what_ifs, project)
        self.costs[WHAT_IF][PYTHON], self.costs[SECOND_WHAT_IF][PYTHON] = found.values()

    def anchors(self):
        project, channel = self.company.folder, self.company.business.panel.channels[0]
        self.mmm("`anchors list`", "anchors", "list", project)
        cells = {"id": "new", "channel": channel, "metric": "roas", "estimate": 3, "se": 1}
        self.mmm(
            "`anchors add`", "anchors", "add", project, *(f"--{key}={value}" for key, value in cells.items())
        )

    def lab(self):
        study = ["--worlds", self.case.lab_world, "--businesses", 1, "--tests", 3, "--seed", SEED]
        self.mmm("`lab`, one business", "lab", *study, "--out", self.folder / "lab")

    def stock(self):
        """For national data, which is all that the plan's script takes. `sampling` warms the fit's cache."""
        stored = self.folder / "stock.nc"
        self.costs[FITS][STOCK] = in_fresh_process(calls.stock_fit, SEED, TESTS, stored)
        with empty_caches():
            self.mmm(COLD_WHAT_IF, "plan", self.company.folder, *plan.LIMITS)
            for feature in (COLD_WHAT_IF, WHAT_IF):
                self.costs[feature][STOCK], *_ = command(sys.executable, "-c", plan.STOCK_SCRIPT, stored)


def measure(case, folder, caches=nullcontext):
    if caches is nullcontext:
        in_fresh_process(calls.warm_up, case.world.geos)
    session = Session(case, folder, caches)
    for step in (session.files, session.runs, session.questions, session.anchors, session.lab):
        step()
    columns = [CLI, PYTHON, UI]
    notes = [
        "A time without memory is a step inside a run, from Dagster's record. Python's first call includes its "
        "imports. The UI's run is timed from the launch, and its memory includes the servers'."
    ]
    if case is SMALL:
        session.mmm("`demo`", "demo", folder / "demo")
    if case is SMALL and caches is nullcontext:
        session.stock()
        columns.append(STOCK)
        ratios = [
            (own := session.costs[each])[STOCK].seconds / own[CLI].seconds for each in (WHAT_IF, COLD_WHAT_IF)
        ]
        notes.append(
            f"PyMC-Marketing makes one fit, not two. Its what-if takes {ratios[0]:.1f} times as long as `mmm plan`, "
            f"and {ratios[1]:.0f} times with empty caches."
        )
    rows = [[feature, *(costs.get(each, "") for each in columns)] for feature, costs in session.costs.items()]
    state = "warm" if caches is nullcontext else "empty"
    print_table(f"{case}, and {state} compile caches", ["Feature", *columns], rows, *notes)


def small(folder):
    measure(SMALL, folder)


def large(folder):
    measure(LARGE, folder)


def cold(folder):
    measure(SMALL, folder, empty_caches)

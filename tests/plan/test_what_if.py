import io
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from typer.testing import CliRunner

from mmm_pipeline.analysis.plan import current_path, make_plan
from mmm_pipeline.cli.main import app
from mmm_pipeline.config.plan import PlanSettings
from mmm_pipeline.errors import InputError
from mmm_pipeline.export import csv_text, write_csv
from mmm_pipeline.model import Fit, fit_model
from mmm_pipeline.planning import what_if
from mmm_pipeline.tracking.predictor import Predictor
from tests.plan.published import NAMES, published_run


@pytest.fixture
def folder(tmp_path_factory):
    return published_run(tmp_path_factory.getbasetemp())[0]


@pytest.fixture
def run(tmp_path_factory):
    return published_run(tmp_path_factory.getbasetemp())[1]


def mmm_plan(*arguments):
    return CliRunner().invoke(app, ["plan", *map(str, arguments)], catch_exceptions=False)


def test_with_no_changes_the_stored_fit_gives_the_published_plan(folder, run):
    answer = what_if(folder)
    assert answer.summary["verdict"] == "move"
    pd.testing.assert_frame_equal(answer.plan, run.table("plan").drop(columns="naive_planned_spend"))


def test_a_named_scenario_is_the_same_in_the_run_and_as_a_what_if(folder, run):
    stored = run.table("scenario_plans").query("scenario == '<i>more</i>'")
    assert stored["planned_spend"].sum() == pytest.approx(1.5 * stored["current_spend"].sum())
    assert what_if(folder, "<i>more</i>").plan["planned_spend"].tolist() == pytest.approx(
        stored["planned_spend"].tolist()
    )


def test_the_gain_is_the_difference_between_the_models_own_forecasts_of_the_two_calendars(folder):
    answer = what_if(folder, budget_change=0.05, timing="month")
    plan = answer.solution
    after = current_path(plan.fit.panel, PlanSettings(weeks=25))[13:]
    before, planned = (
        plan.fit.forecast(plan.fit.future_panel(np.concatenate([path, after]))).sum(axis=2)
        for path in (plan.current_path, plan.planned_path)
    )
    assert answer.summary["gain"] == pytest.approx((planned - before).sum(axis=1).mean(), rel=0.01)
    assert answer.summary["gain_in_period"] == pytest.approx(
        (planned - before)[:, :13].sum(axis=1).mean(), rel=0.01
    )


def test_the_naive_plan_is_made_under_the_same_limits_and_is_worth_no_more(run):
    plan, summary = run.table("plan"), run.table("plan_summary").iloc[0]
    assert plan["naive_planned_spend"].between(plan["min_spend"] - 1e-6, plan["max_spend"] + 1e-6).all()
    assert summary["naive_cost"] == pytest.approx(summary["gain"] - summary["naive_gain"], abs=1e-3)
    assert summary["naive_cost"] > -0.01 * summary["gain"]


def test_ranking_chances_are_the_shares_of_draws(run):
    roas = Fit.load(run.posterior("calibrated")).roas
    chances = run.table("ranking").pivot(index="channel", columns="rank", values="chance")
    assert chances[1].tolist() == pytest.approx(
        np.bincount(roas.argmax(axis=1), minlength=4)[np.argsort(run.table("plan")["channel"])] / len(roas)
    )
    assert chances.sum(axis=1).tolist() == pytest.approx([1] * 4)


def test_another_seed_gives_nearly_the_same_plan(run):
    fit = Fit.load(run.posterior("calibrated"))
    other = fit_model(fit.panel, fit.settings.with_sampler(seed=77), fit.anchors, calibrated=True)
    one, two = (make_plan(each, run.settings().plan) for each in (fit, other))
    assert np.abs(one.planned - two.planned).sum() / 2 < 0.01 * one.current.sum()


def test_the_command_takes_limits_and_prints_csv(folder):
    printed = mmm_plan(folder, "--budget", "-5%", "--lock", "=1+1", "--cap", "o'brien=1000", "--csv")
    table = pd.read_csv(io.StringIO(printed.stdout)).set_index("channel")
    assert table["planned_spend"].sum() == pytest.approx(0.95 * table["current_spend"].sum())
    assert table.loc["'=1+1", "change"] == 0
    assert table.loc["o'brien", "planned_spend"] == 1000


def test_the_command_starts_from_a_file_and_writes_a_workbook_only_once(folder, tmp_path):
    (tmp_path / "own.csv").write_text("channel,spend\no'brien,123456\n")
    arguments = (folder, "--baseline", tmp_path / "own.csv", "--workbook", tmp_path / "plan.xlsx")
    assert "123,456" in mmm_plan(*arguments).stdout
    assert {row[0].value for row in openpyxl.load_workbook(tmp_path / "plan.xlsx")["plan"]} == {
        "channel",
        *NAMES,
    }
    with pytest.raises(InputError, match="exists already"):
        mmm_plan(*arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--budget", "10%"], "nor a change such as"),
        (["--budget", "nan"], "budget: .*finite"),
        (["--floor", "o'brien"], "a channel and a plain number"),
        (["--lock", "o'brien=50,000"], "a channel and a plain number"),
        (["--margin", "40"], "40% is written 0.4"),
        (["--max-move", "30"], "30% is written 0.3"),
        (["--workbook", "p.csv"], "should end in .xlsx"),
        (["--lock", "obrien"], 'Did you mean "o\'brien"'),
        (["--objective", "sales"], "objective: .*'outcome'"),
        (["--scenario", "proft"], 'Did you mean "profit"'),
    ],
)
def test_a_bad_option_gets_a_message(folder, arguments, message):
    with pytest.raises(InputError, match=message):
        mmm_plan(folder, *arguments)


@pytest.mark.parametrize("wide", [False, True])
def test_a_runs_own_csv_reads_back_as_a_baseline(folder, run, tmp_path, wide):
    planned = run.table("plan").set_index("channel")["planned_spend"]
    write_csv(planned.to_frame().T if wide else run.table("plan"), tmp_path / "plan.csv")
    current = what_if(folder, baseline=tmp_path / "plan.csv").plan["current_spend"]
    assert current.tolist() == pytest.approx(planned.tolist())


def test_the_predictor_takes_the_escaped_names_of_a_runs_csv(run):
    predictor = Predictor(Fit.load(run.posterior("calibrated")))
    spend = pd.DataFrame(1000.0, range(2), list(NAMES))
    escaped = predictor.predict(pd.read_csv(io.StringIO(csv_text(spend))))
    pd.testing.assert_frame_equal(escaped, predictor.predict(spend))


def test_a_project_with_no_published_run_is_told_to_run(folder, tmp_path):
    (tmp_path / "mmm.yaml").write_bytes((folder / "mmm.yaml").read_bytes())
    with pytest.raises(InputError, match="mmm run"):
        what_if(tmp_path)


def test_the_command_imports_no_sampler_orchestrator_or_tracker_and_writes_nothing(folder):
    before = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
    command = [sys.executable, "-X", "importtime", "-c", "from mmm_pipeline.cli.main import main; main()"]
    done = subprocess.run(
        [*command, "plan", folder, "--frontier"], capture_output=True, encoding="utf-8", check=True
    )
    imported = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert "highspy" in imported
    assert not imported & {"pymc", "pytensor", "nutpie", "numba", "dagster", "mlflow", "matplotlib"}
    assert all(name in done.stdout for name in NAMES)
    assert before == {path: path.stat().st_mtime_ns for path in folder.rglob("*")}

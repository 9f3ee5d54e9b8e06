import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from mmm_pipeline.cli.main import app
from mmm_pipeline.config.model import ModelSettings
from mmm_pipeline.errors import InputError
from mmm_pipeline.lab.estimate import Estimate, best_plan
from mmm_pipeline.lab.grades import channel_table, grade
from mmm_pipeline.lab.study import ESTIMATES_FILE, Study, run_study
from mmm_pipeline.simulate import simulate
from mmm_pipeline.simulate.project import write_project
from mmm_pipeline.tracking.store import open_store

SHORT = ModelSettings(sampler={"draws": 200, "tune": 120, "retries": 0})


def test_the_model_has_not_lost_accuracy(tmp_path):
    """The limits are a little above what these seeds give, and far below the model without bias terms."""
    study = Study(["real"], range(500, 516), [5], ["calibrated", "no-bias-terms"], SHORT)
    grades = grade(channel_table(run_study(study, tmp_path))).set_index("model")
    ours, plain = grades.loc["calibrated"], grades.loc["no-bias-terms"]
    assert ours["log_error"] < 0.29
    assert ours["regret"] < 0.27
    assert abs(ours["untested_bias"]) < 0.3
    assert 0.7 < ours["coverage"] < 0.9
    assert plain["log_error"] > 1.3 * ours["log_error"]


def test_the_truth_scores_perfectly_and_a_doubled_guess_does_not():
    trial = next(Study(["real"], [0], [2], ["calibrated"]).trials())
    truth, budgets = trial.business.roas, trial.business.current_plan.sum(axis=(0, 1))

    def graded(roas, plan):
        ends = {"low": list(0.9 * roas), "high": list(1.1 * roas)}
        guess = Estimate(roas=list(roas), **ends, bold_plan=list(plan), converged=True, ess=1, seconds=0)
        return list(
            grade(channel_table([(trial, guess)])).iloc[0][["bias", "log_error", "coverage", "regret"]]
        )

    assert graded(truth, best_plan(trial.business.gain, budgets)) == pytest.approx([0, 0, 1, 0])
    assert graded(2 * truth, np.ones(7)) == pytest.approx([1, np.log(2), 0, 1])


def test_a_stopped_study_fits_only_what_is_missing(tmp_path):
    study, progress = Study(["short"], range(3), [0], ["naive"], SHORT), []
    whole = [estimate.roas for _, estimate in run_study(study, tmp_path)]
    kept = tmp_path / ESTIMATES_FILE
    kept.write_bytes(kept.read_bytes()[:-40])
    resumed = run_study(study, tmp_path, lambda done, total: progress.append((done, total)))
    assert progress == [(2, 3), (3, 3)]
    assert [estimate.roas for _, estimate in resumed] == whole


def test_other_settings_are_never_answered_from_kept_estimates():
    keys = {
        next(Study(["real"], [0], [1], ["calibrated"], each).trials()).key
        for each in (SHORT, ModelSettings())
    }
    assert len(keys) == 2


def test_an_unknown_world_is_refused():
    with pytest.raises(InputError, match='Did you mean "real"'):
        Study(["reel"], [0], [0], ["naive"])


def test_the_command_grades_a_users_spend_as_tables_a_plot_and_mlflow_runs(tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    write_project(tmp_path / "own", simulate("short", 1), ())
    options = ["--worlds", "real", "--businesses", "1", "--tests", "3", "--project", str(tmp_path / "own")]
    result = CliRunner().invoke(
        app, ["lab", *options, "--out", str(tmp_path / "lab")], catch_exceptions=False
    )
    assert "affiliates" in result.stdout
    grades = pd.read_csv(tmp_path / "lab" / "grades.csv").set_index("model")
    assert (tmp_path / "lab" / "grades.png").read_bytes().startswith(b"\x89PNG")
    client = open_store(tmp_path / "lab" / ".mmm")
    runs = client.search_runs([client.get_experiment_by_name("lab").experiment_id])
    logged = {run.data.params["model"]: run.data.metrics["log_error"] for run in runs}
    assert logged == pytest.approx(grades["log_error"].to_dict())

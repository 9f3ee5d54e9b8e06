import subprocess
import sys

import pytest

import mmm_pipeline
from mmm_pipeline.simulate import simulate
from mmm_pipeline.simulate.project import write_project

COMMAND = [sys.executable, "-c", "from mmm_pipeline.cli.main import main; main()"]


@pytest.fixture
def project(tmp_path):
    business = simulate("real", 5)
    write_project(tmp_path, business, business.tests(3))
    return tmp_path


def test_analyze_writes_nothing_and_needs_neither_dagster_nor_mlflow(project):
    before = sorted(project.rglob("*"))
    script = (
        "import sys, mmm_pipeline; result = mmm_pipeline.analyze(sys.argv[1])\n"
        "print(len(result.roas), len(result.plan), {'dagster', 'mlflow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, project], text=True).strip() == "14 7 set()"
    assert sorted(project.rglob("*")) == before


def test_further_analyses_come_when_asked_for(project):
    result = mmm_pipeline.analyze(project)
    assert "anchor_audit" not in result._values and result.audit is result.audit
    assert list(result.audit.tables["anchor_audit"]["id"]) == [
        anchor.id for anchor in result.calibrated.anchors
    ]
    assert len(result.next_experiment.tables["next_experiment"]) == 7
    assert len(result.priors.tables["prior_roas"]) == 7
    assert result.checks.set_index("check").loc["convergence", "status"] == "pass"


def test_bad_settings_raise_an_error_that_names_the_key(project):
    with (project / "mmm.yaml").open("a") as settings:
        settings.write("model: {priors: {roas: high}}\n")
    with pytest.raises(mmm_pipeline.InputError, match=r"model\.priors\.roas.*90% between 1 and 4"):
        mmm_pipeline.analyze(project)


def test_the_demo_shows_that_calibration_halves_the_error(tmp_path):
    demo = [*COMMAND, "demo", tmp_path, "--until", "2025-12-28"]
    shown = subprocess.run(demo, capture_output=True, text=True, check=True).stdout
    errors = shown.split("Mean absolute log error: naive ")[1].replace(",", "").split()
    assert float(errors[2].rstrip(".")) < float(errors[0]) / 2
    assert (tmp_path / "out" / "latest" / "report.html").exists()


def test_the_demo_leaves_a_users_project_alone(project):
    settings = (project / "mmm.yaml").read_text()
    result = subprocess.run([*COMMAND, "demo", project], capture_output=True, text=True)
    assert (result.returncode, (project / "mmm.yaml").read_text()) == (2, settings)
    assert "Traceback" not in result.stderr

"""`mmm init` and `mmm check`."""

import io
import subprocess
import sys
from datetime import date, timedelta

import pandas as pd
import pytest
from typer.testing import CliRunner

from mmm_pipeline.cli.main import app
from mmm_pipeline.config import load_project
from mmm_pipeline.errors import InputError
from mmm_pipeline.ingest import read_project

ANCHORS = "id,channel,metric,estimate,se\ntv_test,tv,roas,2.5,0.4\n"


def mmm(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_panel_prints_only_the_weekly_table(folder):
    folder.write(sales=folder.sales.assign(price=2.5)[:5]).project(sales={"controls": "price"})
    result = mmm("check", folder.path, "--panel")
    table = pd.read_csv(io.StringIO(result.stdout))
    assert list(table) == ["week", "outcome", "radio", "tv", "price"]
    assert (list(table.week), list(table.tv)) == (folder.weeks[:5], list(folder.media.tv[:5]))
    assert "Notice:" in result.stderr


def test_check_shows_what_was_understood_and_writes_nothing(folder):
    folder.write(anchors=ANCHORS).project(anchors="anchors.csv")
    shown = mmm("check", folder.path).stdout
    assert all(
        part in shown for part in ("20 weeks from Monday 2024-01-01", "radio", "tv_test", "history_length")
    )
    assert not (folder.path / ".mmm").exists()


def test_euros_and_conversions_show_no_dollar_sign(folder):
    folder.write(media=folder.media.assign(tv=folder.media.tv.map("{:.2f} €".format)))
    folder.project(outcome_kind="count", outcome_label="conversions", currency="EUR")
    shown = mmm("check", folder.path).output
    assert "conversions (count)" in shown
    assert "$" not in shown


def test_check_validates_the_anchors_and_the_model_section(folder):
    folder.project(model={"channels": {"tvv": {"max_lag": 4}}})
    with pytest.raises(InputError, match='Did you mean "tv"'):
        mmm("check", folder.path)
    folder.write(anchors=ANCHORS.replace(",tv,", ",radioo,")).project(anchors="anchors.csv")
    with pytest.raises(InputError, match='Did you mean "radio"'):
        mmm("check", folder.path, "--panel")


def test_check_validates_the_channels_that_experiments_name(folder):
    folder.project(experiments={"not_by_geo": ["foo"]})
    with pytest.raises(InputError, match='not_by_geo: there is no channel "foo"'):
        mmm("check", folder.path)


def test_bad_input_exits_with_2_and_no_traceback(tmp_path):
    (tmp_path / "mmm.yaml").write_text("sales: [")
    command = [sys.executable, "-c", "from mmm_pipeline.cli.main import main; main()", "check", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith("mmm.yaml, line 1")


def test_check_imports_no_sampler_and_no_server(folder):
    folder.project(experiments={"not_by_geo": ["tv"]})
    code = (
        "import sys; from mmm_pipeline.cli.main import app; app(standalone_mode=False); "
        "print({'pymc', 'mlflow', 'dagster'} & set(sys.modules))"
    )
    result = subprocess.run(
        [sys.executable, "-c", code, "check", folder.path], capture_output=True, text=True
    )
    assert result.stdout.endswith("set()\n")


def test_init_drafts_a_project_that_can_be_moved(folder, tmp_path_factory):
    media = folder.media.rename(columns={"tv": "tv spend", "radio": "Télé: FR #1 spend"}).assign(NO_spend=5)
    prices = folder.sales[["week"]].assign(price=2.5)
    folder.write(media=media, prices=prices, tests=ANCHORS, ads_01=folder.ads[:210], ads_02=folder.ads[210:])
    names = ["ads_01", "ads_02", "media", "sales", "prices", "tests"]
    new = tmp_path_factory.mktemp("projects") / "acme"
    assert "It reads 20 weeks" in mmm("init", new, *(folder.path / f"{name}.csv" for name in names)).stdout
    assert "outcome: revenue  # guess" in (new / "mmm.yaml").read_text(encoding="utf-8")
    project = load_project(new.rename(new.with_name("moved")))
    panel = read_project(project).panel
    assert (panel.channels, panel.controls) == (("google", "meta", "NO", "tv", "Télé: FR #1"), ("price",))
    assert (project.settings.anchors, project.settings.spend[0].file) == ("data/tests.csv", "data/ads_*.csv")


def test_init_without_files_writes_a_template_and_never_overwrites_unasked(tmp_path):
    assert "TODO" in mmm("init", tmp_path).stderr
    with pytest.raises(InputError, match=r"line 4: sales\.file is empty"):
        load_project(tmp_path)
    with pytest.raises(InputError, match="--force"):
        mmm("init", tmp_path)


def test_init_prints_its_questions_and_check_repeats_them(folder):
    folder.write(media=folder.media.assign(retail=folder.media.tv[::-1].to_numpy()))
    said = mmm("init", folder.path, "sales.csv", "media.csv").stderr
    assert 'Question: Is "retail"' in said
    with pytest.raises(InputError, match='Is "retail"'):
        mmm("check", folder.path)


def test_the_demo_keeps_its_results_out_of_git(tmp_path):
    mmm("demo", tmp_path, "--no-run")
    assert ".mmm/" in (tmp_path / ".gitignore").read_text().splitlines()


def test_the_demo_ends_last_week_and_one_that_is_already_there_keeps_its_dates(tmp_path):
    before = date.today()
    mmm("demo", tmp_path / "new", "--no-run")
    last_day = read_project(load_project(tmp_path / "new")).panel.last_day
    assert before - timedelta(days=7) <= last_day < date.today()
    mmm("demo", tmp_path / "old", "--no-run", "--until", "2025-12-31")
    mmm("demo", tmp_path / "old", "--no-run")
    assert read_project(load_project(tmp_path / "old")).panel.last_day == date(2025, 12, 28)

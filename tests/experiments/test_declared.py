from datetime import date

import pandas as pd
import pytest
from pytest import approx
from typer.testing import CliRunner

from mmm_pipeline.cli.main import app
from mmm_pipeline.config import load_project
from mmm_pipeline.experiments import read_declared_tests, readout_findings
from mmm_pipeline.ingest import read_project
from mmm_pipeline.ledger import read_ledger, read_rows, rows_as_csv

SETTINGS = """\
sales: {file: weekly.csv, date: week, outcome: sales}
spend: [{file: weekly.csv, date: week, channels: [tv]}]
experiments:
  tests:
    - {id: summer, file: geos.csv, date: day, geo: geo, outcome: sales, cost: cost, channel: tv,
       design: holdout, treated: ["NO", NA, g2, g3, g4, g5], start: 2024-07-01, end: 2024-07-28}
"""


@pytest.fixture
def project(tmp_path, holdout):
    holdout().to_csv(tmp_path / "geos.csv", index=False)
    weeks = pd.date_range("2024-01-01", periods=52, freq="7D")
    pd.DataFrame({"week": weeks, "sales": range(500_000, 500_052), "tv": 50_000}).to_csv(
        tmp_path / "weekly.csv", index=False
    )
    (tmp_path / "mmm.yaml").write_text(SETTINGS)
    return load_project(tmp_path)


def test_a_declared_test_becomes_a_live_anchor(project):
    (readout,) = read_declared_tests(project)
    ledger = read_ledger(project, read_project(project).panel, record=True, readouts=[readout.fields])
    assert ledger.live[0].estimate == approx(3, rel=0.1)
    assert readout.fingerprint in ledger.table["source"][0]
    tables, none = readout_findings([readout]).tables, readout_findings([]).tables
    assert tables["readout_paths"]["cumulative"].iloc[-1] == approx(tables["readouts"]["lift"][0])
    assert all(tables[name].dtypes.equals(none[name].dtypes) for name in tables)


def test_a_test_that_is_still_running_has_no_readout(project, holdout):
    assert not read_declared_tests(project, date(2024, 7, 27))
    holdout().query("day < '2024-07-20'").to_csv(project.folder / "geos.csv", index=False)
    assert not read_declared_tests(project)
    ledger = read_ledger(project, read_project(project).panel, record=True)
    assert ledger.table[["id", "status"]].to_numpy().tolist() == [["summer", "pending"]]


def test_a_piped_readout_is_added_as_it_was_printed(project):
    (readout,) = read_declared_tests(project)
    (project.folder / "mmm.yaml").write_text(SETTINGS.partition("experiments")[0])
    result = CliRunner().invoke(
        app, ["anchors", "add", str(project.folder)], input=rows_as_csv([readout.fields])
    )
    assert result.exit_code == 0
    (row,) = read_rows(load_project(project.folder))
    assert (row.id, row.number("se"), row.text("geos")) == (
        "summer",
        readout.fields["se"],
        "g2+g3+g4+g5+NA+NO",
    )


@pytest.mark.parametrize(
    ("changes", "check"),
    [
        ({"start: 2024-07-01": "start: 2024-07-15"}, "readout_placebo"),
        ({"cost: cost": "spend: 9000", "design: holdout": "design: heavy-up"}, "readout_arms"),
    ],
)
def test_a_wrong_start_or_a_guessed_arm_holds_a_run_until_the_test_is_accepted(project, changes, check):
    text = SETTINGS
    for old, new in changes.items():
        text = text.replace(old, new)
    (project.folder / "mmm.yaml").write_text(text)
    readouts = read_declared_tests(load_project(project.folder))
    for accepted, failing in (([], [check]), (["summer"], [])):
        assert [
            each.check for each in readout_findings(readouts, accepted).checks if each.status == "fail"
        ] == failing

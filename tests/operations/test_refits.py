from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from mmm_assets.lineage import Lineage
from mmm_assets.names import Names
from typer.testing import CliRunner

from mmm_pipeline.cli.main import app
from mmm_pipeline.errors import InputError
from mmm_pipeline.ingest import read_project
from mmm_pipeline.model import Fit
from mmm_pipeline.operations import manual
from mmm_pipeline.operations.status import status_of
from mmm_pipeline.operations.triggers import reason_to_skip
from mmm_pipeline.runs import decisions, publish, published_run, stored_runs
from tests.support.mock_server import files_with, refusing_place


def roas(run, model="calibrated"):
    return run.table("roas").query("model == @model").set_index("channel")


def check(run, name):
    return run.table("checks").set_index("check").loc[name]


def test_roas_follows_doubled_sales_and_the_fingerprint_is_of_the_sampled_data(company, refit):
    first = published_run(company.project)
    with company.editing("data/sales.csv") as sales:
        sales["revenue"] *= 2
    second = refit(company).run
    assert np.allclose(roas(second, "naive")["roas"] / roas(first, "naive")["roas"], 2, rtol=0.1)
    sampled = Fit.load(second.posterior("calibrated")).panel
    assert second.record.data_fingerprint == sampled.fingerprint != first.record.data_fingerprint
    assert np.allclose(sampled.outcome, 2 * first.panel().outcome)


def test_two_ordinary_weeks_move_roas_little_against_its_interval(ran_twice):
    first, second = stored_runs(ran_twice.project)
    before, after = roas(first), roas(second)
    assert ((after["roas"] - before["roas"]).abs() < 0.15 * (before["roas_high"] - before["roas_low"])).all()
    assert ran_twice.whole_latest() == second.id
    assert "calibrated" in ran_twice.printed and "planned_spend" in ran_twice.printed


def test_the_published_model_is_scored_on_the_weeks_after_it(ran_twice):
    first, second = stored_runs(ran_twice.project)
    record = second.table("track_record_weeks")
    assert record["model_run"].tolist() == [first.id] * 2 and record["weeks_ahead"].tolist() == [1, 2]
    assert np.allclose(record["actual"], ran_twice.business.panel.outcome[100:102, 0])
    assert (record["error_share"].abs() < 0.3).all()


def test_a_week_ten_times_too_large_is_held_and_named_and_can_be_released(company, webhook):
    good = company.whole_latest()
    company.export(101).configure(gate={"webhook": webhook.url})
    with company.editing("data/sales.csv") as sales:
        sales.loc[100, "revenue"] *= 10
    result = CliRunner().invoke(app, ["run", str(company.folder)])
    held = stored_runs(company.project)[-1]
    assert sales.loc[100, "week"] in result.stderr and "Traceback" not in result.stderr
    assert result.exit_code == 3 and company.whole_latest() == good
    assert check(held, "new_weeks")["status"] == "fail" and (held.folder / "report.html").exists()
    assert [(event["status"], event["run_id"]) for event in webhook.events] == [("held", held.id)]
    assert "s3cret" not in held.input("settings.json").read_text()
    assert "which the gate held" in reason_to_skip(company.project, read_project(company.project).panel)

    with pytest.raises(InputError, match="failed the release gate"):
        publish(company.project, held, "The pipeline tries to.")
    assert (
        CliRunner().invoke(app, ["release", str(company.folder), "--reason", "A real record week"]).exit_code
        == 0
    )
    assert (company.folder / "out" / "latest").resolve() == held.folder
    last = decisions(company.project)[-1]
    assert (last.action, last.reason) == ("released", "A real record week")


def test_an_anchor_outside_a_rolling_window_is_shown_so_and_the_run_goes_on(company, refit):
    outcome = refit(company.configure(window_weeks=78))
    assert outcome.action == "published"
    statuses = outcome.run.table("anchors").set_index("channel")["status"]
    assert statuses.to_dict() == {"affiliates": "out of window", "display": "live"}
    graph = Lineage.of(company.folder, Names())
    assert [node.id for node in graph.anchors if node.feeds_the_model] == [
        a.id for a in outcome.run.anchors()
    ]
    changes = outcome.run.table("changes")
    assert not changes[["restated_history", "new_weeks"]].to_numpy().any()


def test_restated_sales_are_used_and_the_old_ones_stay_on_record(company, refit):
    first = published_run(company.project)
    with company.editing("data/sales.csv") as sales:
        week, old = sales.loc[97, ["week", "revenue"]]
        sales.loc[96:, "revenue"] *= 1.04
    outcome = refit(company)
    assert outcome.action == "published"
    found = dict(company.sql(f"SELECT run_id, outcome FROM panel WHERE week = '{week}'"))
    assert found == pytest.approx({first.id: old, outcome.run.id: old * 1.04})
    assert "restated" in (outcome.run.folder / "report.html").read_text().lower()
    assert len(outcome.run.table("restatements")) == 4
    assert company.sql(f"SELECT count(*) FROM raw_rows WHERE measure = 'outcome' AND date = '{week}'") == [
        (2,)
    ]


def test_a_holdout_typed_as_negative_is_held_until_a_person_releases_it(company, refit):
    good = company.whole_latest()
    with company.editing("anchors.csv") as anchors:
        anchors.loc[1, "estimate"] *= -1
    held = refit(company)
    assert held.held and "sign" in check(held.run, "anchor_sign")["detail"]
    assert company.whole_latest() == good
    manual.release(company.project, None, "It did harm", print)
    again = refit(company)
    assert again.action == "published" and check(again.run, "anchor_sign")["status"] == "pass"


def test_an_experiment_that_overturns_the_roas_is_published_and_gets_the_blame(company, refit):
    before = roas(published_run(company.project)).loc["radio", "roas"]
    test = company.business.test("radio", first_week=85)
    low = replace(test, metric="roas", estimate=before / 5, se=before / 100)
    outcome = refit(company.export(101, [*published_run(company.project).anchors(), low]))
    assert outcome.action == "published"
    radio = outcome.run.table("changes").query("quantity == 'roas'").set_index("channel").loc["radio"]
    assert radio["change"] < -before / 2 and radio["anchors"] / radio["change"] == pytest.approx(1, abs=0.2)
    (scored,) = outcome.run.table("track_record_anchors").itertuples()
    assert scored.id == low.id and scored.predicted == pytest.approx(before, rel=0.5) and scored.z < 0


def test_bad_input_gives_exit_code_2_and_leaves_the_outputs(company, webhook):
    good = company.whole_latest()
    with company.editing("anchors.csv") as anchors:
        anchors.loc[0, "channel"] = "afiliates"
    _, said = company.mmm("run", expect=2, env={"MMM_WEBHOOK": webhook.url})
    assert 'Did you mean "affiliates"' in said and "Traceback" not in said and "Fitting" not in said
    assert company.whole_latest() == good and len(stored_runs(company.project)) == 1
    assert not list((company.folder / "out" / ".drafts").iterdir())
    assert [event["status"] for event in webhook.events] == ["failed"]


def test_a_database_that_is_down_fails_the_run_and_raises_an_alert_and_the_last_run_stays(
    company, refit, webhook, monkeypatch
):
    good, sales = company.whole_latest(), {"url_env": "WAREHOUSE_URL", "table": "sales", "date": "week"}
    company.configure(sales=sales | {"outcome": "revenue"}, gate={"webhook": webhook.url})
    with refusing_place() as place, pytest.raises(InputError, match="connection to the database failed"):
        monkeypatch.setenv("WAREHOUSE_URL", f"postgresql://me:Zk3aQw9b@{place}/shop")
        refit(company)
    status, (alert,) = status_of(company.folder), webhook.events
    assert (status.state, status.published_run, company.whole_latest()) == ("bad input", good, good)
    assert (
        alert["status"] == "failed" and "WAREHOUSE_URL" in alert["text"] and "WAREHOUSE_URL" in status.detail
    )
    assert "Zk3aQw9b" not in str(alert) and files_with(company.folder, "Zk3aQw9b") == []


def test_a_run_as_of_a_past_day_equals_the_run_made_then_and_displaces_nothing(ran_twice, refit, tmp_path):
    company = ran_twice.copy_to(tmp_path / "project").configure(tracking={"mlflow": False})
    first, second = stored_runs(company.project)
    # The first run is dated back to its own week, and that week's sales have been restated since.
    day = first.record.last_week + timedelta(days=8)
    record = first.record.model_copy(update={"created": first.record.created.replace(*day.timetuple()[:3])})
    (first.folder / "run.json").write_text(record.model_dump_json())
    with company.editing("data/sales.csv") as sales:
        sales.loc[99, "revenue"] *= 1.1
    past = refit(company, day)
    assert past.action == "archived" and company.whole_latest() == second.id
    for table in ("roas", "plan"):
        assert (past.run.folder / f"{table}.csv").read_bytes() == (first.folder / f"{table}.csv").read_bytes()


def test_a_backfill_of_a_new_project_is_a_chain_of_weekly_runs_and_is_not_done_twice(unrun, tmp_path):
    company = unrun.copy_to(tmp_path / "project")
    for _ in range(2):
        result = CliRunner().invoke(app, ["backfill", str(company.folder), "--from", "2024-11-27"])
        assert result.exit_code == 0, result.output
    first, second = stored_runs(company.project)
    assert [len(run.table("panel")) for run in (first, second)] == [99, 100]
    assert second.record.compared_with == first.id and company.whole_latest() == second.id


def test_a_missing_data_file_is_bad_input_and_no_fault_of_the_disk(company):
    (company.folder / "data" / "sales.csv").unlink()
    error = CliRunner().invoke(app, ["run", str(company.folder)]).exception
    assert isinstance(error, InputError) and "data/sales.csv" in str(error)


def test_a_past_run_is_rebuilt_exactly_with_the_users_files_gone(company):
    original = published_run(company.project)
    for name in ("data/sales.csv", "data/spend.csv", "anchors.csv"):
        (company.folder / name).unlink()
    result = CliRunner().invoke(app, ["rebuild", str(company.folder), "--run", original.id[-6:]])
    assert "identical" in result.stdout and company.whole_latest() == original.id
    rebuilt = stored_runs(company.project)[-1]
    assert rebuilt.record.rebuilds == original.id and rebuilt.table_names == original.table_names
    for table in original.table_names:
        assert rebuilt.table(table).equals(original.table(table)), table

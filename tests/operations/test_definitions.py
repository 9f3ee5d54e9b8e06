import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import dagster as dg
import pandas as pd
import pytest
import yaml
from mmm_assets import automation, build_definitions
from mmm_assets.deploy import crashes
from mmm_assets.deploy import instance as storage
from mmm_assets.deploy.crashes import fail_dead_runs, mark_alive

from mmm_pipeline.errors import InputError
from mmm_pipeline.ingest import READINESS_CHECKS
from mmm_pipeline.operations import manual
from mmm_pipeline.runs import decisions, published_run, stored_runs
from tests.support.ticks import schedule_tick, sensor_tick

CHECKOUT = Path(__file__).resolve().parents[2]
QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def graph_of(company):
    return build_definitions(company.folder).resolve_asset_graph()


def key(text):
    return dg.AssetKey.from_user_string(text)


def ancestors(graph, name):
    return {found.to_user_string() for found in graph.upstream_key_iterator(key(name))}


def tick(company, instance):
    return schedule_tick(build_definitions(company.folder).get_repository_def(), instance)


@pytest.fixture
def instance(ran_twice, tmp_path):
    home = shutil.copytree(storage.dagster_home(ran_twice.project), tmp_path / "dagster")
    with dg.DagsterInstance.from_config(str(home)) as made:
        yield made


def test_the_definitions_load_with_no_project_and_import_neither_pymc_nor_mlflow(tmp_path):
    script = (
        "import sys; from mmm_assets.definitions import defs; defs.resolve_job_def('refit');"
        "print({'pymc', 'mlflow', 'duckdb'} & set(sys.modules))"
    )
    printed = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert printed.stdout == "set()\n", printed.stderr
    assert not list(tmp_path.iterdir())


def test_the_checkout_configures_dagster_as_a_project_does():
    assert yaml.safe_load((CHECKOUT / "dagster.yaml").read_text()) == storage.SETTINGS
    assert storage.SETTINGS["telemetry"] == {"enabled": False}


@pytest.mark.parametrize("name", ["dagster.yaml", *storage._DATABASES])
def test_dagsters_damaged_files_are_made_again(ran_twice, tmp_path, name, caplog):
    project = ran_twice.copy_to(tmp_path / "project").project
    home = storage.dagster_home(project)
    os.truncate(home / name, (home / name).stat().st_size // 2)
    with dg.DagsterInstance.from_config(str(storage.dagster_home(project))) as mended:
        assert not mended.telemetry_enabled and mended.all_instigator_state() == []
        assert len(mended.get_runs()) == bool(mended.get_asset_keys()) == (name == "dagster.yaml")
    assert "damaged" in caplog.text and len(list((project.state / "damaged").iterdir())) == 1


def test_live_anchors_feed_the_calibrated_model_and_none_the_naive_one(company):
    with company.editing("anchors.csv") as anchors:
        anchors["id"], anchors["status"] = ["Télé 1/2 <b>", "old-one"], ["live", "retired"]
    graph = graph_of(company)
    assert {"anchor/Télé 1/2 <b>", "anchor_ledger", "prior_predictive"} <= ancestors(
        graph, "calibrated_model"
    )
    assert ancestors(graph, "naive_model") == {"source/sales", "source/spend_1", "raw_data", "weekly_panel"}
    retired = graph.get(key("anchor/old-one"))
    assert retired.group_name == "retired_anchors" and not retired.child_keys


def test_a_superseded_anchor_loses_its_edge_to_a_later_readout_once_that_is_no_longer_pending(company):
    def feeding(read_until):
        first = pd.read_csv(company.folder / "anchors.csv").head(1).assign(id="early", experiment="one")
        rows = pd.concat([first, first.assign(id="late", read_until=read_until)])
        rows.to_csv(company.folder / "anchors.csv", index=False)
        return {name for name in ancestors(graph_of(company), "calibrated_model") if "anchor/" in name}

    assert feeding("2024-06-30") == {"anchor/late"}
    assert feeding("2030-06-30") == {"anchor/early"}


def test_an_edit_gives_the_model_and_everything_below_it_a_new_version(company):
    before = graph_of(company)
    with company.editing("anchors.csv") as anchors:
        anchors.loc[0, "se"] *= 2
    after = graph_of(company)
    changed = {
        node.key for node in after.asset_nodes if node.code_version != before.get(node.key).code_version
    }
    below = {
        each
        for each in after.get_all_asset_keys()
        if key("calibrated_model") in after.upstream_key_iterator(each)
    }
    assert {key("calibrated_model"), key("published")} | below <= changed and key(
        "naive_model"
    ) not in changed


def test_a_broken_table_leaves_the_graph_up_and_fails_one_step(company, instance):
    with company.editing("anchors.csv") as anchors:
        anchors["metric"] = "uplift!"
    job = build_definitions(company.folder).resolve_job_def("refit")
    result = job.execute_in_process(QUIET, instance, raise_on_error=False)
    (failure,) = result.get_step_failure_events()
    assert failure.step_key == "anchor_ledger"
    assert "anchors.csv, row 2" in failure.event_specific_data.error.message
    assert len(stored_runs(company.project)) == 1


def test_a_run_from_the_command_line_is_in_dagsters_history_with_its_metadata(ran_twice):
    run = published_run(ran_twice.project)
    with dg.DagsterInstance.from_config(str(storage.dagster_home(ran_twice.project))) as history:
        assert history.get_run_by_id(run.record.dagster_run_id).is_success

        def shown(name):
            return history.get_latest_materialization_event(key(name)).asset_materialization.metadata

        anchor = run.anchors()[0]
        assert shown(f"anchor/{anchor.id}")["revision"].value == anchor.revision
        assert {"estimate", "start", "end", "age_weeks", "weight"} <= set(shown(f"anchor/{anchor.id}"))
        assert [row.data["revision"] for row in shown("calibrated_model")["anchors used"].records] == [
            each.revision for each in run.anchors()
        ]
        assert "data:image/svg+xml" in shown("report")["roas"].value
        assert "/runs/" in shown("mlflow_runs")["calibrated"].value
        checks = history.all_logs(run.record.dagster_run_id, dg.DagsterEventType.ASSET_CHECK_EVALUATION)
    assert set(READINESS_CHECKS) < {entry.dagster_event.event_specific_data.check_name for entry in checks}


def test_a_declared_test_runs_from_its_readout_to_its_anchor(company, instance):
    days = pd.date_range("2024-01-01", "2024-06-30")
    noise = pd.Series(range(len(days))) * 7919 % 13
    level = 5000 + 300 * (days.day_of_week >= 5)
    paused = (days >= "2024-06-03") * 900
    sales = {
        "north": level + noise - paused,
        "south": 2 * level - noise,
        "east": level + noise[::-1].to_numpy(),
    }
    pd.DataFrame({"day": days, **sales}).melt("day", var_name="geo").to_csv(
        company.folder / "geo.csv", index=False
    )
    test = {
        "id": "radio-june",
        "file": "geo.csv",
        "date": "day",
        "geo": "geo",
        "outcome": "value",
        "spend": 9000,
    }
    test |= {
        "channel": "radio",
        "design": "holdout",
        "treated": ["north"],
        "start": "2024-06-03",
        "end": "2024-06-30",
    }
    definitions = build_definitions(company.configure(experiments={"tests": [test]}).folder)
    graph = definitions.resolve_asset_graph()
    assert graph.get(key("anchor/radio-june")).parent_keys == {key("readout/radio-june")}
    assert "readout/radio-june" in ancestors(graph, "budget_plan")

    # Only a part of the graph: the panel comes from the store, and no run is made.
    part = [key("readout/radio-june"), key("anchor_ledger")]
    assert (
        definitions.resolve_job_def("refit").execute_in_process(QUIET, instance, asset_selection=part).success
    )
    shown = instance.get_latest_materialization_event(key("anchor/radio-june")).asset_materialization.metadata
    assert shown["estimate"].value == pytest.approx(900 * 28 / 9000, rel=0.05)
    assert len(stored_runs(company.project)) == 1


def test_the_schedule_takes_its_time_from_the_settings_and_runs_by_default(company):
    company.configure(schedule={"day": "Friday", "hour": 7, "timezone": "Asia/Tokyo"})
    schedule = build_definitions(company.folder).resolve_schedule_def("weekly_refit")
    assert (schedule.cron_schedule, schedule.execution_timezone) == ("0 7 * * FRI", "Asia/Tokyo")
    assert schedule.default_status == dg.DefaultScheduleStatus.RUNNING
    with pytest.raises(InputError, match="Europe/Berlin"):
        _ = company.configure(schedule={"timezone": "Mars"}).project


def test_a_tick_with_unchanged_inputs_is_skipped_and_reports_late_data(company, instance, webhook):
    company.configure(gate={"webhook": webhook.url})
    skipped, _ = tick(company, instance), tick(company, instance)
    (alert,) = webhook.events
    assert alert["status"] == "late" and "The data end on 2024-12-01" in alert["text"]
    assert not skipped.run_requests and published_run(company.project).id in skipped.skip_message
    check = dg.AssetCheckKey(key("weekly_panel"), "freshness")
    late = instance.get_latest_asset_check_evaluation_record(check)
    assert not late.evaluation.passed and not late.run_id
    assert tick(company.export(101), instance).run_requests
    (company.folder / "data" / "sales.csv").unlink()
    assert tick(company, instance).run_requests


def test_a_tick_that_cannot_read_the_data_in_time_starts_a_run_which_undoes_no_rollback(
    ran_twice, instance, tmp_path, monkeypatch
):
    company = ran_twice.copy_to(tmp_path / "project").configure(tracking={"mlflow": False})
    restored, never = manual.roll_back(company.project, None, "Bad export", print), threading.Event()
    with monkeypatch.context() as patch:
        patch.setattr(automation, "READ_SECONDS", 0.1)
        patch.setattr(automation, "read_project", lambda _: never.wait())
        (request,) = tick(company, instance).run_requests
        never.set()
        patch.setattr(automation, "read_project", lambda _: 1 / 0)
        assert tick(company, instance).run_requests
    job = build_definitions(company.folder).resolve_job_def("refit")
    assert job.execute_in_process(QUIET, instance, tags=request.tags).success
    assert decisions(company.project)[-1].action == "archived"
    assert len(stored_runs(company.project)) == 3 and published_run(company.project) == restored


def test_the_sensor_refits_once_for_an_edit_and_only_after_it_has_settled(company, instance):
    cursor = None

    def requests():
        nonlocal cursor
        result = sensor_tick(build_definitions(company.folder).get_repository_def(), instance, cursor)
        cursor = result.cursor
        return len(result.run_requests)

    company.configure(schedule={"settle_seconds": 0})
    with company.editing("anchors.csv") as anchors:
        anchors = anchors.sort_values("id", ascending=False)
    assert requests() == 0
    company.configure(schedule={"settle_seconds": 3600})
    with company.editing("anchors.csv") as anchors:
        anchors.loc[0, "estimate"] *= 1.1
    assert requests() == 0
    company.configure(schedule={"settle_seconds": 0})
    assert [requests(), requests()] == [1, 0]


def test_a_failure_that_dagster_has_not_retried_is_reported_again_until_it_has(instance, monkeypatch):
    job = dg.GraphDefinition(name="empty").to_job()
    run = instance.create_run_for_job(job, status=dg.DagsterRunStatus.STARTED, tags=crashes.RETRY_A_CRASH)
    Path(instance.root_directory, "alive", run.run_id).touch()

    def reports():
        fail_dead_runs(instance)
        return len(instance.all_logs(run.run_id, dg.DagsterEventType.RUN_FAILURE))

    monkeypatch.setattr(crashes, "RETRY_SECONDS", 3600)
    assert [reports(), reports()] == [1, 1]
    monkeypatch.setattr(crashes, "RETRY_SECONDS", -1)
    assert reports() == 2
    instance.add_run_tags(run.run_id, {"dagster/auto_retry_run_id": "other"})
    assert reports() == 2


def test_a_run_whose_process_died_is_marked_as_failed_and_a_living_one_is_not(instance):
    job = dg.GraphDefinition(name="empty").to_job()
    living, dead = (instance.create_run_for_job(job, status=dg.DagsterRunStatus.STARTED) for _ in range(2))
    script = "import sys; from mmm_assets.deploy.crashes import mark_alive; mark_alive(*sys.argv[1:]); print(); input()"
    command = [sys.executable, "-u", "-c", script, instance.root_directory, dead.run_id]

    def statuses():
        fail_dead_runs(instance)
        return [instance.get_run_by_id(run.run_id).status.value for run in (living, dead)]

    mark_alive(instance.root_directory, living.run_id)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert statuses() == ["STARTED", "STARTED"]
        process.kill()
    assert statuses() == ["STARTED", "FAILURE"]

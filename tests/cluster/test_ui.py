"""The real `mmm ui` behind its login, in a real browser."""

import shutil
from dataclasses import replace

import psutil
import pytest
import requests

from mmm_pipeline.runs import published_run
from mmm_pipeline.tracking.store import open_store
from tests.support.deployment import browser_page, served, wait_for
from tests.support.mock_server import files_with

pytestmark = pytest.mark.skipif(
    not (shutil.which("chromium") and shutil.which("caddy")), reason="chromium or caddy is not installed"
)
PASSWORD = "Zk3a/Qw9b@Xv7c#Jm5d"


def staleness(ui):
    nodes = ui.graphql("{ assetNodes { assetKey { path } staleStatus } }")["assetNodes"]
    return {"/".join(node["assetKey"]["path"]): node["staleStatus"] for node in nodes}


def check_the_login(ui):
    for url in (ui.planner, f"{ui.dagster}/server_info", f"{ui.mlflow}/health"):
        logins = (None, ("mmm", "wrong"), ("mmm", PASSWORD))
        assert [requests.get(url, auth=each, timeout=60).status_code for each in logins] == [401, 401, 200]
        assert ui.http.get(url, headers={"Origin": "http://other.example"}, timeout=60).status_code == 403
    assert ui.http.get(f"{ui.dagster}/graphql?query={{version}}", timeout=60).status_code == 403


def check_the_printed_address(page, address, roas):
    """It shows ROAS in the table of runs, and one click further by week."""
    page.goto("about:blank")
    page.goto(address)
    page.get_by_role("gridcell").get_by_text(str(roas)[:8]).wait_for()
    page.goto(f"{page.url}&compareRunsMode=CHART")
    page.get_by_text("ROAS by week").wait_for()
    page.locator(".scatterlayer .point").nth(3).wait_for()


def kill_mlflow(ui):
    (server,) = (each for each in psutil.Process(ui.process.pid).children() if "mlflow" in each.cmdline())
    server.kill()
    server.wait(60)


def fifty_anchors(business):
    """Two-week tests that do not overlap, with errors wide enough to leave the audit little to refit."""
    short = replace(business, world=replace(business.world, test_weeks=2, cooldown_weeks=2))
    tests = (
        short.test(channel, first_week=week)
        for week in range(0, 96, 4)
        for channel in business.panel.channels
        if business.panel.spend[week : week + 2, 0, business.panel.channels.index(channel)].all()
    )
    return [replace(test, se=3 * test.se) for test in tests][:50]


def test_a_running_ui_follows_the_anchors_table_refits_and_stops_on_ctrl_c(ran_twice, ran_once, tmp_path):
    company = ran_twice.copy_to(tmp_path / "project").configure(
        schedule={"enabled": False, "settle_seconds": 3600}
    )
    login = {"username": "mmm", "password": PASSWORD}
    with served(company, MMM_PASSWORD=PASSWORD) as ui, browser_page(http_credentials=login) as page:
        ui.http.auth = tuple(login.values())
        check_the_login(ui)
        assert ui.dagster.startswith("http://127.0.0.1:") and ui.mlflow.startswith("http://127.0.0.1:")
        assert set(staleness(ui).values()) == {"FRESH"}
        assert [run["status"] for run in ui.runs()] == ["SUCCESS"]

        ui.browse_by_name(page, "demo", ui.runs()[0]["id"], tmp_path)
        compared = ui.compare_in_mlflow(page, "roas/radio")
        assert sorted(name.rpartition(" ")[0] for name in compared) == [
            f"{model} {week}" for model in ("calibrated", "naive") for week in ("2024-11-25", "2024-12-09")
        ]
        roas = published_run(company.project).table("roas").set_index(["model", "channel"])["roas"]
        name = f"calibrated 2024-12-09 {company.whole_latest()[-6:]}"
        assert float(compared[name]) == pytest.approx(roas["calibrated", "radio"], rel=0.01)
        check_the_printed_address(page, ui.runs_page, roas["calibrated", "affiliates"])

        # Dagster goes on without MLflow, which is back by the time that it is needed below.
        kill_mlflow(ui)
        anchors = fifty_anchors(company.business)
        assert len(anchors) == 50
        company.export(102, anchors)
        wait_for(lambda: staleness(ui)["published"] == "STALE", 300, "the graph to reload")
        assert staleness(ui)["naive_model"] == "FRESH"
        page.goto(f"{ui.dagster}/assets/calibrated_model")
        page.get_by_text("Unsynced").first.wait_for()
        page.get_by_text(anchors[0].id).first.wait_for()

        company.configure(schedule={"enabled": False, "settle_seconds": 0})
        refit = ui.finished_run(2)
        assert (refit["status"], refit["tags"]["dagster/sensor_name"]) == ("SUCCESS", "anchor_changes")
        assert len(published_run(company.project).anchors()) == 50
        assert set(staleness(ui).values()) == {"FRESH"}
        page.goto(f"{ui.dagster}/assets/anchor/{anchors[-1].id}")
        for shown in ("weight", "age_weeks", "calibrated_model"):
            page.get_by_text(shown, exact=True).first.wait_for()
        page.goto("about:blank")

        # The same server, as another project's remote store, takes the run that was waiting for it.
        other = ran_once.copy_to(tmp_path / "other").configure(name="other", tracking={})
        wait_for(lambda: ui.http.get(f"{ui.mlflow}/health", timeout=60).ok, 300, "MLflow to start again")
        other.mmm("sync", env={"MLFLOW_TRACKING_URI": ui.mlflow.replace("//", f"//mmm:{PASSWORD}@")})
        champion = open_store(company.project.state).get_model_version_by_alias("other", "champion")
        assert champion.tags["refit"] == other.whole_latest()

        family = psutil.Process(ui.process.pid).children(recursive=True)
        assert not any("Qw9b" in str(each.as_dict(["cmdline"])) for each in family if each.is_running())
        assert ui.interrupt() == 0
        said = ui.process.stderr.read()
        assert "MLflow stopped" in said and "Qw9b" not in said and files_with(tmp_path, "Qw9b") == []
        alive = psutil.wait_procs(family, 10)[1]
        assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []

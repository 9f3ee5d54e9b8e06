"""Parts of the graph on stored results, what Dagster shows of out/latest, and a team's own Dagster project."""

import re
import shutil
import sys
from datetime import timedelta

import dagster as dg
import nutpie
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mmm_assets import build_definitions
from typer.testing import CliRunner

from mmm_pipeline.cli.main import app
from mmm_pipeline.operations import manual
from mmm_pipeline.operations.status import status_of
from mmm_pipeline.refit import open_session
from mmm_pipeline.refit.basis import MixedInputs, combined
from mmm_pipeline.refit.store import KEPT, Result, Store
from mmm_pipeline.runs import decisions, project_lock, published_run, stored_runs
from mmm_pipeline.tracking import Addresses
from tests.operations.test_damage import harm
from tests.operations.test_definitions import QUIET, key
from tests.support.ticks import sensor_tick


@pytest.fixture
def instance():
    with dg.DagsterInstance.ephemeral() as made:
        yield made


def materialize(company, instance, *names, config=None):
    job = build_definitions(company.folder).resolve_job_def("refit")
    selection = list(map(key, names)) or None
    return job.execute_in_process(
        QUIET | (config or {}), instance, asset_selection=selection, raise_on_error=False
    )


def error_of(result):
    (failure,) = result.get_step_failure_events()
    return failure.event_specific_data.error


def shown(instance, name):
    found = instance.get_latest_materialization_event(key(name)).asset_materialization.metadata
    return {label: each.value for label, each in found.items()}


def planned(instance):
    return [row.data["planned_spend"] for row in shown(instance, "budget_plan")["plan"].records]


def tick(company, instance):
    return sensor_tick(build_definitions(company.folder).get_repository_def(), instance)


def assert_shows_latest(company, instance):
    run = published_run(company.project)
    for name in ("roas", "budget_plan", "report", "published", f"anchor/{run.anchors()[0].id}"):
        assert shown(instance, name)["run in out/latest"] == run.id
    roas = run.table("roas").set_index(["model", "channel"]).at[("calibrated", "display"), "roas"]
    assert shown(instance, "roas")["ROAS of display"] == float(f"{roas:.3g}")
    assert planned(instance) == pytest.approx(list(run.table("plan")["planned_spend"]), abs=0.5)


def test_the_plan_alone_is_remade_from_the_stored_fits_and_samples_nothing(company, instance, monkeypatch):
    monkeypatch.setattr(nutpie, "sample", None)
    published = company.whole_latest()
    company.folder = company.folder.rename(company.folder.with_name("moved"))
    for name in ("data/sales.csv", "data/spend.csv"):
        (company.folder / name).unlink()
    assert materialize(company, instance, "budget_plan").success
    assert planned(instance) == pytest.approx(
        list(published_run(company.project).table("plan")["planned_spend"]), abs=0.5
    )
    assert materialize(company.configure(plan={"budget": 1_400_000}), instance, "budget_plan").success
    assert sum(planned(instance)) == pytest.approx(1_400_000, abs=3)
    tick(company, instance)
    assert sum(planned(instance)) == pytest.approx(1_400_000, abs=3) and company.whole_latest() == published


def test_results_of_different_data_or_settings_are_never_mixed(company, instance):
    assert materialize(
        company.export(101), instance, "source/sales", "source/spend_1", "raw_data", "weekly_panel"
    ).success
    refusal = error_of(materialize(company, instance, "calibrated_model")).message
    assert "Of weekly_panel and anchor_ledger, one was made before" in refusal
    company.configure(model={"sampler": {"draws": 500}})
    refusal = error_of(materialize(company, instance, "validation")).message
    assert "calibrated_model was made before a change to the model's settings" in refusal
    assert status_of(company.folder).state == "published"


@given(st.lists(st.dictionaries(st.sampled_from("abc"), st.sampled_from("12")), min_size=1, max_size=4))
def test_bases_combine_exactly_if_no_part_has_two_fingerprints(bases):
    pairs = {pair for basis in bases for pair in basis.items()}
    try:
        assert set(combined(bases[0], (("input", each) for each in bases[1:])).items()) == pairs
    except MixedInputs:
        assert len(pairs) > len(dict(pairs))


@pytest.mark.parametrize("how", ["garble", "delete"])
def test_a_damaged_result_is_made_again_and_gives_the_same_answer(company, instance, how):
    store = company.project.state / "assets"
    assert not list(store.glob("*/source_*")) and materialize(company, instance, "source/sales").success
    for pattern in (
        "source_sales/*/value.pickle",
        "raw_data/*/SHA256SUMS",
        "weekly_panel/*/about.json",
        "naive_model/*/value.nc",
    ):
        (path,) = store.glob(f"present/{pattern}")
        harm(path, how)
    result = materialize(company, instance, "roas")
    assert result.output_for_node("roas").tables["roas"].equals(published_run(company.project).table("roas"))
    with open_session(company.project) as session:
        assert all(map(Store(session).load, ("source_sales", "raw_data", "weekly_panel", "naive_model")))


def test_the_store_keeps_two_results_and_gives_a_refit_its_own(company):
    def save(refit, value):
        with open_session(company.project, run_id=refit) as session:
            Store(session).save("some", Result(value, {"part": str(value)}))

    for number in range(5):
        save(f"refit-{number}", number)
    assert len(list(company.project.state.glob("assets/*/some/*"))) == KEPT
    for refit, value in (("refit-3", 3), ("another", 4)):
        with open_session(company.project, run_id=refit) as session:
            assert Store(session).load("some").value == value


def test_published_alone_publishes_nothing_twice_and_nothing_from_before_an_edit(company, instance):
    assert "published run" in error_of(materialize(company, instance, "published")).message
    with company.editing("anchors.csv") as anchors:
        anchors.loc[1, "estimate"] *= -1
    assert "a change to the anchors" in error_of(materialize(company, instance, "published")).message
    shutil.rmtree(company.project.state / "assets")
    assert "no stored release_gate" in error_of(materialize(company, instance, "published")).message
    assert len(decisions(company.project)) == 1


def test_dagster_agrees_with_out_latest_after_a_hold_a_release_a_rollback_and_a_past_run(company, instance):
    good = published_run(company.project)
    with company.editing("anchors.csv") as anchors:
        anchors.loc[1, "estimate"] *= -1
    result = materialize(company, instance)
    held, error = stored_runs(company.project)[-1], error_of(result)
    assert f"This run was held, and out/latest/ is unchanged.\n{held.reasons_to_hold()[0]}" in error.message
    assert not error.stack and not error.context and not hasattr(sys, "tracebacklimit")
    assert instance.get_run_by_id(result.run_id).tags["mmm/decision"] == "held"
    assert "anchor_sign" in {
        each.check_name for each in result.get_asset_check_evaluations() if not each.passed
    }
    tick(company, instance)
    assert_shows_latest(company, instance)
    assert "was held" in error_of(materialize(company, instance, "published")).message
    assert "Do not act" in (held.folder / "report.html").read_text()

    manual.release(company.project, None, "It <b>did</b> harm", print)
    tick(company, instance)
    assert_shows_latest(company, instance)
    assert shown(instance, "published")["decision"].endswith("It <b>did</b> harm")
    page = (company.folder / "out/latest/report.html").read_text()
    assert "Do not act" not in page and "It &lt;b&gt;did&lt;/b&gt; harm" in page
    assert status_of(company.folder).state == "published"

    assert manual.roll_back(company.project, None, "It did not", print) == good
    with company.editing("anchors.csv") as anchors:
        anchors.loc[1, "estimate"] *= -1
    day = str(good.record.last_week - timedelta(days=7))
    past = materialize(company, instance, config={"resources": {"refit": {"config": {"as_of": day}}}})
    assert instance.get_run_by_id(past.run_id).tags["mmm/decision"] == "archived"
    assert_shows_latest(company, instance)
    assert not {each.check_name: each.passed for each in past.get_asset_check_evaluations()}["freshness"]

    before = instance.get_latest_materialization_event(key("roas"))
    tick(company, instance)
    assert instance.get_latest_materialization_event(key("roas")) == before


def test_a_rollback_reaches_dagster_with_no_daemon_and_links_follow_the_ports(ran_twice, tmp_path):
    company = ran_twice.copy_to(tmp_path / "project")
    assert CliRunner().invoke(app, ["rollback", str(company.folder), "--reason", "Bad"]).exit_code == 0
    with dg.DagsterInstance.from_config(str(company.project.home / "dagster")) as history:
        assert_shows_latest(company, history)
        assert [run.tags["mmm/decision"] for run in history.get_runs()] == ["withdrawn"]
        Addresses(mlflow="http://127.0.0.1:5987").save(company.project.home)
        tick(company, history)
        assert re.match(r"http://127.0.0.1:5987/.*report.html", shown(history, "report")["open the report"])


def test_the_sensor_starts_no_run_beside_one_that_may_have_the_edit(company, instance):
    with company.configure(schedule={"settle_seconds": 0}).editing("anchors.csv") as anchors:
        anchors.loc[0, "estimate"] *= 1.1
    with project_lock(company.project):
        assert not tick(company, instance).run_requests
    assert tick(company, instance).run_requests


def test_the_graph_alone_gives_each_anchors_channel_age_and_weight(company):
    used = published_run(company.project).table("anchors").set_index("channel").loc["display"]
    with company.editing("anchors.csv") as anchors:
        anchors.loc[0, ["id", "read_until"]] = "2025/Q1", "2025-03-30"
    graph = build_definitions(company.folder).resolve_asset_graph()
    live, pending = graph.get(key(f"anchor/{used['id']}")), graph.get(key("anchor/2025/Q1"))
    assert live.kinds == {f"display · {used['age_weeks']:.0f} wk old · weight {used['weight']:.0%}"}
    assert pending.kinds == {"2025/Q1 · affiliates · pending to 2025-03-30"}
    assert (pending.group_name, pending.child_keys) == ("pending_anchors", set())


@pytest.mark.parametrize("slip", ["margn: 1\n", "plan: [\n", "  huor: 7\n"])
def test_a_slip_in_the_settings_is_shown_and_neither_hides_the_anchors_nor_starts_the_schedule(company, slip):
    with (company.folder / "mmm.yaml").open("a") as settings:
        settings.write(f"schedule:\n  enabled: false\n{slip}")
    definitions = build_definitions(company.folder)
    graph = definitions.resolve_asset_graph()
    assert definitions.resolve_schedule_def("weekly_refit").default_status == dg.DefaultScheduleStatus.STOPPED
    assert "mmm.yaml, line" in graph.get(key("CANNOT_BE_READ")).description
    assert sum(each.path[0] == "anchor" for each in graph.get(key("calibrated_model")).parent_keys) == 2


def test_one_error_lists_the_problems_of_all_sources(company):
    for name in ("data/sales.csv", "data/spend.csv"):
        (company.folder / name).unlink()
    said = str(CliRunner().invoke(app, ["run", str(company.folder)]).exception)
    assert "data/sales.csv" in said and "data/spend.csv" in said


def test_two_projects_merge_with_a_teams_own_names(company, unrun):
    own = dg.Definitions(assets=[dg.AssetSpec("report")], executor=dg.multiprocess_executor)
    both = (build_definitions(each.folder, prefix) for each, prefix in ((company, "de"), (unrun, "fr")))
    dg.Definitions.validate_loadable(dg.Definitions.merge(own, *both))

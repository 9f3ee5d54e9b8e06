"""Twelve projects and a lab study on a real cluster, whose workers are killed. `make test-cluster` runs this."""

import os
import shutil
from collections import Counter
from contextlib import suppress
from types import SimpleNamespace

import psutil
import pytest
import requests
from celery import Celery
from filelock import FileLock
from mmm_assets.cluster import check_broker

from mmm_pipeline.config.cluster import broker_url
from mmm_pipeline.errors import InputError
from mmm_pipeline.runs import decisions, published_run, stored_runs
from tests.support.cluster import PATIENCE, cluster_on
from tests.support.deployment import MMM, Company, brands, browser_page, isolate, wait_for

PROJECTS = 12
LAB = ["lab", "--worlds", "clean,real", "--businesses", "1", "--tests", "1"]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """The cluster's projects, and copies that ran on one machine. That also fills the compile cache."""
    isolate()
    root = tmp_path_factory.mktemp("cluster")
    companies = brands(root / "shared", PROJECTS)
    for company in companies:
        company.copy_to(root / "alone" / company.folder.name).configure(tracking={"mlflow": False})
    Company(root / "alone", None).mmm("run", "--jobs", "2")
    # A run of this one waits at MLflow's lock until it is killed, however slow the machine.
    companies[0].configure(tracking={"timeout_seconds": PATIENCE})
    broken = companies[0].copy_to(root / "shared" / "broken").configure(name="broken")
    (broken.folder / "data" / "sales.csv").unlink()
    yield SimpleNamespace(root=root, companies=companies)
    shutil.rmtree(root)


@pytest.fixture(scope="module")
def cluster(folders):
    with cluster_on(folders.root / "shared") as running:
        yield running


@pytest.fixture(scope="module")
def studied(cluster, folders):
    """The workers' forks are paused until each has a part, lest a quick one take both."""
    forks = [fork for worker in cluster.workers.values() for fork in worker.children()]
    for fork in forks:
        fork.suspend()
    for name, env in (("lab", cluster.env), ("lab-alone", {})):
        cluster.start(name, [MMM, *LAB, "--out", folders.root / name], env)
    for name in cluster.workers:
        cluster.wait_until(name, "] received")
    for fork in forks:
        fork.resume()
    for name in ("lab", "lab-alone"):
        assert cluster.started[name].wait(PATIENCE) == 0, cluster.log(name).read_text()
    return [run for run in cluster.ui.runs() if run["job"] == "lab_part"]


def runs_of(cluster, company):
    return [run for run in cluster.ui.runs() if run["tags"].get("mmm/project") == company.folder.name]


def kill_its_worker(cluster, company):
    cluster.kill_worker(runs_of(cluster, company)[0]["tags"]["mmm/worker"])


@pytest.fixture(scope="module")
def refitted(cluster, folders, studied):
    """One worker dies between the first project's two fits, and another just after the last is published."""
    first, last = folders.companies[0], folders.companies[-1]
    for folder in (first.project.state, last.project.state, last.project.out):
        folder.mkdir(exist_ok=True)
    # A run reads this file right after publishing. As a pipe with no writer, it stops the run there.
    trap = last.project.state / "views.json"
    os.mkfifo(trap)
    fitted = '{ assetOrError(assetKey: {path: ["brand-01", "naive_model"]}) { ... on Asset { assetMaterializations { runId } } } }'  # noqa: E501
    # However late the kill lands, the run cannot get past this lock to publish.
    with FileLock(first.project.state / "mlflow-sync.lock"):
        command = cluster.start("run", [MMM, "run", cluster.folder], cluster.env)
        wait_for(
            lambda: cluster.ui.graphql(fitted)["assetOrError"].get("assetMaterializations"), PATIENCE, "a fit"
        )
        kill_its_worker(cluster, first)
    cluster.add_worker()
    wait_for(lambda: (last.project.out / "latest").exists(), PATIENCE, "the last project to be published")
    kill_its_worker(cluster, last)
    trap.unlink()
    return SimpleNamespace(code=command.wait(PATIENCE), printed=cluster.log("run").read_text())


def test_a_lab_study_is_spread_over_the_workers_and_gives_the_table_of_one_machine(studied, folders):
    assert [run["status"] for run in studied] == ["SUCCESS"] * 2
    assert len({run["tags"]["mmm/worker"] for run in studied}) == 2
    assert not (folders.root / "lab" / "estimates.jsonl").exists(), "the command fitted some itself"
    for table in ("grades.csv", "channels.csv"):
        assert (folders.root / "lab" / table).read_text() == (folders.root / "lab-alone" / table).read_text()


def test_every_project_is_published_exactly_once(cluster, folders, refitted):
    for company in folders.companies:
        name, latest = company.folder.name, company.whole_latest()
        assert [each.run_id for each in decisions(company.project) if each.action == "published"] == [latest]
        assert f"{name}: published, run {latest}" in refitted.printed
        assert company.sql("SELECT count(*) FROM roas JOIN latest USING (run_id)") == [(6,)]
        (version,) = cluster.mlflow("model-versions/search", filter=f"name = '{name}'")["model_versions"]
        champion = cluster.mlflow("registered-models/alias", name=name, alias="champion")["model_version"]
        assert (
            champion["version"] == version["version"]
            and {"key": "refit", "value": latest} in champion["tags"]
        )


def test_the_results_are_those_of_one_machine(folders, refitted):
    seen = set()
    for company in folders.companies:
        alone = published_run(Company(folders.root / "alone" / company.folder.name, None).project)
        for table in ("roas.csv", "plan.csv", "anchors.csv", "checks.csv"):
            assert (company.project.out / "latest" / table).read_text() == (alone.folder / table).read_text()
        seen.add((alone.folder / "roas.csv").read_text())
    assert len(seen) == PROJECTS


def test_only_the_runs_of_the_dead_workers_are_tried_again(cluster, folders, refitted):
    statuses = [[run["status"] for run in runs_of(cluster, company)] for company in folders.companies]
    assert statuses == [["FAILURE", "SUCCESS"], *[["SUCCESS"]] * (PROJECTS - 2), ["FAILURE", "SUCCESS"]]
    assert [each.action for each in decisions(folders.companies[-1].project)] == ["published", "archived"]


def test_each_project_has_its_own_experiment_with_each_stored_run_once(cluster, folders, refitted):
    for company in folders.companies:
        experiment = cluster.mlflow("experiments/get-by-name", experiment_name=company.folder.name)
        query = {"experiment_ids": [experiment["experiment"]["experiment_id"]]}
        runs = cluster.http.post(
            f"{cluster.ui.mlflow}/api/2.0/mlflow/runs/search", json=query, timeout=60
        ).json()
        refits = Counter(
            tag["value"] for run in runs["runs"] for tag in run["data"]["tags"] if tag["key"] == "refit"
        )
        assert refits == {run.id: 2 for run in stored_runs(company.project)}


def test_a_project_with_bad_data_fails_alone_and_once(cluster, refitted):
    assert (
        refitted.code == 2
        and "broken: bad input" in refitted.printed
        and "data/sales.csv" in refitted.printed
    )
    assert len(runs_of(cluster, Company(cluster.folder / "broken", None))) == 1


def test_a_new_project_runs_with_no_restart_and_a_cancelled_run_is_not_tried_again(
    cluster, folders, refitted
):
    new = folders.companies[0].copy_to(cluster.folder / "new").configure(name="new")

    def started():
        return [run for run in runs_of(cluster, new) if run["status"] == "STARTED"]

    with FileLock(new.project.state / "mlflow-sync.lock"):
        command = cluster.start("run-new", [MMM, "run", new.folder], cluster.env)
        (run,) = wait_for(started, PATIENCE, "the run")
        cluster.ui.graphql(f'mutation {{ terminateRun(runId: "{run["id"]}") {{ __typename }} }}')
        assert command.wait(PATIENCE) == 1
    assert "ended as canceled" in cluster.log("run-new").read_text()
    assert [run["status"] for run in runs_of(cluster, new)] == ["CANCELED"]


def test_no_worker_compiles_the_model_again(cluster, refitted):
    logs = "".join(cluster.log(name).read_text() for name in cluster.workers)
    assert "succeeded" in logs and "Compiling the model" not in logs


def test_a_worker_refuses_a_pickle(cluster, refitted, monkeypatch):
    monkeypatch.setenv("MMM_BROKER_URL", cluster.env["MMM_BROKER_URL"])
    with Celery(broker=broker_url(), set_as_current=False) as sender:
        sender.send_task("execute_job", queue="dagster", serializer="pickle")
    wait_for(
        lambda: any("Refusing to deserialize" in cluster.log(name).read_text() for name in cluster.workers),
        60,
        "the refusal",
    )


def test_nothing_answers_without_the_login_or_for_another_site(cluster):
    for port, path in ((3443, "/graphql"), (5443, "/api/2.0/mlflow/experiments/search")):
        url, body = cluster.url(port) + path, {"query": "{ version }"} if port == 3443 else {"max_results": 1}
        assert cluster.http.post(url, json=body, timeout=60).status_code == 200
        for login in (None, ("mmm", "wrong")):
            answer = requests.post(url, json=body, auth=login, verify=cluster.certificate, timeout=60)
            assert answer.status_code == 401
        foreign = {"Origin": "https://other.example"}
        assert cluster.http.post(url, json=body, headers=foreign, timeout=60).status_code == 403
    assert cluster.http.get(f"{cluster.url(3443)}/graphql?query={{version}}", timeout=60).status_code == 403
    family = [each for name in ("ui", "mlflow") for each in cluster.family(name)]
    sockets = [each for process in family for each in process.net_connections() if each.status == "LISTEN"]
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_both_uis_work_in_a_browser_through_the_login(cluster, folders, refitted, tmp_path):
    company, login = folders.companies[1], {"username": "mmm", "password": cluster.password}
    with browser_page(http_credentials=login, ignore_https_errors=True) as page:
        cluster.ui.browse_by_name(page, company.folder.name, runs_of(cluster, company)[0]["id"], tmp_path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda url: url.rpartition("?")[0], "certificate verify failed"),
        (lambda url: url.replace("@127.0.0.1", "@localhost"), "mismatch"),
        (lambda url: url.replace("://:", "://:x"), "invalid username-password"),
    ],
    ids=["an unknown certificate", "another host's certificate", "a wrong password"],
)
def test_redis_is_refused_with_the_cause(cluster, monkeypatch, change, cause):
    monkeypatch.setenv("MMM_BROKER_URL", change(cluster.env["MMM_BROKER_URL"]))
    with pytest.raises(InputError, match=cause) as refusal:
        check_broker()
    assert not any(secret in str(refusal.value) for secret in cluster.secrets)


def test_a_wrong_login_to_dagster_is_named_and_not_shown(cluster, folders):
    wrong = {"MMM_DAGSTER_URL": cluster.env["MMM_DAGSTER_URL"].replace("//mmm:", "//mmm:x")}
    assert cluster.start("wrong", [MMM, "run", folders.companies[1].folder], cluster.env | wrong).wait() == 1
    assert "refused the login" in cluster.log("wrong").read_text()


def test_the_password_is_in_no_file_log_database_or_command_line(cluster, folders, refitted):
    files = [*folders.root.rglob("*"), *cluster.scratch.glob("*.log")]
    files += [path for name in ("artifacts", "appendonlydir") for path in (cluster.scratch / name).rglob("*")]
    places = {path: path.read_bytes() for path in files if path.is_file()}
    for name in ("dagster", "mlflow"):
        places[name] = cluster.postgres("pg_dump", name).encode()
        assert b"brand-01" in places[name]
    places["instance"] = str(cluster.ui.graphql("{ instance { info } }")).encode()
    for name in cluster.started:
        for process in cluster.family(name):
            with suppress(psutil.NoSuchProcess):
                places[process] = str(process.cmdline()).encode()
    secrets = [secret.encode() for secret in cluster.secrets]
    assert [place for place, held in places.items() if any(secret in held for secret in secrets)] == []

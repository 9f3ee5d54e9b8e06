import errno
import itertools
import json
import os
import resource
import shutil
import subprocess
import sys
import threading
from datetime import UTC, datetime
from functools import partial

import duckdb
import pandas as pd
import pytest
from typer.testing import CliRunner

from mmm_pipeline.alerts import call_webhook
from mmm_pipeline.cli.main import app
from mmm_pipeline.errors import InputError
from mmm_pipeline.operations import manual
from mmm_pipeline.refit import open_session
from mmm_pipeline.runs import (
    Draft,
    decisions,
    find_run,
    project_lock,
    publish,
    published_run,
    stored_runs,
)
from mmm_pipeline.runs.views import update_views

ANALYST = """
import duckdb, sys
database = duckdb.connect(sys.argv[1])
database.execute("CREATE TABLE notes AS SELECT 42 AS answer")
for query in sys.stdin:
    print(database.sql(query).fetchall()[0][0], flush=True)
"""


def add_run(project, **tables):
    """Store and publish a run with the published one's files, which takes no fit."""
    model, draft = published_run(project), Draft.start(project)
    shutil.copytree(model.folder, draft.folder, dirs_exist_ok=True)
    for name, table in ({name: model.table(name) for name in model.table_names} | tables).items():
        draft.write_table(name, table)
    run = draft.seal(
        project, model.record.model_copy(update={"run_id": draft.id, "created": datetime.now(UTC)})
    )
    publish(project, run, "It passed.")
    return run


def test_duckdb_offers_every_table_of_every_run(ran_twice):
    ids = [(run.id,) for run in stored_runs(ran_twice.project)]
    for table in ("panel", "anchors", "roas", "plan", "checks", "runs", "releases"):
        assert ran_twice.sql(f"SELECT DISTINCT run_id FROM {table} ORDER BY 1") == ids
    assert ran_twice.sql("SELECT DISTINCT run_id FROM roas JOIN latest USING (run_id)") == ids[1:]
    for table in published_run(ran_twice.project).table_names:
        ran_twice.sql(f"FROM {table}")


def test_an_analyst_who_holds_the_database_sees_the_new_run_and_keeps_their_own_table(company):
    command = [sys.executable, "-c", ANALYST, company.folder / "out" / "mmm.duckdb"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as analyst:

        def ask(query):
            print(query, file=analyst.stdin, flush=True)
            return analyst.stdout.readline().strip()

        assert ask("SELECT count(DISTINCT run_id) FROM roas") == "1"
        wider = published_run(company.project).table("panel").assign(**{"o'brien <b>": 7})
        run = add_run(company.project, panel=wider, novel=pd.DataFrame({"x": [1]}))
        assert "next run" in update_views(company.project, run.table_names, {})
        assert ask("SELECT count(DISTINCT run_id) FROM roas") == "2"
        assert ask("""SELECT max("o'brien <b>") FROM panel""") == "7"
    assert manual.sync(company.project, print)
    assert company.sql("SELECT answer, x FROM notes, novel") == [(42, 1)]


def test_a_view_is_stored_with_the_columns_that_it_has_now_as_duckdb_1_demands(company):
    def stored_columns():
        return company.sql("SELECT column_count FROM duckdb_views() WHERE view_name = 'plan'")[0][0]

    before, plan = stored_columns(), published_run(company.project).table("plan")
    run = add_run(company.project, plan=plan.assign(novel=1.0))
    assert stored_columns() == before
    assert update_views(company.project, run.table_names, {}) is None and stored_columns() == before + 1


@pytest.mark.parametrize("name", ["moved", "o'brien [2025] a=b é"])
def test_a_moved_folder_shows_its_own_runs_before_any_command(company, name):
    run = add_run(company.project)
    company.folder = company.folder.rename(company.folder.with_name(name))
    assert company.whole_latest() == run.id
    assert company.sql("SELECT count(DISTINCT run_id), count(*) > 0 FROM roas") == [(2, True)]
    assert company.sql("SELECT count(*) > 0 FROM raw_rows") == [(True,)]
    manual.sync(company.project, print)
    with duckdb.connect() as other:
        path = str(company.folder / "out" / "mmm.duckdb").replace("'", "''")
        other.execute(f"ATTACH '{path}' AS mmm (READ_ONLY)")
        assert other.sql("SELECT run_id FROM mmm.latest").fetchall() == [(run.id,)]


def test_a_copy_that_followed_the_link_still_publishes(company):
    latest = company.folder / "out" / "latest"
    source = latest.resolve()
    latest.unlink()
    shutil.copytree(source, latest)
    assert add_run(company.project).id == company.whole_latest()


@pytest.mark.parametrize("fault", ["kill", "full disk"])
def test_a_fault_at_any_step_of_publishing_leaves_one_whole_run(company, fault, monkeypatch):
    class Killed(BaseException):
        pass

    for step in itertools.count():
        calls, rename = itertools.count(), os.replace

        def failing(source, target, step=step, calls=calls, rename=rename):
            if next(calls) == step:
                raise Killed if fault == "kill" else OSError(errno.ENOSPC, "No space left on device")
            rename(source, target)

        before = company.whole_latest()
        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", failing)
            if fault == "kill":  # A killed process clears nothing up.
                patch.setattr("mmm_pipeline.files.remove", lambda path: None)
            try:
                add_run(company.project)
                break
            except (Killed, OSError):
                assert company.whole_latest() == before
        with open_session(company.project):
            assert company.whole_latest() == published_run(company.project).id
    assert step >= 3 and company.whole_latest() == stored_runs(company.project)[-1].id


def test_the_next_run_reports_a_killed_one_and_clears_it_away(company, webhook):
    project = company.configure(gate={"webhook": webhook.url}).project
    killed = Draft.start(project)
    with open_session(project):
        assert not killed.folder.exists()
    assert [(event["status"], event["run_id"]) for event in webhook.events] == [("failed", killed.id)]


def test_a_webhook_that_refuses_gives_a_notice_without_its_address(company, webhook):
    webhook.status = 500
    notice = call_webhook(company.configure(gate={"webhook": webhook.url}).project, "held", "1", ["<!here>"])
    assert "500" in notice and "s3cret" not in notice and "<" not in webhook.events[0]["text"]


def test_a_second_run_waits_and_then_compares_itself_with_the_first(company):
    project, waiting, seen = company.project, threading.Event(), []

    def second():
        with open_session(project, notify=lambda _: waiting.set()) as refit:
            seen.append(refit.previous)

    with project_lock(project):
        thread = threading.Thread(target=second)
        thread.start()
        assert waiting.wait(60) and not seen
        first = add_run(project)
    thread.join()
    assert seen == [first]


def test_each_rollback_goes_one_run_further_back_and_is_recorded(company):
    project = company.project
    first, second, _ = published_run(project), add_run(project), add_run(project)
    assert [manual.roll_back(project, None, "Bad export", print) for _ in range(2)] == [second, first]
    assert company.whole_latest() == first.id and company.sql("SELECT run_id FROM latest") == [(first.id,)]
    assert decisions(project)[-1].reason == "Bad export"
    with pytest.raises(InputError, match="nothing to roll back to"):
        manual.roll_back(project, None, "Again", print)
    with pytest.raises(InputError, match="--reason"):
        manual.roll_back(project, second.id[-6:], " ", print)
    with pytest.raises(InputError, match="was not held"):
        manual.release(project, None, "Why not", print)
    with pytest.raises(InputError, match="no run"):
        find_run(project, "yesterday")
    listed = CliRunner().invoke(app, ["runs", str(company.folder)]).stdout
    assert "published (latest)" in listed and "Restored by a rollback: Bad export" in listed
    assert listed.count("withdrawn") == 2


def test_pruning_spares_the_published_posterior_every_table_and_the_anchors_history(company):
    project = company.project
    first, second, third = published_run(project), add_run(project), add_run(project)
    manual.roll_back(project, first.id, "Bad export", print)
    before = set(company.folder.rglob("*.*"))
    assert manual.prune_posteriors(project, 1, print) == [second.id]
    assert before - set(company.folder.rglob("*.*")) == {
        second.posterior("naive"),
        second.posterior("calibrated"),
    }
    assert third.posterior("calibrated").exists()
    with pytest.raises(InputError, match="mmm rebuild"):
        manual.roll_back(project, second.id, "Try", print)


def test_a_run_from_a_later_release_is_refused_with_the_remedy(company):
    path = company.folder / "out" / "latest" / "run.json"
    record = json.loads(path.read_text())
    path.write_text(json.dumps(record | {"format": record["format"] + 1}))
    with pytest.raises(InputError, match="Upgrade"):
        stored_runs(company.project)


def test_a_damaged_record_of_releases_with_no_copy_is_named_by_its_line(company):
    (company.folder / ".mmm" / "releases.copy.jsonl").unlink()
    with (company.folder / "out" / "releases.jsonl").open("a") as record:
        record.write("{oops")
    with pytest.raises(InputError, match=r"releases\.jsonl, line 2 is damaged"):
        published_run(company.project)


def test_a_run_with_no_room_to_write_says_so_and_leaves_the_last_one(company):
    before = company.whole_latest()
    no_room = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (0, 0))
    _, said = company.mmm("run", expect=1, preexec_fn=no_room)
    assert "cannot be written" in said and "Traceback" not in said and company.whole_latest() == before

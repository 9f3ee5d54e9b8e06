"""The webhook, against receivers that refuse, fail, redirect and hang."""

import json
import os
import random
import re
import shutil
from datetime import UTC, datetime, timedelta

import dagster as dg
import pytest
from mmm_assets import build_definitions
from mmm_assets.launch import execute

from mmm_pipeline.alerts import call_webhook, deliver, load_or_alert, post, watching
from mmm_pipeline.alerts.message import Alert, payload
from mmm_pipeline.alerts.outbox import Outbox
from mmm_pipeline.config import load_project
from mmm_pipeline.errors import InputError
from mmm_pipeline.operations import manual
from mmm_pipeline.refit import open_session
from mmm_pipeline.runs import project_lock, published_run
from tests.support.mock_server import files_with, mock_server, refusing_place
from tests.support.ticks import sensor_tick

SECRET = "Zk3secret9Q"
CHATS = {
    "slack": f"/services/T0001/B0001/{SECRET}",
    "teams": f"/powerautomate/automations/direct/workflows/9f/triggers/manual/paths/invoke?sig={SECRET}",
    "google": f"/v1/spaces/AAAA/messages?key=k&token={SECRET}",
}


@pytest.fixture
def receiver(monkeypatch):
    with mock_server() as server:
        server.url = f"http://{server.place}/{SECRET}"
        monkeypatch.setenv("MMM_WEBHOOK", server.url)
        yield server


@pytest.fixture
def project(unrun, tmp_path):
    return unrun.copy_to(tmp_path / "project").configure(name="acme").project


def taken(receiver):
    return [json.loads(each.body) for each in receiver.requests if each.taken and each.method == "POST"]


def told(receiver):
    return [(event["status"], event["run_id"]) for event in taken(receiver)]


def test_any_other_receiver_gets_the_documented_json(project, receiver):
    assert call_webhook(project, "held", "7", ["TV <b> & co.", "Two."]) is None
    text = "acme: the refit was held. TV &lt;b&gt; &amp; co. Two."
    reasons = ["TV <b> & co.", "Two."]
    assert taken(receiver) == [
        {"text": text, "project": "acme", "status": "held", "run_id": "7", "reasons": reasons}
    ]


@pytest.mark.parametrize(
    ("behaviour", "cause"),
    [
        *((status, str(status)) for status in (404, 429, 500)),
        *(((status, "/login"), "redirect") for status in (302, 303)),
        ((301, f"/{SECRET}"), "redirect"),
        ((307, "http://localhost:{port}/login"), "redirect"),
        ("hang", "no answer"),
        ("trickle", "no answer"),
        ("hang up", "cannot be reached"),
    ],
)
def test_an_alert_that_is_not_taken_is_kept_and_sent_later_once(
    project, receiver, monkeypatch, behaviour, cause
):
    if isinstance(behaviour, tuple):
        behaviour = behaviour[0], behaviour[1].format(port=receiver.server_port)
    receiver.behaviour, receiver.by_path = behaviour, {"/login": 200}
    with monkeypatch.context() as patch:
        if cause == "no answer":
            patch.setattr(post, "TIMEOUT_SECONDS", 0.3)
        notice = call_webhook(project, "held", "7", ["Why."])
    assert cause in notice and "kept" in notice and SECRET not in notice
    assert not any(each.taken for each in receiver.requests)
    receiver.behaviour = 200
    assert [deliver(project), deliver(project), call_webhook(project, "held", "7", ["Why."])] == [None] * 3
    assert told(receiver) == [("held", "7")]
    assert len({each.headers["Idempotency-Key"] for each in receiver.requests}) == 1
    assert files_with(project.folder, SECRET) == []


@pytest.mark.parametrize("status", [301, 307, 308])
def test_a_receiver_that_has_moved_gets_the_whole_alert(project, receiver, status):
    receiver.behaviour, receiver.by_path = (status, "/new"), {"/new": 200}
    assert call_webhook(project, "held", "7", ["Why."]) is None
    assert told(receiver) == [("held", "7")]


@pytest.mark.parametrize(
    "typed", ["http://{}/{}", "https://{}/{}", "{}/{}", "htps://{}/{}", "http://[{}/{}", "http:/{}/{}"]
)
def test_alerts_outlast_an_address_that_is_down_mistyped_or_unset(project, receiver, monkeypatch, typed):
    with refusing_place() as place, monkeypatch.context() as patch:
        patch.setenv("MMM_WEBHOOK", typed.format(place, SECRET))
        notices = [call_webhook(project, "failed", run, ["Why."]) for run in "21"] + [deliver(project)]
        patch.delenv("MMM_WEBHOOK")
        deliver(project)
    assert all("kept" in notice and SECRET not in notice for notice in notices)
    assert manual.sync(project, pytest.fail)
    assert told(receiver) == [("failed", "2"), ("failed", "1")]


def test_a_mistyped_address_is_noticed_before_there_is_an_alert(project, monkeypatch):
    monkeypatch.setenv("MMM_WEBHOOK", f"127.0.0.1/{SECRET}")
    notices = []
    with open_session(project, notify=notices.append):
        assert any("MMM_WEBHOOK" in notice and SECRET not in notice for notice in notices)


def test_an_alert_is_sent_though_it_cannot_be_stored_or_its_file_is_damaged(project, receiver):
    outbox = Outbox(project.state)
    project.state.mkdir(exist_ok=True)
    outbox.folder.touch()
    assert call_webhook(project, "failed", "7", ["The disk is full: caf\udce9.csv"]) is None
    outbox.folder.unlink()
    outbox.folder.mkdir()
    (outbox.folder / "8-held.json").write_bytes(b'{"project": "ac')
    assert deliver(project) is None
    assert told(receiver) == [("failed", "7"), ("failed", None)]


def test_a_run_killed_at_any_point_after_its_folder_is_stored_is_reported_once(
    company, receiver, monkeypatch, tmp_path
):
    """A copy of the folder in mid-run is what a kill at that moment leaves."""
    with company.export(101).editing("data/sales.csv") as sales:
        sales.loc[sales.index[-1], "revenue"] *= 10
    killed, add = {}, Outbox.add

    def kill(moment):
        killed[moment] = company.copy_to(tmp_path / moment).project

    def add_between_kills(*arguments):
        kill("held")
        add(*arguments)
        kill("queued")

    with monkeypatch.context() as patch, open_session(company.project) as refit:
        patch.setattr(Outbox, "add", add_between_kills)
        refit.on_step = lambda stage: stage == "mlflow_runs" and kill("stored")
        run = execute(refit).run
    killed["ended"] = company.project
    assert told(receiver) == [("held", run.id)]
    for moment, statuses in {"stored": ["failed"], "held": ["held"], "queued": ["held"], "ended": []}.items():
        receiver.requests.clear()
        for _ in range(2):
            with open_session(killed[moment]):
                pass
        assert told(receiver) == [(status, run.id) for status in statuses], moment


def test_a_run_that_is_alive_or_was_published_before_it_died_raises_no_alert(company, receiver):
    project = company.project
    with project_lock(project), watching(project, "alive"):
        Outbox(project.state).mark(published_run(project).id).touch()
        deliver(project, locked=False)
    deliver(project, locked=False)
    assert told(receiver) == [] and Outbox(project.state).marked() == []


def test_the_sensor_reports_a_run_that_never_started_and_tries_again_after_a_pause(project, receiver):
    definitions, receiver.behaviour = build_definitions(project.folder), 503
    with dg.DagsterInstance.ephemeral() as instance:

        def tick():
            sensor_tick(definitions.get_repository_def(), instance)
            return len(receiver.requests)

        run = instance.create_run_for_job(definitions.resolve_job_def("refit"))
        instance.report_run_failed(run)
        assert [tick(), tick()] == [1, 1]
        (file,) = Outbox(project.state).folder.glob("*.json")
        os.utime(file, (0, file.stat().st_mtime - 120))
        receiver.behaviour = 200
        assert [tick(), tick()] == [2, 2]
    assert f"{run.run_id} could not start" in taken(receiver)[0]["text"]


@pytest.mark.parametrize(("slip", "at_once"), [("shedule: {}\n", True), ("schedule: [\n", False)])
def test_a_slip_in_the_settings_reaches_the_webhook_that_they_name(
    project, receiver, monkeypatch, slip, at_once
):
    monkeypatch.delenv("MMM_WEBHOOK")
    file = project.folder / "mmm.yaml"
    sound = f"{file.read_text()}gate:\n  webhook: {receiver.url}\n"
    file.write_text(sound + slip)
    with pytest.raises(InputError):
        load_or_alert(project.folder, pytest.fail)
    assert len(taken(receiver)) == at_once
    file.write_text(sound)
    deliver(load_project(project.folder))
    (event,) = taken(receiver)
    assert "mmm.yaml, line" in event["text"]
    shutil.rmtree(project.folder)
    monkeypatch.setenv("MMM_WEBHOOK", receiver.url)
    with pytest.raises(InputError):
        load_or_alert(project.folder, pytest.fail)
    assert not project.folder.exists()


def shown_in(chat, body):
    """The text that the chat shows, once the body is seen to have the form that its documentation gives."""
    if chat == "slack":
        (block,) = body["blocks"]
        assert (block["type"], block["text"]["type"], body["mrkdwn"]) == ("section", "plain_text", False)
        assert 1 <= len(block["text"]["text"]) <= 3000 and "<" not in body["text"]
        return block["text"]["text"]
    if chat == "teams":
        (attachment,) = body["attachments"]
        assert body["type"] == "message" and attachment["content"]["type"] == "AdaptiveCard"
        assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
        ((run,),) = (block["inlines"] for block in attachment["content"]["body"])
        assert run["type"] == "TextRun"
        return run["text"]
    assert list(body) == ["text"]
    return re.fullmatch(r"```([^`]*)```", body["text"])[1]


@pytest.mark.parametrize("chat", CHATS)
def test_a_chat_shows_users_text_as_text_and_within_its_limit(project, receiver, monkeypatch, chat):
    monkeypatch.setenv("MMM_WEBHOOK", f"http://{receiver.place}{CHATS[chat]}")
    pieces = [
        "<!channel>",
        "<users/all>",
        "<at>All</at>",
        "@here",
        "[a](https://a.example)",
        "<https://a.example|b>",
    ]
    pieces += ["```", "*", "&", '"', "\\", "\x01", "\n", "🎉", "広告", "www.a.example"]
    draw = random.Random(1)
    for number in range(40):
        used = draw.sample(pieces, draw.choice([1, 1, 4]))
        count, length = draw.choice([(1, 3), (1, 20_000), (3_000, 1)])
        reasons = ["tv_brand doubled.", *("".join(draw.choices(used, k=length)) for _ in range(count))]
        assert call_webhook(project, "held", str(number), reasons) is None
        assert len(receiver.requests[-1].body) <= 28_000
        shown = shown_in(chat, taken(receiver)[-1])
        assert "acme: the refit was held. tv_brand doubled." in shown
        assert not re.search(r"[<>]|://|www\.|@\w", shown)


def test_a_late_alert_says_when_it_was_raised():
    raised = datetime.now(UTC) - timedelta(days=2)
    alert = Alert(project="acme", status="held", run_id="7", reasons=("Why.",), raised_at=raised)
    assert f"held on {raised:%Y-%m-%d}" in payload(alert, "http://127.0.0.1/")["text"]

import csv
import io
import subprocess
import sys

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from mmm_pipeline.cli.main import app
from mmm_pipeline.config import load_project
from mmm_pipeline.errors import InputError
from mmm_pipeline.ledger import Row, add_rows, read_rows, retire_row

TABLE = (
    "Our tests\n\nID,Channel,Metric,Estimate,SE,Start,End,Status,Notes,Ticket\n"
    'old,tv,roas,2.50,0.4,18/03/2024,14/04/2024,,"Télé\nsaid ""yes""",007\n'
    "other,search,roas,1.5,0.25,,,live,,008\n"
    "\nExported by finance\n"
)
NEW = ("--id", "new", "--channel", "tv", "--metric", "roas", "--estimate", "2.947", "--se", "0.5")
SAVED = {
    "plain": ("utf-8", TABLE),
    "excel": ("utf-8", "\ufeff" + TABLE.replace("\n", "\r\n")),
    "european": ("cp1252", TABLE.replace(",", ";").replace(".", ",")),
    "unicode text": ("utf-16", TABLE.replace(",", "\t")),
    "no last newline": ("utf-8", TABLE.partition("\n\nExported")[0]),
}


@pytest.fixture
def path(project):
    path = project.folder / "anchors.csv"
    path.write_text(TABLE, encoding="utf-8")
    return path


@pytest.fixture
def anchors(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    return lambda *arguments, **options: CliRunner().invoke(
        app, ["anchors", *arguments], catch_exceptions=False, **options
    )


@pytest.mark.parametrize("form", SAVED)
def test_adding_inserts_one_line_in_the_files_own_style(project, path, anchors, form):
    encoding, text = SAVED[form]
    path.write_bytes(text.encode(encoding))
    anchors("add", *NEW)
    lines = path.read_bytes().decode(encoding).splitlines(keepends=True)
    added = lines.pop(6)
    assert "".join(lines).removesuffix("\n") == text.removesuffix("\n")
    assert ("2,9470" if form == "european" else "2.9470") in added
    assert added.endswith("\r\n") == (form == "excel")
    assert read_rows(project)[-1].number("estimate") == 2.947


@pytest.mark.parametrize("form", SAVED)
def test_retiring_changes_one_cell(path, anchors, form):
    encoding, text = SAVED[form]
    path.write_bytes(text.encode(encoding))
    anchors("retire", "other")
    assert path.read_bytes() == text.replace("live", "retired").encode(encoding)


@settings(
    max_examples=25,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    note=st.text('ab ,;"\n\t=+@é', min_size=1).map(str.strip).filter(bool),
    estimate=st.floats(1e-9, 1e12),
    form=st.sampled_from(list(SAVED)),
)
def test_any_row_reads_back_as_given_and_leaves_the_others_alone(project, path, note, estimate, form):
    encoding, text = SAVED[form]
    path.write_bytes(text.encode(encoding))
    before = [row.fields for row in read_rows(project)]
    fields = {
        "id": "x",
        "channel": "tv",
        "metric": "roas",
        "estimate": estimate,
        "spend": 1.234,
        "owner": note,
    }
    add_rows(project, [Row(fields, "new")], lambda rows: None)
    retire_row(project, "x")
    assert [row.fields for row in read_rows(project)] == [*before, fields | {"status": "retired"}]


def test_text_that_a_spreadsheet_would_run_is_written_as_text(project, path, anchors):
    anchors("add", *NEW, "--set", "notes==1+1")
    assert ",'=1+1," in path.read_text()
    assert read_rows(project)[-1].text("notes") == "=1+1"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--id", "OLD"), "is taken"),
        (("--channel", "radio"), "is not in the spend data"),
        (("--start", "2024-03-18", "--end", "2024-04-14"), "double counting"),
        (("--metric", "lift"), "needs spend"),
        (("--estimate", "two"), 'estimate: "two" is not a number'),
        (("--set", "widn=2"), 'looks like "widen"'),
        (("--from", "absent.csv"), "cannot be opened"),
    ],
)
def test_a_refused_row_leaves_the_file_untouched(path, anchors, options, message):
    with pytest.raises(InputError, match=message):
        anchors("add", *NEW, *options)
    assert path.read_text() == TABLE
    assert not list(path.parent.glob(".anchors*"))


def test_options_complete_a_row_from_standard_input(project, path, anchors):
    piped = "id,channel,metric,estimate,se,start,end,spend\nq3,tv,lift,60000,12000,2024-09-02,2024-10-13,\n"
    anchors("add", "--from", "-", "--spend", "30,000", input=piped)
    assert read_rows(project)[-1].number("spend") == 30_000


def test_the_first_anchor_makes_the_table_and_names_it_in_the_settings(project, anchors):
    file = project.folder / "mmm.yaml"
    file.write_text(file.read_text().replace("anchors: anchors.csv\n", "# A comment"))
    anchors("add", *NEW)
    assert file.read_text().endswith("# A comment\nanchors: anchors.csv\n")
    assert [row.id for row in read_rows(load_project(project.folder))] == ["new"]


def test_the_first_anchor_uses_the_drafts_commented_line_and_says_so(project, anchors):
    file = project.folder / "mmm.yaml"
    meant = file.read_text().replace("anchors.csv\n", "anchors.csv  # results\n# margin: 0.4\n")
    file.write_text(meant.replace("anchors:", "# anchors:"))
    assert "mmm.yaml now has the line" in anchors("add", *NEW).stderr
    assert file.read_text() == meant


def test_a_workbook_is_never_rewritten(path, anchors):
    book = io.BytesIO()
    pd.DataFrame([{"id": "old", "channel": "search", "metric": "roas", "estimate": 2}]).to_excel(
        book, index=False
    )
    path.write_bytes(book.getvalue())
    for arguments in (("add", *NEW), ("retire", "old")):
        with pytest.raises(InputError, match="yourself"):
            anchors(*arguments)
    assert path.read_bytes() == book.getvalue()


def test_retiring_mends_a_table_that_is_refused(path, anchors):
    path.write_text(TABLE.replace("0.25", "-1"))
    with pytest.raises(InputError, match="se must be above zero"):
        anchors("list")
    anchors("retire", "other", "--reason", "mistyped")
    listed = list(csv.DictReader(io.StringIO(anchors("--csv").stdout)))
    assert [(row["status"], row["notes"][:17]) for row in listed][1] == ("retired", "Retired: mistyped")


def test_history_shows_what_each_revision_changed(path, anchors):
    anchors("add", *NEW)
    anchors("retire", "new")
    added, changed = csv.DictReader(io.StringIO(anchors("history", "--id", "new", "--csv").stdout))
    assert (added["event"], changed["changes"]) == ("added", "status: live -> retired")
    assert added["revision"] != changed["revision"]


def test_the_table_can_be_listed_while_the_data_are_broken(project, path, anchors):
    (project.folder / "data.csv").unlink()
    result = anchors(str(project.folder))
    assert "2024-03-18" in result.stdout
    assert "not checked against the data" in result.stderr


def test_commands_that_run_at_once_lose_no_row_and_load_no_sampler(project, path):
    script = (
        "import sys; from mmm_pipeline.cli.main import app; app(standalone_mode=False); "
        "assert not {'pymc', 'mlflow'} & set(sys.modules)"
    )
    command = [sys.executable, "-c", script, "anchors", "add", project.folder, *NEW]
    running = [subprocess.Popen([*command, "--id", name, "--estimate", name]) for name in "123"]
    assert [process.wait() for process in running] == [0, 0, 0]
    assert sorted(row.id for row in read_rows(project)) == ["1", "2", "3", "old", "other"]


def test_a_holdout_typed_with_a_minus_is_added_with_a_warning_and_then_held(path, anchors):
    slip = ("--metric", "lift", "--estimate", "-60000", "--se", "10000", "--spend", "30000")
    assert (
        "Check its sign" in anchors("add", *NEW, *slip, "--start", "2024-09-02", "--end", "2024-10-13").stderr
    )
    assert CliRunner().invoke(app, ["check"]).exit_code == 3

"""Stored files that are cut short, emptied, garbled or deleted."""

import random
import shutil

import duckdb
import pytest
import typer

from mmm_pipeline import what_if
from mmm_pipeline.cli.refit import storage_faults
from mmm_pipeline.errors import DamagedFile, InputError
from mmm_pipeline.ledger.history import read_history
from mmm_pipeline.model import Fit
from mmm_pipeline.operations import manual
from mmm_pipeline.operations.damage import comparison_checks
from mmm_pipeline.operations.status import status_of
from mmm_pipeline.refit import open_session
from mmm_pipeline.runs import decisions, published_run, stored_runs
from tests.operations.test_storage import add_run

HARMS = ("cut", "empty", "garble", "delete")


def harm(path, how):
    content, half = path.read_bytes(), path.stat().st_size // 2
    garbled = content[:half] + random.Random(0).randbytes(24) + content[half + 24 :]
    path.unlink()
    if how != "delete":
        path.write_bytes({"cut": content[:half], "empty": b"", "garble": garbled}[how])


def file(company, pattern):
    return sorted(company.folder.glob(pattern))[-1]


def sync(company):
    said = []
    return manual.sync(company.project, said.append), " ".join(said)


def kept(company):
    return [path.read_bytes() for path in (company.project.state / "damaged").glob("*")]


def as_first_release(company):
    """It stored neither checksums nor copies of the records."""
    for path in (*company.folder.rglob("SHA256SUMS"), *company.folder.rglob("*.copy.jsonl")):
        path.unlink()


@pytest.mark.parametrize("how", HARMS)
def test_sync_makes_again_exactly_what_can_be_made_again(company, how):
    patterns = (
        "out/releases.jsonl",
        ".mmm/anchors.jsonl",
        "out/runs/*/plan.csv",
        "out/runs/*/inputs/anchors.json",
    )
    exact = {path: path.read_bytes() for path in (file(company, pattern) for pattern in patterns)}
    others = ("out/runs/*/inputs/panel.nc", ".mmm/raw/v1/weekly/*", ".mmm/raw/v1/rows/*", ".mmm/views.json")
    queries = [f"SELECT count(*), round(sum(value)) FROM {view}" for view in ("raw_weekly", "raw_rows")]
    before = list(map(company.sql, queries))
    for path in (*exact, *(file(company, pattern) for pattern in others)):
        harm(path, how)
    harmed = {path.read_bytes() for path in exact if path.exists()}
    status = status_of(company.folder)
    assert status.state == "damaged" and "releases.jsonl" in status.detail and "mmm sync" in status.detail

    well, said = sync(company)
    assert well and all(path.name in said for path in exact)
    assert {path: path.read_bytes() for path in exact} == exact and harmed <= set(kept(company))
    assert list(map(company.sql, queries)) == before and company.whole_latest()
    assert status_of(company.folder).state == "published" and sync(company) == (True, "")


def test_the_report_and_its_plots_come_back_as_they_were(company):
    pages = [company.folder / "out" / "latest" / name for name in ("report.html", "plots/roas.svg")]

    def lines():  # In any order, since the table of checks is sorted by status.
        return [sorted(path.read_bytes().splitlines()) for path in pages]

    before = lines()
    for path in (*pages, company.folder / "out/latest/plan.xlsx"):
        harm(path, "cut")
    assert sync(company)[0] and lines() == before


def test_a_run_leaves_a_page_that_a_person_edited(company):
    (edited := company.folder / "out/latest/plan.csv").write_text("channel,planned_spend\n")
    with open_session(company.project) as refit:
        assert refit.previous == published_run(company.project)
    assert edited.read_text() == "channel,planned_spend\n"


@pytest.mark.parametrize(("how", "old"), [("garble", False), ("cut", True)])
def test_a_damaged_posterior_is_named_and_then_fitted_again(company, how, old):
    if old:
        as_first_release(company)
    before = what_if(company.folder).plan
    harm(file(company, "out/runs/*/posteriors/calibrated.nc"), how)
    with pytest.raises(DamagedFile, match=r"calibrated\.nc is damaged.*mmm sync"):
        what_if(company.folder)
    assert status_of(company.folder).state == "damaged" and sync(company)[0]
    assert what_if(company.folder).plan.equals(before)


def test_a_refit_with_other_answers_does_not_stand_in_for_a_lost_posterior(company):
    roas = published_run(company.project).table("roas")
    run = add_run(company.project, roas=roas.assign(roas=roas["roas"] * 2))
    run.posterior("naive").unlink()
    well, said = sync(company)
    assert not well and "naive.nc" in said and not run.posterior("naive").exists()


def test_a_saved_fit_that_is_cut_short_is_named(company):
    harm(path := file(company, "out/runs/*/posteriors/naive.nc"), "cut")
    with pytest.raises(DamagedFile, match=r"naive\.nc is damaged"):
        Fit.load(path)


def test_the_weekly_run_goes_on_past_damage_and_is_compared_with_the_published_one(company, refit):
    first, history = published_run(company.project), read_history(company.project)
    patterns = (
        ".mmm/raw/v1/weekly/*",
        ".mmm/views.json",
        "out/mmm.duckdb",
        "out/releases.jsonl",
        ".mmm/anchors.jsonl",
    )
    for pattern in (*patterns, "out/runs/*/posteriors/calibrated.nc"):
        harm(file(company, pattern), "cut")
    outcome = refit(company.export(101))
    assert (outcome.action, outcome.run.record.compared_with) == ("published", first.id)
    assert first.id in set(outcome.run.table("track_record_weeks")["model_run"])
    assert outcome.run.table("checks")["detail"].str.contains("weekly/000001.*damaged").any()
    assert read_history(company.project) == history
    assert company.sql("SELECT count(DISTINCT run_id) FROM roas") == [(2,)]
    assert company.sql("SELECT count(DISTINCT load) FROM raw_weekly") == [(1,)]
    assert sync(company) == (True, "")


def test_a_run_with_nothing_left_to_compare_with_is_held_until_a_person_releases_it(company, refit):
    lost = published_run(company.project)
    shutil.rmtree(company.folder / "out" / "runs")
    well, said = sync(company)
    assert not well and lost.id in said and status_of(company.folder).state == "damaged"
    with pytest.raises(DamagedFile, match=lost.id):
        what_if(company.folder)
    outcome = refit(company)
    assert outcome.held and outcome.run.record.failed_checks == ("comparison",)
    assert manual.release(company.project, None, "Looked over", print) == outcome.run
    assert status_of(company.folder).state == "published" and sync(company) == (True, "")


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize("name", ["run.json", "inputs/settings.json", "parquet/plan.parquet"])
def test_a_published_run_that_cannot_be_mended_gives_way_openly_to_the_one_before(company, name, old):
    first, second = published_run(company.project), add_run(company.project)
    if old:
        as_first_release(company)
    harm(second.folder / name, "cut")
    with open_session(company.project) as refit:
        (check,) = comparison_checks(company.project, refit.previous)
    assert refit.previous == first and check.status == "review" and f"{second.id}/{name}" in check.detail
    assert company.sql("SELECT count(*) > 0 FROM plan JOIN runs USING (run_id)") == [(True,)]
    assert manual.roll_back(company.project, None, "Damaged", print) == first
    with pytest.raises(InputError, match=r"(?i)damaged|missing"):
        manual.release(company.project, second.id, "Try", print)
    well, said = sync(company)
    assert not well and name in said and "backup" in said and company.whole_latest() == first.id
    shutil.rmtree(second.folder)
    assert sync(company) == (True, "")


@pytest.mark.parametrize("lines", [0, 1])
def test_a_record_that_lost_lines_and_has_no_copy_still_knows_the_published_run(company, lines):
    run = add_run(company.project)
    as_first_release(company)
    record = company.folder / "out" / "releases.jsonl"
    record.write_text("".join(record.read_text().splitlines(True)[:lines]))
    assert status_of(company.folder).state == "damaged"
    with open_session(company.project) as refit:
        assert refit.previous == run
    assert company.whole_latest() == decisions(company.project)[-1].run_id == run.id


def test_a_run_of_the_first_release_is_whole_whatever_people_put_beside_it(company):
    as_first_release(company)
    shutil.copy(company.folder / "out/latest/plan.csv", company.folder / "out/latest/my plan.csv")
    before = {path: path.read_bytes() for path in company.folder.glob("out/runs/**/*.*")}
    assert status_of(company.folder).state == "published" and sync(company) == (True, "")
    assert {path: path.read_bytes() for path in company.folder.glob("out/runs/**/*.*")} == before


@pytest.mark.parametrize("how", HARMS)
def test_a_damaged_database_is_kept_and_made_again(company, how):
    harm(path := company.folder / "out" / "mmm.duckdb", how)
    damaged = [path.read_bytes()] if path.exists() else []
    assert "mmm.duckdb" in status_of(company.folder).detail
    assert ("tables of your own" in sync(company)[1]) == (how != "delete") and kept(company) == damaged
    assert company.sql("SELECT run_id FROM latest") == [(stored_runs(company.project)[0].id,)]


def test_a_database_that_only_duckdb_2_opens_is_converted_with_the_analysts_tables(company):
    storage = "SELECT tags['storage_version'] FROM duckdb_databases() WHERE database_name = 'mmm'"
    assert company.sql(storage) == [("v1.0.0+",)]
    path = company.folder / "out" / "mmm.duckdb"
    source = path.rename(path.with_name("source.duckdb"))
    with duckdb.connect(path) as database:
        database.execute(f"ATTACH '{source}' AS source; COPY FROM DATABASE source TO mmm")
        database.execute("CREATE TABLE notes AS SELECT 42 AS answer; CREATE VIEW mine AS FROM notes, latest")
    assert company.sql(storage) != [("v1.0.0+",)]
    assert sync(company) == (True, "") and company.sql(storage) == [("v1.0.0+",)]
    assert company.sql("SELECT answer, run_id FROM mine") == [(42, company.whole_latest())]


def test_a_damaged_note_of_the_last_failure_still_counts_as_one(company):
    (company.project.state / "failure.json").write_text('{"failed_at": "20')
    assert status_of(company.folder).state == "failed"


@pytest.mark.parametrize(("kind", "raised"), [(ValueError, ValueError), (OSError, typer.Exit)])
def test_errors_that_cause_one_another_are_still_reported(kind, raised):
    wrapper, error = RuntimeError(), kind()
    wrapper.__cause__, error.__context__ = error, wrapper
    with pytest.raises(raised), storage_faults():
        raise error

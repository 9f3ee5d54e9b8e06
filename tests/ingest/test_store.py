"""The record of loads."""

from dataclasses import replace

import duckdb
import pandas as pd
import pytest

from mmm_pipeline.errors import InputError
from mmm_pipeline.ingest import raw_views, read_project, record_load


def load(project):
    return record_load(project, read_project(project))


def view(project, name):
    return duckdb.read_parquet(str(raw_views(project)[name] / "*.parquet")).to_arrow_table().to_pandas()


def statuses(findings):
    return {check.check: check.status for check in findings.checks}


def test_raw_rows_keep_their_file_row_and_load_time(folder):
    project = folder.project(spend=folder.long)
    load(project)
    ads = view(project, "raw_rows").query("file == 'ads.csv'").sort_values("row")
    assert (list(ads.value), list(ads.label)) == (list(folder.ads.cost), list(folder.ads.platform))
    assert list(ads.row[:2]) == [2, 3]
    assert (pd.Timestamp.now("UTC") - ads.loaded_at.max()).total_seconds() < 600


def test_loading_again_writes_nothing(folder):
    project = folder.project()
    load(project)
    written = {path: path.stat().st_mtime_ns for path in project.state.rglob("*.parquet")}
    assert statuses(load(project)) == {"reconciliation": "pass", "restatements": "pass"}
    assert {path: path.stat().st_mtime_ns for path in project.state.rglob("*.parquet")} == written


def test_a_new_drop_stores_only_its_own_rows_and_restates_nothing(folder):
    project = folder.write(drop1=folder.ads[:210]).project(spend=folder.long | {"file": "drop*.csv"})
    load(project)
    folder.write(drop2=folder.ads[210:])
    assert load(project).tables["restatements"].empty
    assert len(view(project, "raw_rows").query("measure == 'spend'")) == len(folder.ads)


def test_a_drop_is_stored_once_whatever_it_is_read_with(folder):
    early, late = folder.ads[:210], folder.ads[210:]
    files = folder.write(drop1=early.sort_values("platform"), drop2=late)
    project = files.project(spend=folder.long | {"file": "drop*.csv"})
    load(project)
    folder.write(drop1=early.sort_values("platform", ascending=False))
    load(project)
    assert len(view(project, "raw_rows").query("file == 'drop2.csv'")) == len(late)


def test_restated_sales_are_used_and_the_old_figures_stay_on_record(folder):
    project, old = folder.project(), folder.sales.revenue[15]
    load(project)
    folder.write(sales=folder.sales.replace(old, 111.0))
    for findings in (load(project), load(project)):
        [change] = findings.tables["restatements"].itertuples()
        assert (str(change.week.date()), change.previous, change.current) == ("2024-04-15", old, 111)
        assert statuses(findings)["restatements"] == "review"
    assert {old, 111} <= set(view(project, "raw_rows").value)
    folder.write(sales=folder.sales)
    load(project)
    assert list(view(project, "raw_restatements").sort_values("load").previous) == [old, 111]


def test_every_unit_of_spend_is_accounted_for(folder):
    folder.write(drop1=folder.ads[:210], drop2=folder.ads[189:-3])
    rules = {"channel_column": "campaign", "channels": {"search": "Brand"}, "where_not": {"platform": "meta"}}
    findings = load(folder.project(spend=folder.long | rules | {"file": "drop*.csv"}))
    spend = findings.tables["reconciliation"].set_index("measure").loc["spend"]
    expected = {"in_files": 146 * 35, "filtered": 146 * 5, "superseded": 7 * 30, "unmapped": 139 * 20}
    expected |= {"outside_period": 6 * 10, "in_panel": 133 * 10}
    assert spend[list(expected)].to_dict() == pytest.approx(expected)
    assert statuses(findings)["reconciliation"] == "pass"


def test_a_panel_that_lost_money_fails_reconciliation(folder):
    reading = folder.read()
    damaged = replace(reading, panel=replace(reading.panel, spend=reading.panel.spend * 0.999))
    assert statuses(record_load(folder.project(), damaged))["reconciliation"] == "fail"


def test_the_limit_on_rows_counts_every_file_of_a_glob(folder, monkeypatch):
    monkeypatch.setattr("mmm_pipeline.ingest.files.MAX_ROWS", len(folder.ads) - 1)
    files = folder.write(drop1=folder.ads[:210], drop2=folder.ads[210:])
    with pytest.raises(InputError, match="past the limit"):
        load(files.project(spend=folder.long | {"file": "drop*.csv"}))

"""Sources are read one at a time, and can be stored until the panel is made from them."""

import pickle

import pytest

from mmm_pipeline.errors import InputError
from mmm_pipeline.ingest import combine_sources, read_project, read_source


def test_stored_sources_give_the_same_reading_in_any_order(folder):
    project = folder.project(spend=[folder.wide, folder.long])
    read = [read_source(project, key) for key in project.settings.sources]
    stored = [pickle.loads(pickle.dumps(each)) for each in read]
    assert [each.fingerprint for each in stored] == [each.fingerprint for each in read]
    combined, whole = combine_sources(project.settings, reversed(stored)), read_project(project)
    assert (combined.panel.fingerprint, combined.notices) == (whole.panel.fingerprint, whole.notices)


def test_making_a_panel_leaves_no_notice_behind_in_its_sources(folder):
    folder.sales.loc[3, "revenue"] = -5
    project = folder.write(sales=folder.sales).project()
    sources = [read_source(project, key) for key in project.settings.sources]
    assert "sales are negative" in " ".join(combine_sources(project.settings, sources).notices)
    without_that_week = folder.project(exclude_weeks=[folder.weeks[3]]).settings
    assert combine_sources(without_that_week, sources).notices == ()


def test_a_fingerprint_follows_the_figures_and_how_they_are_read(folder):
    def fingerprint(**sales):
        return read_source(folder.project(sales=sales), "sales").fingerprint

    first = fingerprint()
    folder.write(sales=folder.sales, media=folder.media[:-1])
    assert fingerprint() == fingerprint(asset="dwh/weekly") == first
    assert first not in (fingerprint(missing="zero"), fingerprint(end=folder.weeks[-2]))
    folder.sales.loc[3, "revenue"] += 0.01
    folder.write(sales=folder.sales)
    assert fingerprint() != first


def test_an_asset_key_has_no_empty_part(folder):
    with pytest.raises(InputError, match=r"sales\.asset: a Dagster asset key is one or more names"):
        folder.project(sales={"asset": "dwh//weekly"})

"""Reading a declared design, from geos whose true returns are planted."""

from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

import dagster as dg
import numpy as np
import pandas as pd
import pytest
import yaml
from mmm_assets import build_definitions
from pytest import approx
from scipy.linalg import hadamard
from scipy.signal import lfilter

from mmm_pipeline.config import load_project
from mmm_pipeline.errors import InputError
from mmm_pipeline.experiments import read_declared_tests, readout_findings
from mmm_pipeline.experiments.factorial.regression import Regression
from mmm_pipeline.ingest import read_project
from mmm_pipeline.ledger import GeoDesign, read_ledger, retire_row

CHANNELS, ROAS = ("radio", "search", "tv"), np.array([1.0, 4.0, 2.5])
GEOS = ("NA", "NO", "007", "A+B", *(f"g{i}" for i in range(4, 32)))
WEEKS, TESTED = pd.date_range("2024-01-01", periods=60, freq="7D"), slice(48, 56)
DESIGN = GeoDesign(
    GEOS,
    CHANNELS,
    date(2024, 12, 2),
    date(2025, 1, 26),
    date(2025, 2, 9),
    1 + 0.5 * hadamard(32)[:, [1, 2, 4]],
)


@dataclass
class Geos:
    """`delivered` are the multiples that were spent, and `demand` is each geo's own during the test."""

    folder: Path
    delivered: np.ndarray = field(default_factory=DESIGN.multiples.copy)
    demand: np.ndarray | float = 1.0
    design: GeoDesign = DESIGN
    weeks: int = 60

    def table(self):
        rng = np.random.default_rng(0)
        size, season = rng.lognormal(10, 0.5, 32), 1 + 0.2 * np.sin(np.arange(60) / 8)[:, None]
        spend = 0.03 * (season * size)[..., None] * rng.lognormal(0, 0.03, (60, 32, 3))
        spend[TESTED] *= self.delivered
        base = season * size * rng.lognormal(0, 0.01, (60, 32))
        base[TESTED] *= self.demand
        sales = base + lfilter([0.7], [1, -0.3], spend @ ROAS, axis=0)
        columns = {"sales": sales.ravel(), **dict(zip(CHANNELS, spend.reshape(-1, 3).T, strict=True))}
        index = pd.MultiIndex.from_product([WEEKS, GEOS], names=["week", "geo"])
        return pd.DataFrame(columns, index).round(2).reset_index()[: 32 * self.weeks]

    def write(self, geo_sales=None, **test):
        """A geo model, or with `geo_sales` a national one."""
        table, by_geo = self.table(), {} if geo_sales else {"geo": "geo"}
        table.to_csv(self.folder / "geos.csv", index=False)
        modelled = table.drop(columns="geo").groupby("week", as_index=False).sum() if geo_sales else table
        modelled.to_csv(self.folder / "data.csv", index=False)
        self.design.to_frame().to_csv(self.folder / "q1.csv", index=False)
        source = {"file": "data.csv", "date": "week", **by_geo}
        rules = {"tests": [{"id": "q1", "design_file": "q1.csv", **test}]}
        if geo_sales:
            rules["geo_sales"] = {"date": "week", "geo": "geo", "outcome": "sales", **geo_sales}
        settings = {
            "sales": source | {"outcome": "sales"},
            "spend": [source | {"channels": list(CHANNELS)}],
            "experiments": rules,
        }
        (self.folder / "mmm.yaml").write_text(yaml.safe_dump(settings))
        return load_project(self.folder)


def read(project):
    panel = read_project(project).panel
    readouts = read_declared_tests(project, panel=panel)
    ledger = read_ledger(project, panel, record=True, readouts=[each.fields for each in readouts])
    return ledger, readout_findings(readouts)


def errors(ledger):
    """In standard errors."""
    return np.array([(a.estimate - ROAS[CHANNELS.index(a.channels[0])]) / a.se for a in ledger.live])


def doubts(*found):
    return {check.check: check for each in found for check in each.checks if check.status != "pass"}


@pytest.mark.parametrize(
    "geo_sales", [None, {"file": "geos.csv"}, {"file": "geos.csv", "channels": list(CHANNELS)}]
)
def test_a_declared_design_gives_one_anchor_a_channel(tmp_path, geo_sales):
    ledger, findings = read(Geos(tmp_path).write(geo_sales))
    assert [anchor.id for anchor in ledger.live] == ["q1_radio", "q1_search", "q1_tv"]
    assert np.abs(errors(ledger)).max() < 3
    assert not doubts(ledger, findings)
    for anchor in ledger.live:
        assert anchor.se < 0.15
        assert (anchor.spend_low, anchor.spend_high) == approx((0.5, 1.5), abs=0.1)
        assert (anchor.recorded, len(anchor.correlations)) == ("both", 2)
    totals = findings.tables["readout_paths"].groupby("id")["cumulative"].last()
    assert totals.to_numpy() == approx(findings.tables["readouts"]["lift"])


def test_daily_sales_give_the_same_results_as_weekly_ones(tmp_path):
    geos = Geos(tmp_path)
    weekly = read(geos.write({"file": "geos.csv", "channels": list(CHANNELS)}))[0].live
    table = geos.table().set_index(["week", "geo"]).div(7).reset_index()
    days = pd.concat(table.assign(week=table["week"] + pd.Timedelta(days=day)) for day in range(7))
    days.to_csv(tmp_path / "days.csv", index=False)
    daily = read(geos.write({"file": "days.csv", "channels": list(CHANNELS)}))[0].live
    assert np.array([(a.estimate, a.se) for a in daily]) == approx(
        np.array([(a.estimate, a.se) for a in weekly]), rel=1e-3
    )


def test_geos_that_overspend_where_demand_is_high_are_named_and_do_not_bias_the_result(tmp_path):
    """Eight geos, with every mix of arms, see demand coming and put more into search."""
    geos, strays = Geos(tmp_path), np.arange(32) // 8 == 1
    geos.demand = np.where(strays, 1.1, 1.0)
    geos.delivered[strays, 1] += 1
    ledger, findings = read(geos.write())
    assert ledger.live[1].estimate == approx(4, abs=0.4)
    rows = findings.tables["readout_compliance"]
    named = rows[~rows["complied"]]
    assert set(named["id"]) == {"q1_search"}
    assert set(named["geo"]) == set(np.array(GEOS)[strays])
    assert doubts(findings)["readout_arms"].status == "review"


def test_half_the_designed_swing_is_read_by_what_was_delivered(tmp_path):
    geos = Geos(tmp_path)
    geos.delivered[:, 1] = (1 + geos.delivered[:, 1]) / 2
    ledger, _ = read(geos.write())
    assert np.abs(errors(ledger)).max() < 3
    assert (ledger.live[1].spend_low, ledger.live[1].spend_high) == approx((0.75, 1.25), abs=0.04)


def test_a_driver_is_credited_with_the_spend_that_it_sets_off_once_it_is_declared(tmp_path):
    """Each unit of tv makes search spend a fifth of a unit more."""
    geos = Geos(tmp_path)
    geos.delivered[:, 1] += 0.2 * (geos.delivered[:, 2] - 1)
    direct = read(geos.write())[0].live
    with (tmp_path / "mmm.yaml").open("a") as settings:
        settings.write("model: {channels: {search: {driven_by: [tv]}}}\n")
    total = read(load_project(tmp_path))[0].live
    assert [a.estimate for a in direct] == approx(ROAS, abs=0.2)
    assert [a.estimate for a in total] == approx(ROAS + np.array([0, 0, 0.2 * 4]), abs=0.2)


def test_a_channel_that_ignored_the_design_gives_no_anchor_and_the_others_stand(tmp_path):
    geos = Geos(tmp_path)
    geos.delivered[:, 0] = 1
    ledger, findings = read(geos.write())
    assert ledger.table["status"].tolist() == ["not read", "live", "live"]
    assert np.abs(errors(ledger)).max() < 3
    assert "hardly tested" in doubts(findings)["readout_arms"].detail


def test_a_geo_with_an_event_of_its_own_is_named(tmp_path):
    _, findings = read(Geos(tmp_path, demand=np.where(np.arange(32) == 9, 0.5, 1.0)).write())
    assert 'The sales of "g9"' in doubts(findings)["readout_placebo"].detail


def test_spend_by_geo_in_another_unit_than_the_models_holds_a_run(tmp_path):
    geos = Geos(tmp_path)
    project, table = geos.write({"file": "geos.csv", "channels": list(CHANNELS)}), geos.table()
    table.assign(tv=100 * table["tv"]).to_csv(tmp_path / "geos.csv", index=False)
    held = [check.detail for check in read(project)[0].checks if check.status == "fail"]
    assert held
    assert all("q1_tv" in detail and "q1_radio" not in detail for detail in held)


def test_a_design_that_began_before_its_stated_start_holds_a_run(tmp_path):
    _, findings = read(Geos(tmp_path, design=replace(DESIGN, start=date(2024, 12, 30))).write())
    assert doubts(findings)["readout_placebo"].status == "fail"


def test_a_design_is_pending_until_it_is_read_and_one_channel_can_be_retired(tmp_path):
    assert read(Geos(tmp_path, weeks=57).write())[0].table["status"].tolist() == ["pending"] * 3
    whole = read(Geos(tmp_path).write())[0]
    with pytest.raises(InputError, match="list its channel under `retired`"):
        retire_row(load_project(tmp_path), "q1_tv")
    ledger = read(Geos(tmp_path).write(retired=["TV"]))[0]
    assert [a.estimate for a in ledger.live] == [a.estimate for a in whole.live[:2]]


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (lambda rows: rows.drop(index=40), '"g8" has no row for "search"'),
        (lambda rows: pd.concat([rows, rows[5:6]]), 'has an earlier row for "radio"'),
        (lambda rows: rows.assign(multiple=100 * rows["multiple"]), "Write 1.4 for 40% more"),
        (lambda rows: rows.assign(multiple=1), "nothing is tested"),
        (lambda rows: rows.replace("g9", "g99"), 'there is no geo "g99"'),
        (lambda rows: rows.replace("tv", "cinema"), 'there is no paid channel "cinema"'),
        (lambda rows: rows.assign(end=date(2024, 1, 1)), "is before start"),
        (lambda rows: rows[:0], "q1.csv"),
    ],
)
def test_a_slip_in_a_designs_file_is_named_while_the_test_still_runs(tmp_path, edit, said):
    project = Geos(tmp_path, weeks=50).write()
    edit(DESIGN.to_frame()).to_csv(tmp_path / "q1.csv", index=False)
    with pytest.raises(InputError, match=said):
        read_declared_tests(project)


def test_each_anchor_is_in_the_lineage_under_its_test(tmp_path):
    Geos(tmp_path).write()
    definitions, test = build_definitions(tmp_path), dg.AssetKey(["readout", "q1"])
    graph = definitions.resolve_asset_graph()
    for channel in CHANNELS:
        assert graph.get(dg.AssetKey(["anchor", f"q1_{channel}"])).parent_keys == {test}
    part = [dg.AssetKey("anchor_ledger"), *graph.upstream_key_iterator(dg.AssetKey("anchor_ledger"))]
    result = definitions.resolve_job_def("refit").execute_in_process(
        {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
        asset_selection=[key for key in part if graph.get(key).is_executable],
    )
    shown = {
        event.asset_key: event.materialization.metadata for event in result.get_asset_materialization_events()
    }
    assert shown[dg.AssetKey(["anchor", "q1_search"])]["estimate"].value == approx(4, abs=0.4)


def test_intervals_cover_and_correlations_hold_where_arms_overlap_and_noise_is_uneven():
    rng = np.random.default_rng(0)
    arms = rng.choice([-1.0, 1.0], (40, 2))
    arms[:24, 1] = arms[:24, 0]
    regression = Regression(arms, arms, np.ones(40))
    found = [regression.estimate(rng.normal(0, rng.lognormal(0, 0.5, 40))) for _ in range(400)]
    misses = np.array([each.value / each.se for each in found])
    assert 0.86 < (np.abs(misses) < 1.645).mean() < 0.95
    assert regression.correlation[0, 1] == approx(np.corrcoef(misses.T)[0, 1], abs=0.1)
    assert regression.correlation[0, 1] < -0.4

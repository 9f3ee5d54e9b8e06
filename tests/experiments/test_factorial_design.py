"""Designing a test of several channels at once."""

import io
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from typer.testing import CliRunner

from mmm_pipeline.cli.main import app
from mmm_pipeline.config import Settings
from mmm_pipeline.config.experiments import ExperimentSettings
from mmm_pipeline.errors import InputError
from mmm_pipeline.experiments.factorial.market import GeoMarket
from mmm_pipeline.experiments.factorial.proposal import Brief, propose
from mmm_pipeline.experiments.factorial.workbook import buyer_sheets
from mmm_pipeline.experiments.geo_sales import GeoSales
from mmm_pipeline.experiments.learning import Stakes
from mmm_pipeline.experiments.options import factorial_option
from mmm_pipeline.ledger import GeoDesign
from mmm_pipeline.simulate import WORLDS, simulate
from mmm_pipeline.simulate.project import geo_test_files, write_files

SOURCES = {
    "sales": {"file": "data.csv", "date": "week", "outcome": "revenue"},
    "spend": [{"file": "data.csv", "date": "week", "channels": ["tv"]}],
}


def mmm(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def stakes(fit, business):
    return Stakes.of(fit, Settings(**SOURCES, margin=business.margin), fit.panel.paid)


@pytest.fixture
def design_for(stakes):
    """Splits the fitted business into geos of unequal size and growth, and proposes a test for them."""

    def design(geos=40, noise=0.03, seed=0, *, channels=(), weeks=8, **rules):
        panel, rng = stakes.fit.panel, np.random.default_rng(seed)
        size = rng.lognormal(0, 0.7, geos)
        growth = np.outer(np.linspace(-1, 1, len(panel.weeks)), rng.normal(0, 0.03, geos))
        outcome = panel.outcome * size / size.sum() * np.exp(growth + rng.normal(0, noise, growth.shape))
        sales = GeoSales("geos.csv", panel.weeks, 1, tuple(f"g{i}" for i in range(geos)), outcome)
        rules, start = ExperimentSettings(**rules), panel.last_day + timedelta(days=1 + 7 * seed)
        market = GeoMarket.of(sales, panel, rules, start, ())
        limited = replace(stakes, max_cost=rules.max_cost or np.inf)
        return propose(Brief(limited, market, rules, start, channels=channels, weeks=weeks)), outcome

    return design


@pytest.mark.parametrize(("geos", "seed"), [(20, 0), (40, 1), (41, 2), (120, 3)])
def test_arms_are_balanced_and_orthogonal_and_national_spend_stays_level(design_for, fit, geos, seed):
    proposal, outcome = design_for(geos, seed=seed, channels=fit.panel.paid)
    multiples, size = proposal.design.multiples, outcome[-52:].sum(axis=0) / outcome[-52:].sum()
    arms = np.sign(multiples - 1)
    assert multiples.shape == (geos, 4)
    assert size @ multiples == approx(1, abs=0.01)
    assert np.abs(np.corrcoef(arms.T) - np.eye(4)).max() < 4.5 / geos
    # A purely random split would leave an imbalance of one, in root mean square.
    growth = np.log(outcome[-26:].sum(axis=0) / outcome[-104:-78].sum(axis=0))
    for values, most in ((size, 0.15), (size * (growth - size @ growth), 0.6)):
        assert np.sqrt(np.mean((values @ arms) ** 2)) / np.linalg.norm(values) < most


def test_a_design_respects_national_channels_excluded_geos_and_the_largest_swing(design_for, fit):
    national, *others = fit.panel.paid
    proposal, _ = design_for(not_by_geo=[national], exclude_geos=["G3", "g7"], max_swing=0.3)
    assert set(proposal.design.channels) <= set(others)
    assert proposal.table["note"][0] == "It cannot be split by geo."
    assert set(proposal.design.geos) == {f"g{i}" for i in range(40)} - {"g3", "g7"}
    assert np.abs(proposal.design.multiples - 1).max() == approx(0.3)


def test_few_geos_take_fewer_channels_and_say_why(design_for, fit):
    proposal, _ = design_for(6, noise=0.005, channels=fit.panel.paid)
    assert len(proposal.channels) == 2
    assert proposal.table["note"].str.startswith("6 geos can test at most 2").sum() == 2


def test_cost_grows_with_the_square_of_the_swing_and_a_limit_on_it_holds(design_for):
    free, _ = design_for()
    small, large = (free.rehearsal.lost_outcome(*np.outer([1 - s, 1 + s], np.ones(4))) for s in (0.1, 0.2))
    assert large / small == approx(4, rel=0.05)
    limited, _ = design_for(max_cost=free.cost / 3)
    assert 0 < limited.cost <= free.cost / 3
    assert limited.gain - limited.cost < free.gain - free.cost
    assert not factorial_option(design_for(max_cost=1e-3)[0])["worth_running"]


def test_noisy_geos_make_a_test_longer_and_then_not_worth_running(design_for):
    quiet, usual, loud = (design_for(noise=noise, weeks=None)[0] for noise in (0.002, 0.04, 0.9))
    assert quiet.cost < usual.cost
    assert quiet.rehearsal.weeks <= usual.rehearsal.weeks
    assert [factorial_option(each)["worth_running"] for each in (quiet, usual, loud)] == [True, True, False]


def test_budgets_follow_the_users_plan_on_its_dates_and_a_plan_under_way_does_not_set_the_stakes(fit, stakes):
    def stakes_with(weeks_ahead, **plan):
        start = fit.panel.last_day + timedelta(weeks=weeks_ahead, days=1)
        return Stakes.of(fit, Settings(**SOURCES, plan={"start": start, **plan}), fit.panel.paid), start

    own, start = stakes_with(5, weeks=3, baseline={fit.panel.paid[0]: [100, 200, 300]})
    found, habit = (each.usual(start - timedelta(weeks=1), 5)[:, 0, 0] for each in (own, stakes))
    assert found == approx([habit[0], 100, 200, 300, habit[4]])
    assert stakes_with(-12)[0].budget == approx(stakes.budget)


def test_each_channel_gets_a_sheet_whose_name_excel_takes():
    names = ("a/b", "A:B", "History", "'" + "x" * 40, "x" * 41, "😀" * 20)
    design = GeoDesign(("n", "s"), names, *[date(2025, 1, 6)] * 3, np.tile([[0.5], [1.5]], 6))
    sheets = list(buyer_sheets(design, np.ones((1, 2, 6))))[2:]
    assert sheets == ["a b", "A B (2)", "History (2)", "x" * 30, "x" * 31, "😀" * 15]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    business = simulate(replace(WORLDS["real"], geos=24, channels=3, weeks=80, flighted=0), 2)
    folder, files = tmp_path_factory.mktemp("geos"), geo_test_files(business, 80)
    files["mmm.yaml"] += "model: {sampler: {tune: 100, draws: 100, retries: 0}}\n"
    write_files(folder, files)
    return folder


def test_the_command_prints_the_design_and_writes_the_buyers_budgets(project, tmp_path):
    options = ["--weeks", 6, "--channels", "Radio,display", "--workbook", tmp_path / "buy.xlsx"]
    result = mmm("design", project, "--start", "2024-07-15", *options)
    rows = pd.read_csv(io.StringIO(result.stdout))
    assert list(rows) == ["geo", "channel", "start", "end", "read_until", "multiple"]
    assert (len(rows), *rows.loc[0, ["start", "end"]]) == (48, "2024-07-15", "2024-08-25")
    assert "would cost" in result.stderr
    assert "affiliates. It was not asked for" in result.stderr

    sheets = pd.read_excel(tmp_path / "buy.xlsx", None, engine="openpyxl")
    assert list(sheets) == ["Instructions", "Overview", "display", "radio"]
    radio = sheets["radio"].set_index("Geo")
    weekly = radio.filter(like="Week of").sum(axis=1)
    asked = rows[rows["channel"] == "radio"].set_index("geo")["multiple"]
    assert (weekly / radio["Usual spend"]).to_dict() == approx(asked.to_dict(), rel=1e-3)
    assert weekly.sum() == approx(radio["Usual spend"].sum(), rel=0.01)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--start", "15/07/2024"], "is not a date"),
        (["--start", "2024-07-15", "--weeks", 500], "1 to 52 weeks"),
        (["--start", "2024-07-15", "--max-swing", 50], "max_swing is 50"),
        (["--start", "2024-07-15", "--channels", "raido"], '"radio"'),
    ],
)
def test_a_request_that_cannot_be_met_is_refused_with_its_cause(project, options, said):
    with pytest.raises(InputError, match=said):
        mmm("design", project, *options)

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from mmm_pipeline.anchors import Anchor
from mmm_pipeline.config.experiments import ExperimentSettings
from mmm_pipeline.errors import InputError
from mmm_pipeline.experiments import next_experiment_findings
from mmm_pipeline.experiments.learning import Choices, Results
from mmm_pipeline.experiments.power import GeoSplit
from mmm_pipeline.model import fit_model
from tests.support.geo_worlds import WORLDS, geo_sales
from tests.support.rotation import SETTINGS, regrets


def advise(fit, folder=None, ledger=None, **rules):
    settings = SETTINGS.model_copy(update={"experiments": ExperimentSettings(**rules)})
    tables = next_experiment_findings(fit, settings, folder, ledger).tables
    return tables["next_experiment"], tables["test_designs"]


def test_channels_are_ranked_by_spend_times_the_width_of_their_interval(fit):
    ranking, designs = advise(fit)
    score = fit.panel.spend[-52:].sum(axis=(0, 1)) * np.ptp(
        np.quantile(fit.roas, [0.05, 0.95], axis=0), axis=0
    )
    assert list(ranking["channel"]) == [fit.panel.channels[i] for i in np.argsort(-score)]
    assert list(designs["channel"]) == list(ranking["channel"][:3].repeat(2))
    (anchor,) = fit.anchors
    assert ranking.set_index("channel")["renew_on"].dropna().to_dict() == {
        anchor.channels[0]: pd.Timestamp(anchor.last_read) + pd.Timedelta(weeks=13)
    }


def test_a_channel_that_cannot_be_split_or_is_under_test_gets_no_design(fit):
    first, second, *rest = advise(fit)[0]["channel"]
    ledger = pd.DataFrame({"status": ["pending"], "channel": [second.upper()]})
    ranking, designs = advise(fit, ledger=ledger, not_by_geo=[first])
    assert list(ranking["channel"]) == [*rest, second, first]
    assert set(designs["channel"]) == set(rest)
    with pytest.raises(InputError, match="not_by_geo"):
        advise(fit, not_by_geo=["cinema"])


def test_channels_known_only_as_a_sum_are_tangled(business, fit):
    pair = business.panel.channels[:2]
    joint = Anchor("joint", pair, "roas", business.roas[:2].mean(), business.roas[:2].mean() / 20)
    ranking, _ = advise(fit_model(business.panel, fit.settings, [joint], calibrated=True))
    assert ranking.set_index("channel").loc[pair[0], "tangled_with"] == pair[1]


def test_a_noisy_market_makes_tests_longer_and_then_too_weak(fit):
    quiet, usual, loud = (advise(fit, geo_noise=noise)[1] for noise in (0.001, 0.02, 0.5))
    assert (quiet["length_weeks"] <= usual["length_weeks"]).all()
    assert (quiet["length_weeks"] > quiet["warm_up_weeks"]).all()
    assert not quiet["too_weak"].any()
    assert loud["too_weak"].all()
    assert loud["note"].str.contains("Too weak").all()
    assert quiet["plan_gain"].sum() > usual["plan_gain"].sum() > loud["plan_gain"].sum()


def test_a_holdout_costs_its_lift_and_teaches_the_level_and_two_levels_teach_the_slope(fit):
    holdout, two_level = advise(fit, geo_noise=0.002, top=1)[1].itertuples()
    assert holdout.lost_outcome == approx(holdout.expected_lift)
    assert two_level.lost_outcome < holdout.lost_outcome / 2
    assert holdout.roas_narrowing > holdout.marginal_narrowing
    assert two_level.marginal_narrowing > two_level.roas_narrowing


def test_the_advice_weighs_all_designs_and_no_test_by_one_measure(fit):
    def tables(**rules):
        settings = SETTINGS.model_copy(update={"experiments": ExperimentSettings(**rules), "margin": 0.4})
        return next_experiment_findings(fit, settings).tables

    quiet, loud = tables(geo_noise=0.004), tables(geo_noise=0.5)
    options = quiet["test_options"]
    assert set(options["design"]) == {"factorial", "holdout", "two-level", "none"}
    assert options.loc[options["recommended"], "design"].tolist() == ["factorial"]
    assert options["net_value"][0] == options["net_value"].max() > 0
    assert options["cost"][0] == approx(quiet["factorial_design"]["cost"].sum())
    advised = quiet["next_experiment"][quiet["next_experiment"]["advice"].str.contains("Test it next")]
    assert set(advised["channel"]) == set(options["channel"][0].split("+"))

    assert loud["test_options"]["design"][0] == "none"
    assert loud["test_options"]["advice"][0].startswith("No test is worth running")
    assert not loud["next_experiment"]["advice"].str.contains("Test it next").any()


def test_narrowing_and_gain_match_their_closed_forms_for_a_normal_posterior():
    slope = np.random.default_rng(1).normal(2, 1, 4000)
    results = Results(slope[:, None])
    assert results.narrowing(slope[:, None]) == approx(1 - np.sqrt(0.5), abs=0.02)
    # One unit of money goes to this channel, or to one that surely returns 2.
    choices = Choices(np.ones(2), np.column_stack([slope, np.full(4000, 2)])[..., None], 1.0)
    assert choices.gain_from(results) == approx(np.sqrt(0.5) / np.sqrt(2 * np.pi), rel=0.06)


def test_proposed_geos_are_matched_on_what_the_others_cannot_predict():
    """Half of the geos share a shock, so a split must have them in proportion on both sides."""
    rng = np.random.default_rng(0)
    sales = 100 + rng.normal(size=(104, 20)) + np.outer(rng.normal(0, 5, 104), np.arange(20) < 10)
    sales += rng.normal(0, 10, (104, 1))
    split = GeoSplit(tuple(map(str, range(20))), sales, 1, 0.3)
    assert split.share == approx(0.3, abs=0.06)
    assert split.treated[:10].sum() == split.treated[10:].sum()


def test_a_national_model_takes_its_geos_and_errors_from_a_file_of_geo_sales(fit, tmp_path):
    sales = geo_sales(np.random.default_rng(0), WORLDS["daily, persistent noise"], 12, 60)
    table = pd.DataFrame(sales.round(2), pd.date_range("2024-01-01", periods=len(sales), name="day"))
    table.melt(var_name="geo", value_name="sales", ignore_index=False).to_csv(tmp_path / "geos.csv")
    _, designs = advise(
        fit, tmp_path, geo_sales={"file": "geos.csv", "date": "day", "geo": "geo", "outcome": "sales"}
    )
    treated = list(map(int, designs["treated_geos"][0].split("+")))
    assert designs["treated_share"][0] == approx(sales[:, treated].sum() / sales.sum())
    assert not designs["note"].str.contains("assumed").any()


def test_a_rotation_that_follows_the_advice_captures_most_of_the_gain():
    assert regrets(1)["advice"] < 0.5

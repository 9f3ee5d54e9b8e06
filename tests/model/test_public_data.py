"""Default settings on public data, from the files to the tables."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import stats

import mmm_pipeline
from mmm_pipeline.model import fit_model

pytestmark = pytest.mark.slow

TRUTH = np.array([93.388, 171.409])


def analysed(folder, file, date, outcome, channels, anchors="", controls=()):
    source = {"file": str(file), "date": date}
    settings = {
        "sales": source | {"outcome": outcome, "controls": list(controls)},
        "spend": [source | {"channels": channels}],
        "interval": 0.94,
    }
    if anchors:
        (folder / "anchors.csv").write_text(anchors)
        settings["anchors"] = "anchors.csv"
    (folder / "mmm.yaml").write_text(yaml.safe_dump(settings))
    return mmm_pipeline.analyze(folder)


@pytest.fixture(scope="module")
def confounded(public_data, tmp_path_factory):
    rows = [f"x{i + 1}_test,x{i + 1},roas,{roas},{0.15 * roas}" for i, roas in enumerate(TRUTH)]
    anchors = "\n".join(["id,channel,metric,estimate,se", *rows])
    file = public_data / "pymc_marketing" / "mmm_roas_data.csv"
    return analysed(tmp_path_factory.mktemp("roas"), file, "date", "y", ["x1", "x2"], anchors)


def test_two_anchors_recover_the_truth_that_a_hidden_driver_masks(confounded):
    roas = confounded.roas.set_index("model").loc["calibrated"]
    assert (roas["roas_low"] < TRUTH).all() and (roas["roas_high"] > TRUTH).all()
    assert roas["roas"].iloc[0] == pytest.approx(TRUTH[0], rel=0.15)
    assert np.mean(confounded.calibrated.roas[:, 1] > confounded.calibrated.roas[:, 0]) > 0.95


def test_the_plan_moves_money_to_the_truly_better_channel(confounded):
    plan = confounded.plan.set_index("channel")
    assert plan.loc["x2", "planned_spend"] > 1.2 * plan.loc["x2", "current_spend"]


def test_the_naive_model_overstates_the_confounded_channel(confounded):
    assert confounded.roas.set_index("model").loc["naive", "roas_low"].iloc[0] > 1.5 * TRUTH[0]


@pytest.mark.parametrize(("error", "published"), [(0.15, 155), (0.05, 108)])
def test_without_bias_terms_history_outvotes_the_test_as_in_stock_pymc_marketing(
    confounded, error, published
):
    fit = confounded.calibrated
    anchors = [replace(anchor, se=error * anchor.estimate) for anchor in fit.anchors]
    plain = fit_model(
        fit.panel, fit.settings.model_copy(update={"bias_terms": False}), anchors, calibrated=True
    )
    assert np.median(plain.roas[:, 0]) == pytest.approx(published, rel=0.05)


def assert_sound(result):
    for fit in (result.naive, result.calibrated):
        assert fit.diagnostics.rhat <= 1.01
        assert fit.diagnostics.min_ess >= 400
        media = fit.thin(200).responses(fit.design.history)[0].sum(axis=1)
        assert (np.quantile(media, 0.975, axis=0) < fit.panel.outcome.sum(axis=1)).all()
        # No week's baseline has over a 2.5% chance of being negative, as far as this many draws can tell.
        negative = fit.baseline_draws() < 0
        assert negative.sum(axis=0).max() <= stats.binom.isf(1e-4, len(negative), 0.025)


def test_robyns_demo_converges_with_its_tests(public_data, tmp_path):
    anchors = (
        "id,channel,metric,estimate,spend,confidence,start,end\n"
        "facebook,facebook_S,lift,40000,12000,0.85,2018-05-01,2018-06-10\n"
        "tv,tv_S,lift,120000,86000,0.80,2018-01-01,2018-03-01\n"
    )
    channels = ["tv_S", "ooh_S", "print_S", "facebook_S", "search_S"]
    file = public_data / "robyn" / "dt_simulated_weekly.csv"
    result = analysed(tmp_path, file, "DATE", "revenue", channels, anchors, ["competitor_sales_B", "events"])
    assert_sound(result)
    assert len(result.calibrated.anchors) == 2


def test_the_retailer_converges_with_ten_channels_and_dozens_of_controls(public_data, tmp_path):
    file = public_data / "mmm_stan" / "data.csv"
    columns = pd.read_csv(file, nrows=0).columns
    controls = [
        name for name in columns if name.startswith(("me_", "st_ct", "mrkdn_", "va_", "hldy_", "seas_"))
    ]
    channels = [name for name in columns if name.startswith("mdsp_")]
    assert_sound(analysed(tmp_path, file, "wk_strt_dt", "sales", channels, controls=controls))

import subprocess
import sys
from dataclasses import replace
from datetime import timedelta

import arviz as az
import numpy as np
import pytest
from scipy import stats

from mmm_pipeline.anchors import Anchor
from mmm_pipeline.config.model import ModelSettings
from mmm_pipeline.errors import InputError
from mmm_pipeline.model import Fit, chains, check_settings, fit_model
from mmm_pipeline.model.compiled.density import LOADED
from mmm_pipeline.simulate import simulate


def test_diagnostics_are_arvizs_on_the_stored_posterior(calibrated, tmp_path):
    calibrated.save(tmp_path / "fit.nc")
    stored = az.from_netcdf(tmp_path / "fit.nc")
    np.testing.assert_allclose(az.ess(stored, var_names="roas")["roas"], calibrated.diagnostics.ess)
    assert list(stored.posterior["channel"].values) == list(calibrated.panel.channels)
    assert calibrated.diagnostics.converged


def test_a_stored_fit_gives_the_same_answers(calibrated, business, tmp_path):
    calibrated.save(tmp_path / "fit.nc")
    loaded = Fit.load(tmp_path / "fit.nc")
    assert (loaded.anchors, loaded.settings) == (calibrated.anchors, calibrated.settings)
    assert loaded.panel.fingerprint == calibrated.panel.fingerprint
    np.testing.assert_allclose(
        *(fit.forecast(fit.future_panel(business.current_plan)) for fit in (loaded, calibrated))
    )


def test_the_parts_add_up_to_the_outcome_and_the_channels_to_their_contribution(calibrated):
    parts = calibrated.decomposition()
    np.testing.assert_allclose(parts.groupby("week")["value"].sum(), calibrated.panel.outcome[:, 0])
    channels = parts[parts["kind"] == "channel"].groupby("part")["value"].sum()
    np.testing.assert_allclose(channels, calibrated.thin(200).contribution.mean(axis=0))


def test_an_undated_holdout_replays_as_roas_and_a_small_change_as_marginal_roas(calibrated):
    whole = [Anchor(name, (name,), "roas", 1, 1) for name in calibrated.panel.channels]
    np.testing.assert_allclose(calibrated.predict_anchors(whole), calibrated.roas, rtol=1e-6)
    nudged = [replace(anchor, spend_low=0.99, spend_high=1.01) for anchor in whole]
    np.testing.assert_allclose(calibrated.predict_anchors(nudged), calibrated.marginal_roas, rtol=0.01)


def test_roas_follows_the_units_of_sales_and_of_spend(business, short):
    panel = business.panel
    plain, doubled, in_cents = (
        np.median(fit_model(each, short(1500), calibrated=False).roas, axis=0)
        for each in (
            panel,
            replace(panel, outcome=2 * panel.outcome),
            replace(panel, spend=128 * panel.spend),
        )
    )
    np.testing.assert_allclose(doubled, 2 * plain, rtol=0.15)
    np.testing.assert_allclose(in_cents, plain / 128, rtol=0.15)


def test_the_same_seed_gives_the_same_draws(business, short):
    first, second = (fit_model(business.panel, short(), business.tests(1), calibrated=True) for _ in range(2))
    np.testing.assert_array_equal(first.roas, second.roas)


def test_other_sizes_anchors_and_priors_compile_nothing(calibrated, short):
    compiled = len(LOADED)
    other = simulate("short", 0)
    fit_model(
        other.panel, short(max_lag=3, priors={"roas": "90% between 1 and 9"}), other.tests(2), calibrated=True
    )
    assert len(LOADED) == compiled


def test_a_new_process_draws_the_same_from_the_code_on_disk_and_never_imports_pymc():
    """With an empty cache, this process may be the one that compiled the code."""
    script = (
        "import sys; from mmm_pipeline.model import fit_model; from mmm_pipeline.simulate import simulate\n"
        "from mmm_pipeline.config.model import ModelSettings\n"
        "fit = fit_model(simulate('short', 0).panel, ModelSettings(), calibrated=True)\n"
        "print(fit.marginal_roas.mean().round(9), 'pymc' in sys.modules)"
    )
    here = fit_model(simulate("short", 0).panel, ModelSettings(), calibrated=True).marginal_roas.mean()
    assert (
        subprocess.check_output([sys.executable, "-c", script], text=True).strip() == f"{here.round(9)} False"
    )


def test_pymc_draws_the_same_priors_from_the_model_and_predicts_from_the_posterior(calibrated):
    import pymc as pm

    few, quick = calibrated.thin(100), {"compile_kwargs": {"mode": "FAST_COMPILE"}, "random_seed": 0}
    assert few.model.named_vars_to_dims["roas"] == ("channel",)
    with few.model:
        prior = pm.sample_prior_predictive(1500, var_names=["roas", "noise", "trend"], **quick).prior
        names = ["outcome", "anchors", "channel_contribution"]
        drawn = pm.sample_posterior_predictive(few.idata, var_names=names, progressbar=False, **quick)
    for name, theirs in prior.data_vars.items():
        assert stats.ks_2samp(theirs.values[0, :, 0], few.idata.prior[name].values[0, :, 0]).pvalue > 0.001
    drawn = drawn.posterior_predictive
    np.testing.assert_allclose(
        drawn["channel_contribution"][0], few.contributions(few.design.history), rtol=1e-6
    )
    np.testing.assert_allclose(
        drawn["anchors"][0].mean("draw"), few.predict_anchors(few.anchors).mean(axis=0), rtol=0.1
    )
    assert float(drawn["outcome"].mean()) == pytest.approx(few.panel.outcome.mean(), rel=0.2)


def test_arviz_summarises_and_plots_a_fit(calibrated):
    idata = calibrated.thin(200).idata
    assert set(idata.children) == {
        "posterior",
        "sample_stats",
        "prior",
        "posterior_predictive",
        "observed_data",
    }
    low, high = idata.posterior_predictive["outcome"].quantile([0.05, 0.95], ["chain", "draw"])
    observed = idata.observed_data["outcome"]
    assert ((low < observed) & (observed < high)).mean() > 0.85
    assert (high - low).mean() < 2 * observed.std()
    assert list(az.summary(idata, var_names="roas").index) == [
        f"roas[{name}]" for name in calibrated.panel.channels
    ]
    az.plot_ppc_dist(idata, num_samples=3, backend="none")
    az.plot_prior_posterior(idata, var_names=["roas"], backend="none")


def test_a_fit_that_falls_short_is_sampled_again_for_longer(business):
    settings = ModelSettings(sampler={"draws": 60, "tune": 100, "retries": 1})
    found = fit_model(business.panel, settings, calibrated=False).diagnostics
    assert (found.attempts, found.draws, found.converged) == (2, 240, False)


def test_an_old_anchor_counts_for_less(calibrated):
    anchor = calibrated.anchors[0]
    fresh = replace(anchor, end=calibrated.panel.last_day)
    old = replace(anchor, end=calibrated.panel.last_day - timedelta(days=4 * 365.25))
    assert calibrated.effective_se(fresh) == anchor.se
    assert calibrated.effective_se(old) == pytest.approx(np.hypot(anchor.se, 0.2 * anchor.estimate))


def test_forecast_intervals_cover_the_weeks_that_follow(short):
    covered = []
    for seed in range(5):
        panel = simulate("real", seed).panel
        fit = fit_model(panel.select_weeks(slice(-13)), short(), calibrated=True)
        coming = panel.select_weeks(slice(-13, None))
        low, high = np.quantile(fit.forecast(coming, observed=True), [0.1, 0.9], axis=0)
        covered += list((low < coming.outcome) & (coming.outcome < high))
    assert 0.65 < np.mean(covered) < 0.95


def test_every_unsuitable_setting_is_named_at_once(business):
    settings = ModelSettings(
        channels={"TV": {"priors": {"slope": 2}}}, control_signs={"prize": "negative"}, holidays="XX"
    )
    with pytest.raises(InputError) as raised:
        check_settings(business.panel, settings)
    for remedy in ('Did you mean "tv"?', 'Did you mean "price"?', '"XX" is unknown', "saturation: hill"):
        assert remedy in str(raised.value)


def test_a_lost_chain_starts_again_and_a_slow_fit_says_how_far_it_is(business, short, monkeypatch, caplog):
    usual = fit_model(business.panel, short(), calibrated=False)
    for name, value in (
        ("_STEPS_TO_START", 0),
        ("_STEPS_A_DRAW", 1),
        ("_QUIET_SECONDS", 0),
        ("_LOOK_SECONDS", 0.01),
    ):
        monkeypatch.setattr(chains, name, value)
    restarted, again = (fit_model(business.panel, short(), calibrated=False) for _ in range(2))
    assert not np.array_equal(restarted.roas, usual.roas)
    np.testing.assert_array_equal(restarted.roas, again.roas)
    np.testing.assert_allclose(
        np.median(restarted.contribution.sum(axis=1)), np.median(usual.contribution.sum(axis=1)), rtol=0.15
    )
    assert "of the draws are made" in caplog.text

"""One business with every optional term, so that they take one compile between them."""

import re
import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mmm_pipeline.analysis.roas import roas_table
from mmm_pipeline.analysis.validation.dynamics import dynamics_findings
from mmm_pipeline.anchors import Anchor
from mmm_pipeline.config.model import ModelSettings
from mmm_pipeline.errors import InputError
from mmm_pipeline.model import Fit, check_settings, fit_model
from mmm_pipeline.model.future import cells_of
from mmm_pipeline.panel import Panel
from tests.model.test_density import assert_matches_dense_algebra

pytestmark = pytest.mark.slow

WEEKS = pd.date_range("2022-01-03", periods=156, freq="7D")
CHANNELS = RADIO, SEARCH, SOCIAL, TV = ("radio", "search", "social", "tv")
JUMP = 90
SETTINGS = {
    RADIO: {"saturation": "TanhSaturation", "carryover": "WeibullCDFAdstock"},
    SEARCH: {"driven_by": [TV]},
}


def carried(series, keep):
    return np.convolve(series, (1 - keep) * keep ** np.arange(13))[: len(series)]


class Truth:
    """TV makes half of search. Social's effect falls to a third. Radio works twice as well in the last quarter."""

    def __init__(self):
        rng = np.random.default_rng(3)
        self.asked = 100 * rng.lognormal(0, [0.5, 0.15, 0.5, 0.3], (len(WEEKS), 4))
        self.asked[:, 3] *= 2 * (np.arange(len(WEEKS)) % 12 < 6)
        self.asked[:, 0] *= rng.random(len(WEEKS)) < 0.7
        outcome = 3000 + self.effects(self.asked).sum(axis=1) + rng.normal(0, 20, len(WEEKS))
        self.panel = Panel(WEEKS, CHANNELS, outcome[:, None], self.run(self.asked)[:, None])

    def run(self, asked):
        spend = asked.copy()
        spend[:, 1] *= 0.5 + 0.005 * carried(asked[:, 3], 0.4)
        return spend

    def effects(self, asked):
        stock = np.transpose([carried(series, 0.3) for series in self.run(asked).T])
        effects = [400, 900, 900, 300] * stock / (stock + 150)
        effects[:, 0] *= 1 + (WEEKS.quarter == 4)
        effects[JUMP:, 2] /= 3
        return effects

    def lift(self, channel, weeks=slice(None), read=slice(None)):
        without = self.asked.copy()
        without[weeks, CHANNELS.index(channel)] = 0
        return (self.effects(self.asked) - self.effects(without))[read].sum()

    def holdout(self, channel, first):
        lift, day = self.lift(channel, slice(first, first + 6), slice(first, first + 10)), WEEKS[first].date()
        days = day, day + timedelta(weeks=6, days=-1), day + timedelta(weeks=10, days=-1)
        return Anchor(f"{channel}_{first}", (channel,), "lift", lift, 0.05 * lift, *days)


@pytest.fixture(scope="module")
def truth():
    return Truth()


@pytest.fixture(scope="module")
def documented_term(tmp_path_factory):
    page = (Path(__file__).parents[2] / "docs" / "extending.md").read_text()
    folder = tmp_path_factory.mktemp("terms")
    (folder / "my_terms.py").write_text(re.search(r'```python\n("""my_terms.*?)```', page, re.S)[1])
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield "my_terms.Clutter"
    sys.modules.pop("my_terms", None)


@pytest.fixture(scope="module")
def tests(truth):
    return [truth.holdout(*test) for test in ((TV, 120), (SEARCH, 108), (SOCIAL, 70), (SOCIAL, 130))]


@pytest.fixture(scope="module")
def fit(truth, tests, documented_term, short):
    return fit_model(truth.panel, short(channels=SETTINGS, terms=[documented_term]), tests, calibrated=True)


def test_the_density_is_that_of_dense_algebra(fit):
    assert_matches_dense_algebra(fit.design)


def test_a_users_term_and_the_librarys_curves_recover_the_truth(truth, fit):
    assert np.median(fit.values["clutter"], axis=0) == pytest.approx([np.log(2), 0, 0, 0], abs=0.25)
    assert np.median(fit.contribution[:, 0]) == pytest.approx(truth.lift(RADIO), rel=0.15)


def test_a_stored_fit_answers_a_what_if_with_its_terms(truth, fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded, spend = Fit.load(tmp_path / "fit.nc").thin(50), np.full((52, 1, 4), 100.0)
    coming = loaded.future_panel(spend)
    weekly = loaded.contributions(cells_of(loaded.design, coming))[:, :, 0].mean(axis=0)
    assert weekly[0, 45] / weekly[0, 20] == pytest.approx(2, rel=0.2)
    # Social is planned at today's effect, not at its average.
    assert weekly[2, 20] == pytest.approx(300 * 100 / 250, rel=0.25)
    np.testing.assert_array_equal(loaded.total_roas, fit.thin(50).total_roas)


def test_total_roas_holds_what_tv_sets_off_in_search(truth, fit):
    table, spend = roas_table([fit], 0.9).set_index("channel"), truth.panel.spend.sum(axis=(0, 1))
    assert table.loc[TV, "total_roas"] == pytest.approx(truth.lift(TV) / spend[3], rel=0.1)
    assert table.loc[TV, "roas"] == pytest.approx(truth.effects(truth.asked)[:, 3].sum() / spend[3], rel=0.2)
    assert table.loc[TV, "downstream_cost"] == pytest.approx(spend[1] - truth.asked[:, 1].sum() / 2, rel=0.2)
    others = table.drop(TV)
    assert others["total_roas"].equals(others["roas"]) and not others["downstream_cost"].any()


def test_tests_that_disagree_let_their_channel_move_and_do_not_age(tests, fit):
    assert fit.design.adjustments.drifting == (SOCIAL,)
    assert np.median(fit.effect_paths()[SOCIAL][:, 72]) == pytest.approx(3, rel=0.25)
    assert [fit.effective_se(test) > test.se for test in tests] == [True, True, False, False]


def test_the_check_names_the_day_of_an_undeclared_change(fit):
    check = dynamics_findings(fit, 0.9).checks[0]
    assert check.status == "review" and '"social" seems to have fallen' in check.detail
    day = pd.Timestamp(re.search(r"\d{4}-\d\d-\d\d", check.detail)[0])
    assert abs(day - WEEKS[JUMP]) <= timedelta(weeks=8)


def test_a_declared_day_takes_the_change_and_the_rest_stays_steady(truth, tests, documented_term, short):
    channels = SETTINGS | {SOCIAL: {"changes": [WEEKS[JUMP].date()]}}
    fit = fit_model(truth.panel, short(channels=channels, terms=[documented_term]), tests, calibrated=True)
    assert not fit.design.adjustments.drifting
    expected = np.where(np.arange(len(WEEKS)) < JUMP, 3, 1)
    np.testing.assert_allclose(np.median(fit.effect_paths()[SOCIAL], axis=0), expected, rtol=0.12)
    assert "social" not in dynamics_findings(fit, 0.9).checks[0].detail


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"saturation": "TanhSaturaton"}, "TanhSaturation"),
        ({"terms": ["no_such_module.Term"]}, "cannot be imported"),
        ({"terms": ["collections.Counter"]}, "must be a subclass of Term"),
        ({"channels": {SEARCH: {"driven_by": ["telly"]}}}, '"telly" is not in the data'),
    ],
)
def test_a_wrong_name_is_refused_before_any_fit(truth, settings, message):
    with pytest.raises(InputError, match=message):
        check_settings(truth.panel, ModelSettings(**settings))


@pytest.mark.parametrize("links", [{TV: [TV]}, {TV: [SEARCH], SEARCH: [SOCIAL], SOCIAL: [TV]}])
def test_a_circle_of_links_is_refused(links):
    with pytest.raises(ValueError, match="goes in a circle"):
        ModelSettings(channels={name: {"driven_by": drivers} for name, drivers in links.items()})

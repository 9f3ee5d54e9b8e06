import numpy as np
import pytest
from pydantic import ValidationError
from scipy import stats

from mmm_pipeline.analysis.priors import learning_findings, prior_findings
from mmm_pipeline.config import Settings
from mmm_pipeline.config.model import ModelSettings
from mmm_pipeline.errors import InputError
from mmm_pipeline.model import check_settings, fit_model, prior_fit

LEVELS = [0.05, 0.5, 0.95]


def verdicts(business, **model):
    found = prior_findings(
        business.panel, business.tests(3), Settings.model_construct(model=ModelSettings(**model))
    )
    return {check.check: check.status for check in found.checks}


@pytest.mark.parametrize(
    ("parameter", "prior", "expected"),
    [
        ("roas", "90% between 1 and 4", [1, 2, 4]),
        ("carryover", 0.5, [0.5] * 3),
        ("carryover", {"distribution": "Beta", "alpha": 2, "beta": 3}, stats.beta(2, 3).ppf(LEVELS)),
        ("roas", {"dist": "Normal", "kwargs": {"mu": 1, "sigma": 1}}, stats.truncnorm(-1, 99, 1).ppf(LEVELS)),
        (
            "roas",
            {
                "distribution": "LogNormal",
                "mu": {"distribution": "Normal", "mu": 0, "sigma": 0.3},
                "sigma": 0.4,
            },
            stats.lognorm(0.5).ppf(LEVELS),
        ),
    ],
)
def test_a_stated_prior_is_the_one_that_is_used(business, parameter, prior, expected):
    settings = ModelSettings(channels={"tv": {"priors": {parameter: prior}}})
    draws = prior_fit(business.panel, settings, draws=20_000).values[parameter]
    np.testing.assert_allclose(
        np.quantile(draws[:, business.panel.channels.index("tv")], LEVELS), expected, rtol=0.07
    )


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"carryover": "90% between 0.5 and 4"}, "between 0 and 1"),
        ({"roas": {"distribution": "Normal", "mu": -3, "sigma": 1}}, "above 0"),
        ({"roas": {"distribution": "Nomal", "mu": 3}}, "cannot be read"),
    ],
)
def test_an_impossible_prior_is_refused(business, priors, message):
    with pytest.raises(InputError, match=message):
        check_settings(business.panel, ModelSettings(priors=priors))


@pytest.mark.parametrize("text", ["about 3", "90% between 4 and 1", "120% between 1 and 4"])
def test_a_garbled_range_is_refused(text):
    with pytest.raises(ValidationError):
        ModelSettings(priors={"roas": text})


def test_the_default_priors_allow_an_ordinary_business(business):
    assert set(verdicts(business).values()) == {"pass"}


def test_priors_in_the_wrong_unit_are_flagged_before_any_fit(business):
    assert set(verdicts(business, priors={"roas": "90% between 200 and 300"}).values()) == {"review"}


def test_where_the_data_teach_nothing_it_is_said(national, bursts, short):
    spend = bursts * [1, 1e-4]
    settings = short(priors={"roas": "90% between 0.5 and 8"})
    fit = fit_model(
        national(1000 + 400 * bursts[:, 0] / (100 + bursts[:, 0]), spend), settings, calibrated=False
    )
    (check,) = learning_findings(fit, 0.9).checks
    assert check.status == "review"
    assert "ROAS of b:" in check.detail

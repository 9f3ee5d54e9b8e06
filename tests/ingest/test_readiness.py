"""Each readiness check stays quiet on sound data and finds its own fault."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mmm_pipeline.config import Settings
from mmm_pipeline.config.model import ModelSettings
from mmm_pipeline.ingest.readiness import READINESS_CHECKS, readiness_checks
from mmm_pipeline.panel import Panel

WEEKS = np.arange(156)[:, None]
SETTINGS = Settings.model_validate(
    {
        "sales": {"file": "f", "date": "d", "outcome": "y"},
        "spend": {"file": "f", "date": "d", "channels": "a"},
        "model": {"holidays": "US"},
    }
)


def sound_panel(seed=0, geos=1):
    rng = np.random.default_rng(seed)
    size = np.geomspace(1, 30, geos)
    spend = rng.lognormal(6, 0.5, (156, geos, 3)) * size[:, None]
    return Panel(
        weeks=pd.date_range("2022-01-03", periods=156, freq="7D"),
        geos=tuple(f"geo{number}" for number in range(geos)),
        channels=("a", "b", "c"),
        outcome=rng.normal(9000, 600, (156, geos)) * size + spend.sum(axis=2),
        spend=spend,
        controls=("price", "index"),
        control_values=rng.normal(10, 1, (156, geos, 2)) * size[:, None],
    )


def with_spend(panel, **channels):
    spend = [channels.get(name, panel.spend[..., i]) for i, name in enumerate(panel.channels)]
    return replace(panel, spend=np.stack(spend, axis=-1))


def with_index(panel, values):
    return replace(panel, control_values=np.stack([panel.control_values[..., 0], values], axis=-1))


def flagged(panel, settings=SETTINGS):
    checks = readiness_checks(panel, settings, {})
    assert tuple(check.check for check in checks) == READINESS_CHECKS
    return {check.check: check.detail for check in checks if check.status != "pass"}


@pytest.mark.parametrize("geos", [1, 8])
@pytest.mark.parametrize("seed", range(5))
def test_sound_data_raises_nothing(seed, geos):
    assert flagged(sound_panel(seed, geos)) == {}


P = sound_panel()
A, B = P.spend[..., 0], P.spend[..., 1]
FAULTS = [
    ("history_length", P.select_weeks(slice(40)), "40 weeks"),
    ("channels_move_together", with_spend(P, b=2 * A + B / 10), '"a" and "b"'),
    ("spend_follows_calendar", with_spend(P, a=500 + 300 * np.sin(WEEKS / 8.3) + A / 20), '"a"'),
    ("spend_variation", with_spend(P, a=500 + A / 50), '"a" varies'),
    ("spend_variation", with_spend(P, a=0 * A), '"a" has spend in 0'),
    ("renamed_channels", with_spend(P, a=A * (WEEKS < 80), b=B * (WEEKS >= 80)), "2023-07-17"),
    ("spend_without_delivery", replace(P, exposure=P.spend * (WEEKS[..., None] > 9)), "2022-01-03"),
    ("control_is_outcome", with_index(P, P.outcome / 50 + A / 500), '"index"'),
    ("control_follows_media", with_index(P, A + B + P.outcome / 10), "spend explains"),
    ("control_follows_media", replace(P, controls=("price", "site_visits")), "by its name"),
]


@pytest.mark.parametrize(("check", "panel", "detail"), FAULTS, ids=[fault[0] for fault in FAULTS])
def test_a_fault_is_flagged_by_its_own_check_alone(check, panel, detail):
    found = flagged(panel)
    assert list(found) == [check]
    assert detail in found[check]


def test_a_model_with_no_term_for_prices_or_holidays_is_pointed_out():
    plain = SETTINGS.model_copy(update={"model": ModelSettings()})
    assert list(flagged(replace(P, controls=("rain", "index")), plain)) == ["price_and_holidays"]
    assert flagged(P, plain) == {}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("weeks", [1, 2, 9, 30])
def test_short_and_empty_data_can_still_be_checked(weeks):
    empty = replace(P, spend=0 * P.spend, outcome=0 * P.outcome)
    assert all("history_length" in flagged(panel.select_weeks(slice(weeks))) for panel in (P, empty))

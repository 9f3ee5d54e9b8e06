"""Each kind of slip is found where it was planted, and honest habits are not taken for slips."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mmm_pipeline.config import Settings
from mmm_pipeline.panel import Panel
from mmm_pipeline.screening import Context, Series, mended, restated_figures, screen
from mmm_pipeline.screening.regression import Regression
from mmm_pipeline.simulate import WORLDS, simulate

pytestmark = pytest.mark.filterwarnings("error")

SOURCES = {
    "sales": {"file": "f", "date": "d", "outcome": "y"},
    "spend": {"file": "f", "date": "d", "channels": "a"},
}
SETTINGS = Settings.model_validate(SOURCES)
WEEKS = np.arange(130)


def steady(seed=0, geos=1):
    rng = np.random.default_rng(seed)
    shape = (len(WEEKS), geos)
    return Panel(
        weeks=pd.date_range("2023-01-02", periods=len(WEEKS), freq="7D"),
        channels=("radio", "tv", "web"),
        outcome=rng.lognormal(12, 0.05, shape),
        spend=rng.lognormal(8, 0.15, (*shape, 3)),
        geos=tuple("abcdefghij"[:geos]),
        controls=("price",),
        control_values=rng.normal(20, 1, (*shape, 1)),
    )


def scaled(panel, series, where, factor):
    cells = series.cells(panel).copy()
    cells[where] *= factor
    return series.with_cells(panel, cells)


OUTCOME, TV, ALL_SPEND, PRICE = (
    Series("outcome"),
    Series("spend", "tv"),
    Series("spend"),
    Series("control", "price"),
)


def test_a_stretchs_score_is_that_of_generalised_least_squares_with_its_indicator():
    rng = np.random.default_rng(0)
    values = np.where(WEEKS % 17 == 3, np.nan, rng.normal(0, 0.2, len(WEEKS)))
    regression = Regression(values, rng.normal(size=(len(WEEKS), 2)), 0.2, 0.01)
    fit, seen = regression._fit, WEEKS[np.isfinite(values)]
    whiten = fit._whitened(np.eye(len(seen)))
    covariance = np.linalg.solve(
        whiten, np.linalg.solve(whiten, np.eye(len(seen)) + fit.terms @ fit.terms.T).T
    )
    weights = np.linalg.solve(covariance, (seen >= 40) & (seen < 52))
    information = weights @ ((seen >= 40) & (seen < 52))
    shift = regression.shift(40, 52)
    assert shift.size == pytest.approx(weights @ values[seen] / information, rel=1e-3)
    assert shift.error == pytest.approx(regression.noise / information**0.5, rel=1e-3)


@pytest.mark.parametrize("seed", range(24))
def test_a_stretch_in_another_unit_is_found_exactly_and_mended(seed):
    rng, clean = np.random.default_rng(seed), steady(seed)
    series, factor = (OUTCOME, TV, ALL_SPEND, PRICE)[seed % 4], rng.choice([0.001, 0.1, 10, 100])
    length = rng.integers(6, 30)
    start = rng.choice([0, rng.integers(1, 100), len(WEEKS) - length])
    slipped = scaled(clean, series, slice(start, start + length), factor)
    (found,) = screen(slipped, SETTINGS)
    assert found.series == series
    assert np.flatnonzero(found.weeks(clean)).tolist() == list(range(start, start + length))
    assert series.of(mended(slipped, [found])) == pytest.approx(series.of(clean), rel=0.35)


@pytest.mark.parametrize("factor", [10, 2, 0.5, 0.1, 0, 1000, -1])
@pytest.mark.parametrize("week", [0, 60, -2, -1])
def test_one_odd_week_of_sales_is_named_by_its_date(week, factor):
    (found,) = screen(scaled(steady(), OUTCOME, week, factor), SETTINGS)
    assert (
        f"in the week of {steady().weeks[week]:%Y-%m-%d}" in found.finding and "exclude_weeks" in found.remedy
    )


def test_two_slips_do_not_hide_each_other():
    twice = scaled(scaled(steady(), OUTCOME, [20, 97], 100), TV, slice(-5, None), 0.001)
    assert sorted(str(each.series) for each in screen(twice, SETTINGS)) == [str(OUTCOME)] * 2 + [str(TV)]


@pytest.mark.parametrize("weeks", [2, 6, 20, 70])
def test_an_outage_is_found_however_long_it_has_lasted_and_after_an_earlier_one(weeks):
    earlier = scaled(steady(), TV, slice(10, 15), 0)
    found = screen(scaled(earlier, TV, slice(-weeks, None), 0), SETTINGS)
    assert [each.weeks(earlier).sum() for each in found if each.last == earlier.weeks[-1].date()] == [weeks]


def test_flights_are_a_habit_until_a_pause_is_far_longer_or_has_no_rows():
    flighted = scaled(steady(), TV, WEEKS % 10 >= 6, 0)
    assert not screen(flighted, SETTINGS)
    (found,) = screen(scaled(flighted, TV, slice(-14, None), 0), SETTINGS)
    assert "longest other pause is 4 weeks" in found.finding
    (found,) = screen(flighted, SETTINGS, Context(absent={"tv": WEEKS >= 126}))
    assert "writes a zero" in found.finding


def test_a_launch_a_declared_pause_and_a_change_that_the_plan_advises_are_not_suspect():
    launch = scaled(scaled(steady(), TV, slice(115), 0), TV, slice(115, 119), 0.2)
    assert not any(screen(launch.select_weeks(slice(count)), SETTINGS) for count in range(114, 131))
    paused = scaled(steady(), TV, slice(-6, None), 0)
    assert screen(paused, SETTINGS) and not screen(paused, SETTINGS, Context(declared={"tv": WEEKS >= 124}))
    assert not screen(scaled(steady(), TV, slice(-13, None), 1.3), SETTINGS)


def test_a_declared_change_hides_no_other_slip_in_its_weeks():
    context = Context(declared={"tv": WEEKS >= 100})
    ended = scaled(steady(), TV, slice(100, None), 0)
    (found,) = screen(scaled(ended, ALL_SPEND, slice(-5, None), 10), SETTINGS, context)
    assert found.series == ALL_SPEND
    (found,) = screen(scaled(steady(), TV, slice(-5, None), 100), SETTINGS, context)
    assert found.series == TV


def test_a_peak_that_comes_every_year_or_is_a_named_event_is_not_suspect():
    assert not screen(scaled(steady(), OUTCOME, [-105, -54, -1], 4.5), SETTINGS)
    once = scaled(steady(), OUTCOME, -1, 2)
    event = Settings.model_validate(SOURCES | {"model": {"events": {"sale": [once.last_day]}}})
    assert screen(once, SETTINGS) and not screen(once, event)
    assert not screen(once, Settings.model_validate(SOURCES | {"gate": {"max_week_ratio": 3}}))


def test_a_pause_that_sales_answered_is_believed():
    paused = scaled(steady(), TV, slice(50, 70), 0)
    answered = replace(paused, outcome=paused.outcome + 20 * paused.spend[..., 1])
    assert screen(paused, SETTINGS) and not screen(answered, SETTINGS)


def test_two_columns_that_change_places_are_one_slip_and_a_jump_in_one_is_none():
    sized = scaled(steady(), TV, ..., 1.6)
    spend = sized.spend.copy()
    spend[-7:, :, [0, 1]] = spend[-7:, :, [1, 0]]
    (found,) = screen(swapped := replace(sized, spend=spend), SETTINGS)
    assert "changed places" in found.finding and mended(swapped, [found]).fingerprint == sized.fingerprint
    (found,) = screen(scaled(sized, TV, slice(-7, None), 0.35), SETTINGS)
    assert "changed places" not in found.finding


@pytest.mark.parametrize("days", [1, 3, 5])
def test_a_part_week_is_one_slip_and_says_how_many_days_it_has(days):
    (found,) = screen(scaled(scaled(steady(), OUTCOME, -1, days / 7), ALL_SPEND, -1, days / 7), SETTINGS)
    assert f"{days} of its 7 days" in found.finding


@pytest.mark.parametrize("series", [TV, OUTCOME])
@pytest.mark.parametrize("period", ["Y", "Y-MAR", "Q", "M", None])
def test_a_running_total_is_known_by_its_shape(series, period):
    panel = steady()
    groups = panel.weeks.to_period(period) if period else np.zeros(len(WEEKS))
    summed = pd.Series(series.of(panel)).groupby(groups).cumsum().to_numpy()
    found = screen(series.replaced(panel, summed), SETTINGS)[0]
    assert found.series == series and "running total" in found.finding


@pytest.mark.parametrize("period", ["Q", "M"])
def test_a_running_total_of_flights_is_known_by_the_calendar(period):
    flights = TV.of(steady()) * (WEEKS % 9 < 4)
    summed = pd.Series(flights).groupby(steady().weeks.to_period(period)).cumsum().to_numpy()
    assert "running total" in screen(TV.replaced(steady(), summed), SETTINGS)[0].finding
    assert not screen(TV.replaced(steady(), flights * (1 + WEEKS % 9)), SETTINGS)


@pytest.mark.parametrize("budget", [1000 * 1.015**WEEKS, 1000.0 + 40 * WEEKS, 3000 * 1.1 ** (WEEKS // 13)])
def test_a_budget_that_grows_steadily_is_no_running_total(budget):
    assert not screen(TV.replaced(steady(), budget), SETTINGS)


@pytest.mark.parametrize(("series", "factor"), [(TV, 100), (TV, 0.001), (OUTCOME, 0.001)])
def test_a_whole_column_in_another_unit_is_found(series, factor):
    (found,) = screen(scaled(steady(), series, ..., factor), SETTINGS)
    assert found.series == series and "thousands or cents" in found.finding


def test_a_slip_in_one_geo_of_many_names_the_geo_but_an_empty_week_in_a_village_is_none():
    many = steady(geos=10)
    for series, factor in ((Series("outcome", geo="d"), 2), (Series("spend", "tv", "d"), 0)):
        assert [each.series for each in screen(scaled(many, series, slice(-45, None), factor), SETTINGS)] == [
            series
        ]
    village = scaled(many, Series("outcome", geo="d"), ..., 0.003)
    assert not screen(scaled(village, Series("outcome", geo="d"), -1, 0), SETTINGS)


def test_exposure_is_judged_by_its_price():
    panel, exposure = steady(), Series("exposure", "tv")
    panel = replace(panel, exposure=panel.spend * [1, 200, 1])
    for factor in (0, 0.001):
        (found,) = screen(scaled(panel, exposure, slice(-8, None), factor), SETTINGS)
        assert found.series == exposure
    assert not screen(scaled(panel, exposure, slice(-8, None), 1 / 3), SETTINGS)


def test_a_renamed_channel_and_a_control_that_results_from_media_lead_with_their_causes():
    renamed = scaled(scaled(steady(), TV, slice(110, None), 0), Series("spend", "web"), slice(110), 0)
    assert '"tv" stops and "web" starts' in screen(renamed, SETTINGS)[0].finding
    orders = replace(steady(), controls=("orders",), control_values=steady().outcome[..., None] / 50)
    for panel in (orders, replace(steady(), controls=("site_visits",))):
        assert "result of media" in screen(panel, SETTINGS)[0].finding


def test_excluded_weeks_small_counts_and_tiny_panels_raise_nothing():
    assert not screen(scaled(steady(), OUTCOME, slice(20, 90), np.nan), SETTINGS)
    assert not screen(
        scaled(scaled(steady(), OUTCOME, slice(120, 126), np.nan), ALL_SPEND, slice(120, 126), 0), SETTINGS
    )
    counts = replace(steady(), outcome=np.random.default_rng(1).poisson(3, (len(WEEKS), 1)).astype(float))
    assert (counts.outcome == 0).any()
    assert not screen(counts, SETTINGS.model_copy(update={"outcome_kind": "count"}))
    for count in (1, 2, 9, 13):
        assert not screen(steady().select_weeks(slice(count)), SETTINGS)
        assert not screen(scaled(steady(), ALL_SPEND, ..., 0).select_weeks(slice(count)), SETTINGS)


def test_few_of_the_labs_honest_businesses_have_any_suspect():
    flagged = [
        bool(screen(simulate(world, seed).panel, SETTINGS)) for world in WORLDS for seed in (500, 501, 502)
    ]
    assert sum(flagged) <= 0.05 * len(flagged)


def restated(panel, trusted=None, settings=SETTINGS):
    return restated_figures(panel, settings, (trusted or steady()).select_weeks(slice(-2)), SETTINGS)


def without_tv(panel):
    return replace(panel, channels=("radio", "web"), spend=panel.spend[..., [0, 2]])


@pytest.mark.parametrize(
    ("panel", "cause"),
    [
        (scaled(steady(), TV, ..., 1.25), "restated"),
        (scaled(steady(), TV, ..., 0.001), "unit or currency"),
        (scaled(steady(), TV, slice(-8, None), 0.001), "unit or currency"),
        (scaled(steady(), TV, slice(40), 0), "Rows seem to be missing"),
        (scaled(steady(), OUTCOME, slice(60, 70), 2), "count twice"),
        (TV.replaced(steady(), np.roll(TV.of(steady()), 1)), "slid to other weeks"),
        (TV.replaced(steady(), TV.of(steady()).cumsum()), "running total"),
        (without_tv(steady()), '"tv" had a spend'),
        (steady().select_weeks(slice(78, None)), "early weeks"),
        (steady().select_weeks(slice(100)), "old export"),
    ],
)
def test_what_the_published_run_had_otherwise_is_suspect(panel, cause):
    (found,) = restated(panel)
    assert cause in found.finding
    assert not found.mend or not screen(mended(panel, [found]), SETTINGS)


def test_a_lost_geo_and_a_new_channel_with_a_past_are_suspect():
    three = steady(geos=3)
    two = replace(
        three,
        geos=("a", "b"),
        **{name: getattr(three, name)[:, :2] for name in ("outcome", "spend", "control_values")},
    )
    assert 'geo "c"' in restated(two, three)[0].finding
    assert '"tv" is new' in restated(steady(), without_tv(steady()))[0].finding


def test_late_orders_a_correction_a_new_name_and_a_changed_setting_are_no_suspect_restatement():
    assert not restated(scaled(steady(), OUTCOME, slice(-4, -2), 1.2))
    assert not restated(steady(), scaled(steady(), OUTCOME, 60, 100))
    assert not restated(replace(steady(), channels=("radio", "television", "web")))
    assert not restated(steady().select_weeks(slice(1, None)))
    other = Settings.model_validate(SOURCES | {"spend": SOURCES["spend"] | {"channels": "b"}})
    assert not restated(without_tv(steady()), settings=other)

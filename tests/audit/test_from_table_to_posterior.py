from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from pytest import approx


def tv_roas(fit):
    return np.median(fit.roas[:, 0])


def test_a_total_lift_is_entered_as_it_is(shop, untested):
    row = shop.test(estimate=60_000, se=12_000)
    fit = shop.fit(row)
    predicted = fit.predict_anchors(fit.anchors)
    assert predicted.mean() == approx(60_000, abs=9_000)
    assert predicted.std() == approx(12_000, rel=0.25)
    assert tv_roas(fit) == approx(60_000 / row["spend"], rel=0.25)
    assert fit.roas[:, 0].std() < untested.roas[:, 0].std() / 2


def test_a_fifth_of_the_market_gives_the_same_posterior_as_all_of_it(shop, tv_tested):
    row = shop.test(geos="north")
    regional = shop.fit(row | {name: row[name] / 5 for name in ("estimate", "se", "spend")})
    levels = [0.1, 0.5, 0.9]
    assert np.quantile(regional.roas[:, 0], levels) == approx(
        np.quantile(tv_tested.roas[:, 0], levels), rel=0.05
    )
    assert np.quantile(regional.roas[:, 0], 0.05) < shop.roas[0] < np.quantile(regional.roas[:, 0], 0.95)


def test_a_joint_test_constrains_the_sum_and_gives_neither_channel_all(shop):
    pair = shop.fit(shop.test("tv+search", error=0.05)).roas[:, :2]
    total = pair.sum(axis=1)
    assert total.mean() == approx(shop.roas[:2].sum(), rel=0.1)
    assert total.std() < pair.std(axis=0).min() / 1.5
    assert (pair.mean(axis=0) < 0.8 * total.mean()).all()


def test_zero_and_negative_results_fit_and_pull_roas_toward_zero(shop, untested):
    zero, negative = (tv_roas(shop.fit(shop.test(estimate=value, se=500))) for value in (0, -200))
    assert 0 < negative < zero * 1.1 < tv_roas(untested) / 10


def test_a_short_read_and_a_full_cooldown_give_the_same_roas(shop):
    known = {"weeks": 4, "error": 0.05, "carryover": 0.6, "carryover_se": 0.02}
    short, full = (shop.test(cooldown=weeks, **known) for weeks in (0, 12))
    assert 0.6 < short["estimate"] / full["estimate"] < 0.76
    assert tv_roas(shop.fit(short)) == approx(tv_roas(shop.fit(full)), rel=0.12)


def test_part_weeks_count_in_proportion(shop, tv_tested):
    """From a Wednesday to the Friday five weeks on is 38 days, and so 38/42 of a six-week test."""
    row = shop.test()
    part = row | {name: row[name] * 38 / 42 for name in ("estimate", "se", "spend")}
    part |= {"start": row["start"] + timedelta(2), "end": row["end"] - timedelta(2)}
    ledger = shop.ledger(part)
    assert (ledger.live[0].start.strftime("%a"), ledger.live[0].end.strftime("%a")) == ("Wed", "Fri")
    whole, partial = (replace(anchor, spend=None) for anchor in (*tv_tested.anchors, *ledger.live))
    totals = tv_tested.predict_anchors([whole, partial]).mean(axis=0)
    assert totals[1] / totals[0] == approx(38 / 42, abs=0.02)
    assert tv_roas(shop.fit(part)) == approx(tv_roas(tv_tested), rel=0.05)


def test_a_cpa_keeps_its_own_scale(shop, untested):
    """The posterior is the untested one times a normal density in CPA, and not times one in its inverse."""
    fit = shop.fit(shop.test(metric="cpa", confirmed="yes", estimate=0.5, se=0.2))
    before = untested.predict_anchors(fit.anchors)[:, 0]
    on_cpa = np.average(before, weights=np.exp(-0.5 * ((before - 0.5) / 0.2) ** 2))
    inverted = np.average(before, weights=np.exp(-0.5 * ((1 / before - 2) / 0.8) ** 2))
    after = fit.predict_anchors(fit.anchors).mean()
    assert abs(after - on_cpa) < abs(inverted - on_cpa) / 3


@pytest.mark.parametrize("metric", ["lift", "roas"])
def test_a_pause_on_record_is_replayed_from_usual_spend_and_counts_once(shop, tv_tested, metric):
    row = shop.test(recorded="low")
    if metric == "roas":
        row |= {"metric": "roas", "spend": None} | {
            name: row[name] / row["spend"] for name in ("estimate", "se")
        }
    fit = shop.fit(row, spend=shop.arm("tv", 80, 6, 0))
    assert tv_roas(fit) == approx(tv_roas(tv_tested), rel=0.1)
    assert fit.predict_anchors(fit.anchors).std() == approx(row["se"], rel=0.15)
    assert np.flatnonzero(fit.design.unseen[0]).tolist() == list(range(80, 94))

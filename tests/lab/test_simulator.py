import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmm_pipeline.lab.estimate import best_plan
from mmm_pipeline.simulate import WORLDS, simulate
from mmm_pipeline.simulate.business import TEST_NOISE


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.sampled_from(sorted(set(WORLDS) - {"interactions", "counts"})), st.integers(0, 999))
def test_true_roas_lies_in_its_range_and_explains_all_of_the_lift(world, seed):
    business = simulate(world, seed)
    kind, payback = business.world, business.roas * business.margin
    payback[0] /= kind.dominance
    payback[kind.channels - kind.useless :] *= 100
    payback = payback[:-1] if kind.commission else payback
    assert payback.min() > 0.399 and payback.max() < 4.001
    lift = business.market.sales(business.spend) - business.market.demand
    assert business.geo_contribution.sum() == pytest.approx(lift[business.history].sum())


def test_spend_follows_demand_only_where_the_world_says_so():
    def correlation(world):
        businesses = [simulate(world, seed) for seed in range(8)]
        return np.mean(
            [
                np.corrcoef(b.spend[b.history].sum(axis=(1, 2)), b.market.demand[b.history, 0])[0, 1]
                for b in businesses
            ]
        )

    assert abs(correlation("clean")) < 0.1
    assert 0.5 < correlation("real") < correlation("adversarial")


def test_tests_are_unbiased_with_their_stated_error_and_take_the_largest_channels():
    businesses = [simulate("real", seed) for seed in range(60)]
    scores = [
        test.estimate / test.se - 1 / TEST_NOISE for business in businesses for test in business.tests(5)
    ]
    assert abs(np.mean(scores)) < 0.15
    assert np.std(scores) == pytest.approx(1, abs=0.12)
    panel = businesses[0].panel
    assert businesses[0].tests(1)[0].channels == (panel.channels[panel.spend.sum(axis=(0, 1)).argmax()],)


def test_no_random_plan_beats_the_best_one():
    business = simulate("interactions", 0)
    budgets = business.current_plan.sum(axis=(0, 1))
    plans = np.random.default_rng(0).uniform(0.7, 1.3, (1000, len(budgets)))
    plans *= (budgets.sum() / (plans @ budgets))[:, None]
    feasible = plans[(abs(plans - 1) <= 0.3).all(axis=1)]
    assert business.gain(best_plan(business.gain, budgets)) >= max(map(business.gain, feasible))


def test_a_business_can_have_a_users_own_spend():
    own = simulate("short", 3).panel
    business = simulate("real", 0, spend_of=own)
    np.testing.assert_array_equal(business.panel.spend, own.spend)
    assert business.panel.weeks.equals(own.weeks)
    assert not np.allclose(business.panel.outcome, own.outcome)

"""The program behind a plan, at the size of a plan by geo."""

import numpy as np
import pytest

from mmm_pipeline.analysis.plan.program import Curves, Program
from mmm_pipeline.analysis.plan.region import Region, Sum

CELLS, SEGMENTS = 150, 12
NODES = np.linspace(np.zeros(CELLS), np.full(CELLS, SEGMENTS), SEGMENTS + 1)


def best_by_enumeration(curves, budget):
    """Dynamic programming over whole units of spend, on which every node lies."""
    best = np.append(0.0, np.full(budget, -np.inf))
    for curve in curves.T:
        shifted = [np.append(np.full(spend, -np.inf), best)[: budget + 1] for spend in range(SEGMENTS + 1)]
        best = np.max(shifted + curve[:, None], axis=0)
    return best[budget]


@pytest.mark.parametrize(("slope", "budget"), [(1, 700), (4, 101), (4, 403)])
def test_many_cells_get_the_best_spend_on_concave_and_s_shaped_curves(slope, budget):
    rng = np.random.default_rng(0)
    odds = (NODES / rng.uniform(3, 8, CELLS)) ** slope
    curves = rng.lognormal(0, 0.5, CELLS) * odds / (1 + odds)
    region = Region(NODES[0], NODES[-1], (Sum("budget", np.ones(CELLS), budget, budget),))
    spend = Program(Curves(np.ones((CELLS, 1, 1)), NODES[:, None], curves[:, None]), region).solve()
    found = sum(np.interp(each, NODES[:, 0], curve) for each, curve in zip(spend, curves.T, strict=True))
    assert spend.sum() == pytest.approx(budget)
    assert found == pytest.approx(best_by_enumeration(curves, budget), rel=1e-5)

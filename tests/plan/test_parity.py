from dataclasses import replace

import numpy as np
import pytest
import xarray as xr

from mmm_pipeline.simulate import WORLDS, simulate
from tests.support.stock_optimiser import after_a_dark_quarter, shared_case


@pytest.mark.filterwarnings("ignore")
def test_on_the_same_curves_the_plan_is_pymc_marketings_by_its_own_objective():
    from mmm_pipeline.lab.peer import stock_model

    business = simulate(replace(WORLDS["clean"], channels=4, weeks=60), 2)
    panel = replace(after_a_dark_quarter(business.panel), controls=(), control_values=None)
    stock, rng, dims = stock_model(panel), np.random.default_rng(0), ("chain", "draw", "channel")
    centres = {"adstock_alpha": 0.4, "saturation_lam": 2.0, "saturation_beta": [0.05, 0.1, 0.08, 0.12]}
    draws = {name: (dims, centre * rng.uniform(0.6, 1.4, (1, 50, 4))) for name, centre in centres.items()}
    draws["channel_contribution"] = (("date", *dims), np.ones((1, 1, 50, 4)))
    posterior = xr.Dataset(draws, {"chain": [0], "draw": range(50), "channel": list(panel.channels)})
    stock.idata = xr.DataTree.from_dict({"posterior": posterior})

    found = shared_case(stock, panel, business.current_plan.mean(axis=(0, 1)), move=1.0)

    (ours, our_gain), (theirs, their_gain) = found["ours, noise_guard 0"], found["stock"]
    assert ours == pytest.approx(theirs, abs=1e-3 * theirs.sum())
    assert our_gain >= their_gain * (1 - 1e-6) > 0

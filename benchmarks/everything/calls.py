"""Calls that are made in a process of their own, which has not imported the product yet."""

import sys
from contextlib import redirect_stdout

from .measure import watching


def analysis(folder):
    """Each call's cost. The first has the imports in it."""
    costs = {}
    with watching() as costs["first"]:
        import mmm_pipeline

        result = mmm_pipeline.analyze(folder)
    for name in ("audit", "validation", "next_experiment"):
        with watching() as costs[name]:
            assert getattr(result, name).tables
    return costs


def what_ifs(folder):
    costs = {}
    for name, change in (("first", 0.1), ("second", -0.1)):
        with watching() as costs[name]:
            import mmm_pipeline

            assert len(mmm_pipeline.what_if(folder, budget_change=change).plan)
    return costs


def stock_fit(seed, tests, path):
    with watching() as cost, redirect_stdout(sys.stderr):
        from mmm_pipeline.lab.peer import fit_stock, stock_model
        from mmm_pipeline.simulate import simulate

        business = simulate("real", seed)
        model = fit_stock(stock_model(business.panel, business.tests(tests)), business.panel)
    model.save(str(path))
    return cost


def warm_up(geos):
    """Fill the machine's compile cache for national data or for geos."""
    from dataclasses import replace

    from mmm_pipeline.config.model import ModelSettings
    from mmm_pipeline.model import quick_fits
    from mmm_pipeline.simulate import WORLDS, simulate

    panel = simulate(replace(WORLDS["short"], channels=2, geos=min(geos, 2)), 0).panel
    quick_fits([(panel, ModelSettings(), (), True)])

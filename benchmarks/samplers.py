"""Our sampler and stock PyMC-Marketing's on the same panels, for `benchmarks.everything`."""

import time
from pathlib import Path

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
SEEDS = (2000, 2001, 2002)
STOCK_SAMPLERS = {
    "stock as its guide samples": {"tune": 1000, "draws": 1000, "target_accept": 0.95},
    "stock with less tuning and larger steps": {"tune": 500, "draws": 1000, "target_accept": 0.9},
}


def our_sampling(panel, anchors, settings):
    from mmm_pipeline.model import fit_model

    found = fit_model(panel, settings, anchors, calibrated=True).diagnostics
    return {"ess": found.min_ess, "seconds": found.seconds, "steps": found.steps}


def stock_sampling(panel, anchors, **sampler):
    """Only nutpie's own time counts, as on our side: no building, compiling or derived quantities."""
    import arviz as az
    import nutpie

    from mmm_pipeline.lab.peer import fit_stock, stock_model, stock_roas

    sample, seconds = nutpie.sample, []

    def timed_sample(*arguments, **options):
        started = time.perf_counter()
        trace = sample(*arguments, **options)
        seconds.append(time.perf_counter() - started)
        return trace

    nutpie.sample = timed_sample
    try:
        model = fit_stock(stock_model(panel, anchors), panel, **sampler)
    finally:
        nutpie.sample = sample
    ess = az.ess(stock_roas(model, panel).to_dataset(name="roas"))["roas"].min()
    return {
        "ess": float(ess),
        "seconds": sum(seconds),
        "steps": float(model.idata.sample_stats["n_steps"].mean()),
    }


def geo_case():
    from mmm_pipeline.config import Project, Settings
    from mmm_pipeline.ingest import read_project

    source = {"file": "geo_media.csv", "date": "time", "geo": "geo"}
    sales = {
        "outcome": "conversions",
        "outcome_times": "revenue_per_conversion",
        "controls": ["competitor_activity_score_control", "sentiment_score_control"],
        "population": "population",
    }
    settings = Settings(
        sales=source | sales, spend=[source | {"channels": [f"Channel{i}_spend" for i in range(4)]}]
    )
    return read_project(Project(DATA / "meridian", settings)).panel, settings.model

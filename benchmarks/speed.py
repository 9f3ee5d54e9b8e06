"""Speed beside stock PyMC-Marketing with nutpie, in one run. Use a quiet machine.

    python -m benchmarks.speed [sampling] [refit] [geo]

Both sides are timed with warm compile caches. `refit` and `geo` read ../shared/data.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import yaml

from benchmarks.deployment import MMM

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
SEEDS = (2000, 2001, 2002)
STOCK_SAMPLERS = {
    "stock as its guide samples": {"tune": 1000, "draws": 1000, "target_accept": 0.95},
    "stock with less tuning and larger steps": {"tune": 500, "draws": 1000, "target_accept": 0.9},
}


def timed(*command):
    """Wall seconds, peak memory in GB, and what the command printed."""
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True)
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        errors.seek(0)
        assert status == 0, errors.read()
    return time.perf_counter() - started, usage.ru_maxrss / 2**20, printed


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


def compare(title, ours, stock):
    rates = []
    for side, runs in (("ours", ours), ("stock", stock)):
        total = pd.DataFrame(runs).mean()
        rates.append(total["ess"] / total["seconds"])
        print(
            f"{title}, {side}: {rates[-1]:.1f} ESS/s;",
            ", ".join(f"{key} {value:.4g}" for key, value in total.items()),
        )
    print(f"{title}: {rates[0] / rates[1]:.0f} times the peer's lowest ROAS ESS per second", flush=True)


def sampling():
    from mmm_pipeline.config.model import ModelSettings
    from mmm_pipeline.simulate import simulate

    cases = [(business.panel, business.tests(5)) for business in (simulate("real", seed) for seed in SEEDS)]
    ours = [our_sampling(*case, ModelSettings()) for case in cases]
    for name, sampler in STOCK_SAMPLERS.items():
        compare(f"7 channels, {name}", ours, [stock_sampling(*case, **sampler) for case in cases])


def refit():
    """Last week's run warms the project. The timed one has a week and an anchor more."""
    file = DATA / "pymc_marketing" / "mmm_roas_data.csv"
    data = pd.read_csv(file)[["date", "x1", "x2", "y"]]
    anchors = ["id,channel,metric,estimate,se", "x1_test,x1,roas,93.388,14", "x2_test,x2,roas,171.409,25.7"]
    source = {"file": "data.csv", "date": "date"}
    settings = {
        "sales": source | {"outcome": "y"},
        "spend": [source | {"channels": ["x1", "x2"]}],
        "anchors": "anchors.csv",
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "mmm.yaml").write_text(yaml.safe_dump(settings))
        for weeks, rows in ((len(data) - 1, 2), (len(data), 3)):
            data[:weeks].to_csv(folder / "data.csv", index=False)
            (folder / "anchors.csv").write_text("\n".join(anchors[:rows]))
            ours, *_ = timed(MMM, "run", name)
    stock, _, printed = min(timed(sys.executable, "-m", "benchmarks.stock_article", file) for _ in range(2))
    print("\n".join(line for line in printed.splitlines() if line.endswith("]")))
    print(f"mmm run {ours:.1f} s, the stock script {stock:.1f} s: {ours / stock:.2f} of its time", flush=True)


def geo():
    """Each side in its own process, for its peak memory."""
    sides = []
    for side in ("ours", "stock"):
        _, memory, printed = timed(sys.executable, "-m", "benchmarks.speed", f"geo_{side}")
        sides.append([json.loads(printed.splitlines()[-1]) | {"peak GB": memory}])
    compare("geo_media.csv", *sides)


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


def geo_ours():
    panel, settings = geo_case()
    print(json.dumps(our_sampling(panel, (), settings)))


def geo_stock():
    print(json.dumps(stock_sampling(geo_case()[0], ())))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (sampling, refit, geo, geo_ours, geo_stock)}
    for name in sys.argv[1:] or ("sampling", "refit", "geo"):
        parts[name]()

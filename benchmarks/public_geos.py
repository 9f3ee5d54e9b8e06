"""Whether the calibrated model converges at the first attempt on each public geo data set, seed after seed.

python -m benchmarks.public_geos [SEEDS]
"""

import sys

from benchmarks.samplers import DATA, geo_case
from mmm_pipeline.config import Project, Settings
from mmm_pipeline.config.model import ModelSettings
from mmm_pipeline.ingest import read_project
from mmm_pipeline.model import fit_model


def read(file, date, outcome, channels, controls):
    source = {"file": file, "date": date, "geo": "geo"}
    settings = Settings(
        sales=source | {"outcome": outcome, "controls": controls}, spend=[source | {"channels": channels}]
    )
    return read_project(Project(DATA, settings)).panel


def main(seeds):
    panels = {
        "mmm_multidimensional_example.csv": read(
            "pymc_marketing/mmm_multidimensional_example.csv",
            "date",
            "y",
            ["x1", "x2"],
            ["event_1", "event_2"],
        ),
        "geo_media.csv": geo_case()[0],
        "geo_all_channels.csv": read(
            "meridian/geo_all_channels.csv",
            "time",
            "conversions",
            [f"Channel{i}_spend" for i in range(5)],
            ["competitor_sales_control", "sentiment_score_control", "Promo"],
        ),
    }
    for name, panel in panels.items():
        for seed in range(100, 100 + seeds):
            settings = ModelSettings(sampler={"seed": seed, "retries": 0})
            found = fit_model(panel, settings, calibrated=True).diagnostics
            print(
                f"{name}, seed {seed}: {'converged' if found.converged else 'NOT converged'} in {found.seconds:.0f} s, "
                f"R-hat {found.rhat:.4f}, ESS {found.min_ess:.0f}, {found.steps:.0f} steps a draw",
                flush=True,
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10)

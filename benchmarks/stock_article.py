"""What an analyst would run with stock PyMC-Marketing: its ROAS calibration guide's four fits, and their ROAS.

python -m benchmarks.stock_article mmm_roas_data.csv
"""

import sys

import pandas as pd

from mmm_pipeline.lab.peer import fit_stock, stock_model
from mmm_pipeline.panel import Panel

TRUTH = pd.Series({"x1": 93.388, "x2": 171.409})
GUIDE_SAMPLER = {"chains": 4, "draws": 1000, "tune": 1000, "target_accept": 0.95}


def main(file):
    data = pd.read_csv(file, parse_dates=["date"])
    channels = list(TRUTH.index)
    panel = Panel(
        pd.DatetimeIndex(data["date"]),
        tuple(channels),
        data[["y"]].to_numpy(),
        data[channels].to_numpy()[:, None],
    )
    for error in (None, 0.15, 0.05, 0.6):
        model = stock_model(panel, lags=4, season_order=5)
        model.add_original_scale_contribution_variable(var=["channel_contribution"])
        if error:
            results = pd.DataFrame(
                {"channel": channels, "roas": TRUTH.to_numpy(), "sigma": error * TRUTH.to_numpy()}
            )
            spend = data[["date", *channels]].rename(columns={"date": "week"})
            model.add_cost_per_target_calibration(spend, results, target_column="roas", target_per_cost=True)
        fit_stock(model, panel, **GUIDE_SAMPLER)
        roas = model.incrementality.contribution_over_spend(frequency="all_time")
        print(error, roas.median(["chain", "draw"]).to_numpy().round())


if __name__ == "__main__":
    main(sys.argv[1])

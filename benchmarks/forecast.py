"""The default current plan and its forecast on public data, a quarter ahead, knowing nothing of that quarter.

    python -m benchmarks.forecast FOLDER [--peer] [--step WEEKS]

Fits are kept in FOLDER. With --peer, stock PyMC-Marketing forecasts the last year's quarters too, at a minute each.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from mmm_pipeline.analysis.plan import current_path, describe, make_plan
from mmm_pipeline.analysis.validation.backtests import foreseen
from mmm_pipeline.config import load_project
from mmm_pipeline.config.model import ModelSettings
from mmm_pipeline.config.plan import PlanSettings
from mmm_pipeline.ingest import read_project
from mmm_pipeline.model import Fit, quick_fits

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
QUARTER, ORIGINS, PEER_ORIGINS = 13, 8, 4


def public_panel(name, folder):
    if name == "retailer":
        file, date, outcome = DATA / "mmm_stan" / "data.csv", "wk_strt_dt", "sales"
        columns = pd.read_csv(file, nrows=0).columns
        channels = [each for each in columns if each.startswith("mdsp_")]
        controls = [
            each for each in columns if each.startswith(("me_", "st_", "mrkdn_", "va_", "hldy_", "seas_"))
        ]
    else:
        file, date, outcome = DATA / "robyn" / "dt_simulated_weekly.csv", "DATE", "revenue"
        channels = ["tv_S", "ooh_S", "print_S", "facebook_S", "search_S"]
        controls = ["competitor_sales_B", "events"]
    source = {"file": str(file), "date": date}
    settings = {
        "sales": source | {"outcome": outcome, "controls": controls},
        "spend": [source | {"channels": channels}],
    }
    (folder / name).mkdir(parents=True, exist_ok=True)
    (folder / name / "mmm.yaml").write_text(yaml.safe_dump(settings))
    return read_project(load_project(folder / name)).panel


def fit_at(panel, origin, folder):
    stored = folder / f"{origin}.nc"
    if not stored.exists():
        quick_fits([(panel.select_weeks(slice(origin)), ModelSettings(), (), True)])[0].save(stored)
    return Fit.load(stored)


def stock_totals(past, coming, folder):
    """The stock model has no rule for what is unknown, so it is given our current plan and our forecast controls."""
    from mmm_pipeline.challengers.stock_model import StockFit
    from mmm_pipeline.lab.peer import stock_model

    stored = folder / f"stock_{len(past.weeks)}.npy"
    if not stored.exists():
        varies = np.ptp(past.control_values, axis=(0, 1)) > 0
        names = tuple(np.array(past.controls)[varies].tolist())
        past, coming = (
            replace(each, controls=names, control_values=each.control_values[..., varies])
            for each in (past, coming)
        )
        np.save(stored, StockFit(stock_model, past, []).forecast(foreseen(past, coming)).sum(axis=1))
    return np.load(stored)


def quarters(panel, origins, folder, peer):
    for origin in origins:
        fit, coming = fit_at(panel, origin, folder), panel.select_weeks(slice(origin, origin + QUARTER))
        plan = make_plan(fit, PlanSettings())
        tables, actual, spent = (
            describe(plan, 0.9).tables,
            coming.outcome.sum(axis=1),
            coming.spend.sum(axis=(0, 1)),
        )
        total, weekly = (tables[name].query("plan == 'current'") for name in ("forecast_summary", "forecast"))
        latest = current_path(fit.panel, PlanSettings(baseline="latest"))
        row = {
            "from": coming.weeks[0].date(),
            "spend": plan.current.sum() / spent.sum() - 1,
            "spend, latest": latest.sum() / spent.sum() - 1,
            "spend by channel": np.abs(plan.current - spent).sum() / spent.sum(),
            "by channel, latest": np.abs(latest.sum(axis=(0, 1)) - spent).sum() / spent.sum(),
            "outcome": total["outcome"].item() / actual.sum() - 1,
            "last year": panel.outcome[origin - 52 : origin - 52 + QUARTER].sum() / actual.sum() - 1,
            "covered": float(total["outcome_low"].item() <= actual.sum() <= total["outcome_high"].item()),
            "weeks covered": ((weekly["outcome_low"] <= actual) & (actual <= weekly["outcome_high"])).mean(),
            "width": (total["outcome_high"] - total["outcome_low"]).item() / actual.sum(),
        }
        if origin in peer:
            draws = stock_totals(fit.panel, coming, folder)
            low, high = np.quantile(draws, [0.05, 0.95])
            row |= {
                "stock": draws.mean() / actual.sum() - 1,
                "stock covered": float(low <= actual.sum() <= high),
            }
        yield row


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer", action="store_true")
    parser.add_argument("--step", type=int, default=QUARTER, help="weeks between origins")
    options = parser.parse_args()
    for name in ("retailer", "robyn"):
        panel = public_panel(name, options.folder)
        origins = range(len(panel.weeks) - QUARTER, len(panel.weeks) - QUARTER * ORIGINS - 1, -options.step)
        peer = origins[:PEER_ORIGINS] if options.peer else ()
        table = pd.DataFrame(quarters(panel, origins, options.folder / name, peer)).set_index("from")
        means = {"mean size": table.abs().mean(), "worst": table.abs().max()}
        if peer:
            means["mean size, with stock"] = table.dropna().abs().mean()
        print(
            name, pd.concat([table, pd.DataFrame(means).T]).to_string(float_format="{:.1%}".format), sep="\n"
        )


if __name__ == "__main__":
    main()

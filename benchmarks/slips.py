"""Whether the gate holds planted slips, and lets honest data through. Every case is a whole run from files.

    python -m benchmarks.slips planted|honest|retailer [--first-seed N] [--businesses N]

Nobody releases a held run, so one false alarm counts for as many weeks as it lasts. The backtests and MLflow
are off, since they hold no run. The gate was tuned on seeds below 1000.
"""

import argparse
import shutil
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from mmm_pipeline.config import load_project
from mmm_pipeline.errors import InputError
from mmm_pipeline.operations import manual
from mmm_pipeline.simulate import WORLDS, simulate
from mmm_pipeline.simulate.project import project_files
from mmm_pipeline.stages import open_refit, run_all

from .deployment import isolate
from .planted import plant

RETAILER = Path(__file__).resolve().parents[2] / "shared" / "data" / "mmm_stan" / "data.csv"
LEAN = {"model": {"validation": {"origins": 0, "specifications": False}}, "tracking": {"mlflow": False}}
SLIPS_A_BUSINESS, HONEST_WEEKS = 8, 8
ROAS_MOVE, BUDGET_MOVE = 0.2, 0.04


def refit(folder, as_of=None):
    with open_refit(load_project(folder), as_of) as opened:
        return run_all(opened)


def export_and_refit(folder, business, panel, anchors):
    for name, text in project_files(replace(business, panel=panel), anchors).items():
        if name == "mmm.yaml":
            text += yaml.safe_dump(LEAN)
        elif name == "data/spend.csv":  # Spend that a slip has blanked has no row.
            text = "".join(line for line in text.splitlines(keepends=True) if not line.endswith(",\n"))
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return refit(folder)


def first_reason(outcome):
    return outcome.run.table("checks").iloc[0]["detail"] if outcome.held else ""


def advice(run):
    roas = run.table("roas").query("model == 'calibrated'").set_index("channel")["roas"]
    return roas, run.table("plan").set_index("channel")["planned_spend"]


def planted(world, seed, scratch):
    """A row for each slip. The budget's move is the sum over channels of the change in planned spend."""
    business, rng = simulate(world, seed), np.random.default_rng([seed, list(WORLDS).index(world)])
    panel, new = business.panel, int(rng.integers(1, 7))
    earlier = panel.select_weeks(slice(-new))
    anchors = tuple(rng.permutation(business.tests(int(rng.integers(1, 5)))))
    clean = export_and_refit(scratch / "clean", business, panel, anchors)
    if clean.held:  # Every slip would be held with it, for no credit to the gate.
        return [{"world": world, "seed": seed, "kind": "none", "result": "held", "why": first_reason(clean)}]
    known = [anchor for anchor in anchors[:-1] if anchor.last_read <= earlier.last_day]
    if export_and_refit(scratch / "published", business, earlier, known).held:
        manual.release(load_project(scratch / "published"), None, "It is honest.", print)
    roas, plan = advice(clean.run)
    rows = []
    for number in range(SLIPS_A_BUSINESS):
        later, folder = number % 2 == 1, scratch / str(number)
        if later:
            shutil.copytree(scratch / "published", folder, symlinks=True)
        kind, slipped = plant(rng, panel, anchors, new if later else None)
        row = {"world": world, "seed": seed, "later": later, "kind": kind, "about": slipped.about}
        try:
            outcome = export_and_refit(folder, business, slipped.panel, slipped.anchors)
        except InputError as error:
            rows.append(row | {"result": "refused", "matters": True, "why": str(error)})
            continue
        # Where the reader has left the spoilt weeks out, the run is the honest one of an earlier week.
        fitted, whole = outcome.run.panel(), clean.run.panel()
        left_out = (
            not outcome.held
            and len(fitted.weeks) < len(whole.weeks)
            and fitted.fingerprint == whole.select_weeks(slice(len(fitted.weeks))).fingerprint
        )
        own_roas, own_plan = advice(outcome.run)
        roas_move = (own_roas / roas - 1).abs().max()
        budget_move = own_plan.sub(plan, fill_value=0).abs().sum() / plan.sum()
        matters = roas_move >= ROAS_MOVE or budget_move >= BUDGET_MOVE
        moves = {"roas_move": roas_move, "budget_move": budget_move, "matters": matters}
        rows.append(
            row | moves | {"result": "harmless" if left_out else outcome.action, "why": first_reason(outcome)}
        )
    return rows


def with_launch(business, channel, week):
    """The business in which this channel first runs in this week, at a third of its level for two weeks."""
    share = np.ones(business.spend.shape)
    start = business.history.start + week
    share[:start, :, channel], share[start : start + 2, :, channel] = 0, 1 / 3
    sold = business.market.sales(business.spend * share) / business.market.sales(business.spend)
    panel = business.panel
    panel = replace(
        panel, outcome=panel.outcome * sold[business.history], spend=panel.spend * share[business.history]
    )
    return replace(business, panel=panel, spend=business.spend * share)


def honest(world, seed, scratch):
    """A row for the first run and for each weekly refit. A new test lands halfway, and half the businesses launch."""
    business, rng = simulate(world, seed), np.random.default_rng([seed, list(WORLDS).index(world)])
    count = len(business.panel.weeks)
    anchors = business.tests(int(rng.integers(1, 5)))
    if launches := seed % 2 == 1:
        untested = [
            i
            for i, name in enumerate(business.panel.channels)
            if all(name not in a.channels for a in anchors)
        ]
        business = with_launch(business, rng.choice(untested), count - int(rng.integers(2, 2 * HONEST_WEEKS)))
    rows = []
    for week in range(HONEST_WEEKS + 1):
        panel = business.panel.select_weeks(slice(count - HONEST_WEEKS + week))
        known = anchors if 2 * week >= HONEST_WEEKS else anchors[:-1]
        outcome = export_and_refit(scratch, business, panel, known)
        row = {"world": world, "seed": seed, "launches": launches, "later": week > 0}
        rows.append(row | {"held": outcome.held, "why": first_reason(outcome)})
    return rows


def retailer(scratch):
    """The last 52 weeks, as `mmm backfill` runs them."""
    controls = ["me_*", "st_ct", "mrkdn_*", "va_*", "hldy_*", "seas_*"]
    source = {"file": str(RETAILER), "date": "wk_strt_dt"}
    sources = {
        "sales": source | {"outcome": "sales", "controls": controls},
        "spend": source | {"channels": "mdsp_*"},
    }
    (scratch / "mmm.yaml").write_text(yaml.safe_dump(sources | LEAN))
    for week in pd.to_datetime(pd.read_csv(RETAILER)["wk_strt_dt"]).dt.date.tail(52):
        outcome = refit(scratch, week + timedelta(days=7))
        yield {"week": week, "held": outcome.held, "why": first_reason(outcome)}


def in_scratch(job):
    study, *case = job
    with tempfile.TemporaryDirectory() as scratch:
        return list(study(*case, Path(scratch)))


def report_planted(table):
    print(f"Businesses left out, since their clean run was held: {(table['kind'] == 'none').sum()}")
    slips = table[table["kind"] != "none"].assign(stopped=lambda t: t["result"] != "published")
    matter = slips[slips["matters"].astype(bool)]
    print(matter[~matter["stopped"]].drop(columns=["why", "matters", "stopped"]).round(2).to_string())
    for key in ("kind", "later"):
        print(matter.groupby(key)["stopped"].agg(["size", "sum"]))
    print(matter["result"].value_counts())
    print(
        f"{len(matter)} of {len(slips)} slips matter, and {matter['stopped'].mean():.1%} of those were stopped."
    )


def report_honest(table):
    with pd.option_context("display.max_colwidth", 400):
        print(table[table["held"]].to_string())
    for later, runs in table.groupby(table.get("later", lambda _: True)):
        print(f"{'Weekly refits' if later else 'First runs'} held: {runs['held'].sum()} of {len(runs)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("study", choices=["planted", "honest", "retailer"])
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--businesses", type=int, default=4, help="in each world")
    parser.add_argument("--processes", type=int, default=2)
    options = parser.parse_args()
    isolate()
    seeds = range(options.first_seed, options.first_seed + options.businesses)
    study = {"planted": planted, "honest": honest, "retailer": retailer}[options.study]
    jobs = [(study,)] if study is retailer else [(study, world, seed) for seed in seeds for world in WORLDS]
    with ProcessPoolExecutor(options.processes) as pool:
        table = pd.DataFrame(row for rows in pool.map(in_scratch, jobs) for row in rows)
    (report_planted if study is planted else report_honest)(table)

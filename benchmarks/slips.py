"""Whether the gate holds planted slips, and lets honest data through.

    python -m benchmarks.slips planted|honest|retailer [--first-seed N] [--businesses N]

The retailer is a real `mmm backfill`. A simulated case goes from its files through the reader, the fits and the
gate's checks, and leaves out what cannot hold a run, such as the report. Nobody releases an honest run that is
held, so a false alarm counts for as many weeks as it lasts. The gate was tuned on seeds below 4000.
"""

import argparse
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from mmm_pipeline.analysis import gate
from mmm_pipeline.analysis.changes import Basis, Solved, changes_findings
from mmm_pipeline.api import Analysis
from mmm_pipeline.config import load_project
from mmm_pipeline.errors import InputError
from mmm_pipeline.inputs import read_inputs
from mmm_pipeline.refit.history import planned_spend
from mmm_pipeline.results import causes_first
from mmm_pipeline.runs import decisions
from mmm_pipeline.screening import Context
from mmm_pipeline.simulate import WORLDS, simulate
from mmm_pipeline.simulate.project import project_files
from tests.support.deployment import MMM, isolate

from .planted import plant

RETAILER = Path(__file__).resolve().parents[2] / "shared" / "data" / "mmm_stan" / "data.csv"
SLIPS_A_BUSINESS, HONEST_WEEKS = 8, 8
ROAS_MOVE, BUDGET_MOVE = 0.2, 0.04


@dataclass
class Judged:
    """A run. `why` is the first reason for which it is held, if any."""

    solved: Solved
    suspects: pd.DataFrame
    why: str


def export(folder, business, panel, anchors):
    for name, text in project_files(replace(business, panel=panel), anchors).items():
        if name == "data/spend.csv":  # Spend that a slip has blanked has no row.
            text = "".join(line for line in text.splitlines(keepends=True) if not line.endswith(",\n"))
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return load_project(folder)


def judge(project, published=None):
    """The changes cost further fits, so they are looked at only while no other check has failed."""
    before = published and published.solved.basis
    inputs = read_inputs(project, before.anchors if before else ())
    run = Analysis(inputs)
    fit, ledger, settings = run.calibrated, inputs.ledger, run.settings
    solved = Solved(Basis(fit.panel, ledger.live, settings, ""), fit, planned_spend(run.plan))
    trusted = before and gate.Published(before.panel, before.settings, before.anchors, published.suspects)
    audit, context = run.audit.tables["anchor_audit"], Context.of(inputs.reading)
    weeks = gate.suspect_findings(fit, run.plan, audit, ledger, context, settings, trusted)
    checks = [*weeks.checks, *ledger.checks, gate.convergence_check(fit, run.naive)]
    checks.append(gate.baseline_check(fit.baseline_draws(), settings.gate))
    if published and not first_reason(checks):
        checks += changes_findings(published.solved, solved).checks
    return Judged(solved, weeks.tables["suspects"], first_reason(checks))


def first_reason(checks):
    return next((check.detail for check in causes_first(checks) if check.status == "fail"), "")


def planted(world, seed, scratch):
    """A row for each slip. The budget's move is the sum over channels of the change in planned spend."""
    business, rng = simulate(world, seed), np.random.default_rng([seed, list(WORLDS).index(world)])
    panel, new = business.panel, int(rng.integers(1, 7))
    earlier = panel.select_weeks(slice(-new))
    anchors = tuple(rng.permutation(business.tests(int(rng.integers(1, 5)))))
    clean = judge(export(scratch, business, panel, anchors))
    if clean.why:  # Every slip would be held with it, for no credit to the gate.
        return [{"world": world, "seed": seed, "kind": "none", "result": "held", "why": clean.why}]
    known = [anchor for anchor in anchors[:-1] if anchor.last_read <= earlier.last_day]
    published, rows = judge(export(scratch, business, earlier, known)), []
    for later in (False, True) * (SLIPS_A_BUSINESS // 2):
        kind, slipped = plant(rng, panel, anchors, new if later else None)
        row = {"world": world, "seed": seed, "later": later, "kind": kind, "about": slipped.about}
        try:
            run = judge(
                export(scratch, business, slipped.panel, slipped.anchors), published if later else None
            )
            rows.append(row | effect(run, clean.solved))
        except InputError as error:
            rows.append(row | {"result": "refused", "matters": True, "why": str(error)})
    return rows


def effect(run, clean):
    roas_move = (run.solved.roas / clean.roas - 1).abs().max()
    budget_move = (
        run.solved.planned_spend.sub(clean.planned_spend, fill_value=0).abs().sum()
        / clean.planned_spend.sum()
    )
    fitted, whole = run.solved.basis.panel, clean.basis.panel
    # Where the reader has left the spoilt weeks out, the run is the honest one of an earlier week.
    left_out = (
        len(fitted.weeks) < len(whole.weeks)
        and fitted.fingerprint == whole.select_weeks(slice(len(fitted.weeks))).fingerprint
    )
    return {
        "roas_move": roas_move,
        "budget_move": budget_move,
        "matters": bool(roas_move >= ROAS_MOVE or budget_move >= BUDGET_MOVE),
        "result": "held" if run.why else "harmless" if left_out else "published",
        "why": run.why,
    }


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
    published, rows = None, []
    for week in range(HONEST_WEEKS + 1):
        panel = business.panel.select_weeks(slice(count - HONEST_WEEKS + week))
        known = anchors if 2 * week >= HONEST_WEEKS else anchors[:-1]
        run = judge(export(scratch, business, panel, known), published)
        published = published if run.why else run
        row = {"world": world, "seed": seed, "launches": launches, "later": week > 0}
        rows.append(row | {"held": bool(run.why), "why": run.why})
    return rows


def retailer(scratch):
    """The last 52 weeks. The backtests and MLflow are off, since they hold no run."""
    controls = ["me_*", "st_ct", "mrkdn_*", "va_*", "hldy_*", "seas_*"]
    source = {"file": str(RETAILER), "date": "wk_strt_dt"}
    settings = {
        "sales": source | {"outcome": "sales", "controls": controls},
        "spend": source | {"channels": "mdsp_*"},
        "model": {"validation": {"origins": 0, "specifications": False}},
        "tracking": {"mlflow": False},
    }
    (scratch / "mmm.yaml").write_text(yaml.safe_dump(settings))
    subprocess.run(
        [MMM, "backfill", scratch, "--from", "2017-08-13", "--to", "2018-08-05"], capture_output=True
    )
    return [
        {"later": True, "held": each.action == "held", "why": each.reason}
        for each in decisions(load_project(scratch))
    ]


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
    for later, runs in table.groupby("later"):
        print(f"{'Weekly refits' if later else 'First runs'} held: {runs['held'].sum()} of {len(runs)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("study", choices=["planted", "honest", "retailer"])
    parser.add_argument("--first-seed", type=int, default=4000)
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

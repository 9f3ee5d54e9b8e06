"""26 successive weekly refits of one simulated business: holds, run time, and how far ROAS and the plan move.

    python -m benchmarks.weekly_refits [SEED]

Each refit is the real job, with Dagster and MLflow, and a new experiment lands in the middle. The backtests
are off, since they take the same time every week.
"""

import resource
import sys
import tempfile
import time

import numpy as np
import pandas as pd
from mmm_assets.launch import execute_on_record

from mmm_pipeline.refit import open_session
from tests.support.deployment import Company, isolate

FIRST_WEEKS, REFITS = 130, 26
SAMPLING = {"naive_model", "calibrated_model", "anchor_audit", "changes"}


def cpu_seconds():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def timed_refit(company):
    """The outcome, its seconds, and its CPU seconds in all and outside the stages that sample."""
    marks, started = [("start", cpu_seconds())], time.perf_counter()
    with open_session(company.project) as refit:
        refit.on_step = lambda stage: marks.append((stage, cpu_seconds()))
        outcome = execute_on_record(refit)
    names, times = zip(*marks, strict=True)
    spent = np.diff([*times, cpu_seconds()])
    return outcome, time.perf_counter() - started, spent.sum(), spent[~np.isin(names, list(SAMPLING))].sum()


def main(seed):
    with tempfile.TemporaryDirectory() as folder:
        company = Company.found(folder, seed, weeks=FIRST_WEEKS + REFITS)
        business = company.business
        largest = [business.panel.channels[i] for i in np.argsort(-business.panel.spend.sum(axis=(0, 1)))]
        anchors = []
        for channel, earliest in zip(largest, (70, 85, 100, FIRST_WEEKS + 4), strict=False):
            on_air = business.panel.spend[earliest:, 0, business.panel.channels.index(channel)] > 0
            anchors.append(business.test(channel, first_week=earliest + int(on_air.argmax())))
        company.export(FIRST_WEEKS, anchors[:3]).configure(
            model={"validation": {"origins": 0, "specifications": False}}
        )
        timed_refit(company)
        weeks, changes = [], []
        for count in range(FIRST_WEEKS + 1, FIRST_WEEKS + REFITS + 1):
            today = business.panel.select_weeks(slice(count)).last_day
            known = [anchor for anchor in anchors if anchor.last_read <= today]
            outcome, *seconds = timed_refit(company.export(count, known))
            weeks.append((outcome.held, len(known), *seconds))
            print(count, outcome.action, *outcome.run.record.failed_checks, np.round(seconds, 2), flush=True)
            roas = outcome.run.table("roas").query("model == 'calibrated'")
            width = roas.assign(width=roas["roas_high"] - roas["roas_low"])[["channel", "width"]]
            changes.append(
                outcome.run.table("changes").merge(width).assign(week=count, anchors_known=len(known))
            )
        record = outcome.run.table("checks").set_index("check").at["track_record", "detail"]
    report(
        pd.DataFrame(weeks, columns=["held", "anchors", "seconds", "cpu", "cpu_of_the_rest"]),
        pd.concat(changes),
    )
    print(record)


def report(weeks, changes):
    landed = changes.query("anchors_known == 4")["week"].min()
    roas = changes[(changes["quantity"] == "roas") & (changes["week"] != landed)]
    moves = {
        "of ROAS": roas["change"] / roas["previous"],
        "of the interval's width": roas["change"] / roas["width"],
    }
    for name, move in moves.items():
        print(f"Weekly move {name}: median {move.abs().median():.1%}, largest {move.abs().max():.1%}")
    print(
        f"Moves of ROAS put down to sampling noise: {(roas['sampling_noise'] == roas['change']).mean():.0%}"
    )
    plan = (
        changes.query("quantity == 'planned_spend'")
        .assign(noise=lambda t: t["sampling_noise"].abs())
        .groupby("week")
    )
    noise = plan["noise"].sum() / plan["current"].sum() / 2
    print(f"Budget moved by sampling noise: median {noise.median():.2%}, largest {noise.max():.2%}")
    # From the fourth refit on, the track record scores a constant number of earlier models.
    early, late = weeks[3:9].median(), weeks[-6:].median()
    print(pd.DataFrame({"refits 4 to 9": early, "the last six": late}).loc["seconds":].round(2))
    print(f"Held: {weeks['held'].sum()} of {len(weeks)}")
    assert weeks["held"].sum() <= 1, "too many runs were held"
    assert late["cpu_of_the_rest"] < 1.2 * early["cpu_of_the_rest"], "the run time grows with the stored runs"


if __name__ == "__main__":
    isolate()
    main(int(sys.argv[1]) if sys.argv[1:] else 11)

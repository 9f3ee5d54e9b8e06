"""Targets 1 to 3: the weekly run, sampling and imports."""

import os
import sys
from contextlib import redirect_stdout

import pandas as pd
import yaml

from benchmarks import samplers
from benchmarks.ingest import in_fresh_process
from mmm_pipeline.config.model import ModelSettings
from mmm_pipeline.simulate import simulate
from tests.support.deployment import MMM, Company

from .measure import COMPILING, Verdict, command, empty_caches, print_table, watching

ROAS_DATA = samplers.DATA / "pymc_marketing" / "mmm_roas_data.csv"
_ANCHORS = ["id,channel,metric,estimate,se", "x1_test,x1,roas,93.388,14", "x2_test,x2,roas,171.409,25.7"]
_HEAVY = {"pymc", "mlflow"}


def refit(folder):
    """Last week's run fills empty caches. Next week's has a week and an anchor more."""
    data, source = pd.read_csv(ROAS_DATA)[["date", "x1", "x2", "y"]], {"file": "data.csv", "date": "date"}
    settings = {"sales": source | {"outcome": "y"}, "spend": [source | {"channels": ["x1", "x2"]}]}
    (folder / "mmm.yaml").write_text(yaml.safe_dump(settings | {"anchors": "anchors.csv"}))
    ours, cached, compiled = [], [{}], []
    with empty_caches() as caches:
        for weeks, rows in ((len(data) - 1, 2), (len(data), 3)):
            data[:weeks].to_csv(folder / "data.csv", index=False)
            (folder / "anchors.csv").write_text("\n".join(_ANCHORS[:rows]))
            cost, _, notices = command(MMM, "run", folder)
            ours.append(cost)
            cached.append({path: path.stat().st_mtime_ns for path in caches.rglob("*") if path.is_file()})
            compiled.append((COMPILING in notices, len(cached[-1].items() - cached[-2].items())))
    assert all(compiled[0]), "the first run was not seen to compile, so the second cannot be judged"
    with empty_caches():
        stock = [command(sys.executable, "-m", "benchmarks.stock_article", ROAS_DATA)[0] for _ in ours]
    shares = [own.seconds / theirs.seconds for own, theirs in zip(ours, stock, strict=True)]
    print_table(
        "A whole refit of `mmm_roas_data.csv`",
        ["Compile caches", "`mmm run`", "The stock script's four fits", "Share of its time"],
        zip(
            ("Empty", "As the last run left them"),
            ours,
            stock,
            (f"{each:.2f}" for each in shares),
            strict=True,
        ),
    )
    written = f"{compiled[1][1]} files cached, against {compiled[0][1]} in the first run"
    return [
        Verdict(
            1, "A weekly run in a third of the stock script's time", f"{shares[1]:.2f}", shares[1] <= 1 / 3
        ),
        Verdict(1, "The aim: a fifth", f"{shares[1]:.2f}", shares[1] <= 1 / 5),
        Verdict(1, "Next week's run compiles nothing", written, not any(compiled[1])),
    ]


def sampled(case, stock):
    """The mean over a case's panels, and the process's cost. `stock` is the peer's sampler, or None for ours."""
    if case == "geo":
        panel, settings = samplers.geo_case()
        inputs = [(panel, ())]
    else:
        businesses, settings = [simulate("real", seed) for seed in samplers.SEEDS], ModelSettings()
        inputs = [(business.panel, business.tests(5)) for business in businesses]
    with watching() as cost, redirect_stdout(sys.stderr):  # The peer prints progress bars.
        runs = [
            samplers.our_sampling(*each, settings)
            if stock is None
            else samplers.stock_sampling(*each, **stock)
            for each in inputs
        ]
    return pd.DataFrame(runs).mean(), cost


def sampling(_folder):
    cases = {
        "national": (
            f"156 weeks × 7 channels, mean of {len(samplers.SEEDS)} businesses",
            50,
            samplers.STOCK_SAMPLERS,
        ),
        "geo": ("`geo_media.csv`", 30, {"stock as in the lab": {}}),
    }
    rows, verdicts = [], []
    for case, (title, wanted, peers) in cases.items():
        rates = []
        for name, sampler in {"ours": None, **peers}.items():
            found, cost = in_fresh_process(sampled, case, sampler)
            rates.append(found["ess"] / found["seconds"])
            ratio = rates[0] / rates[-1]
            figures = [
                f"{found['ess']:,.0f}",
                f"{found['seconds']:.2f}",
                f"{found['steps']:.0f}",
                f"{rates[-1]:,.1f}",
            ]
            rows.append(
                [title if sampler is None else "", name.capitalize(), *figures, f"{cost.gigabytes:.2f}"]
            )
            if sampler is not None:
                asked = f"{wanted} times the ESS a second of {name}: {title}"
                verdicts.append(Verdict(2, asked, f"{ratio:.0f} times", ratio >= wanted))
    header = ["Case", "Sampler", "Lowest ROAS ESS", "Seconds", "Gradients a draw", "ESS a second", "Peak GB"]
    print_table("Sampling", header, rows, "Only nutpie's own time counts, tuning included and compiling not.")
    return verdicts


def imports(folder):
    business = simulate("real", samplers.SEEDS[0])
    Company(folder, business).export(len(business.panel.weeks), business.tests(5))
    commands = {
        "`mmm --help`": (MMM, "--help"),
        "`mmm check`": (MMM, "check", folder),
        "`mmm anchors`": (MMM, "anchors", folder),
        "Loading the Dagster definitions": (sys.executable, "-c", "from mmm_assets.definitions import defs"),
    }
    rows, heavy = [], set()
    for name, arguments in commands.items():
        variables = os.environ | {"PYTHONPROFILEIMPORTTIME": "1", "MMM_PROJECT": str(folder)}
        cost, _, trace = command(*arguments, env=variables)
        imported = {line.split("|")[-1].strip().split(".")[0] for line in trace.splitlines()}
        assert "mmm_pipeline" in imported
        heavy |= imported & _HEAVY
        rows.append([name, cost, ", ".join(imported & _HEAVY) or "Neither"])
    print_table("Light commands", ["Command", "Cost", "Imports PyMC or MLflow"], rows)
    return [
        Verdict(3, "Light commands import neither PyMC nor MLflow", ", ".join(heavy) or "Neither", not heavy)
    ]


def print_verdicts(verdicts):
    rows = [[each.target, each.asked, each.found, "Yes" if each.met else "**No**"] for each in verdicts]
    print_table("Targets", ["Target", "Asked", "Found", "Met"], rows)

"""Misplaced credit on other people's simulators, beside stock PyMC-Marketing.

    python -m benchmarks.simulators FOLDER...

A folder holds CSV files with `date`, `sales`, spend by channel and any controls, and `truth.json`, which gives each
file's true ROAS by channel. A test is a channel's true ROAS with 15% noise, on the largest channels first. The
peer's estimates are kept in `lab/`, since each takes about a minute.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from zlib import crc32

import numpy as np
import pandas as pd

from mmm_pipeline.anchors import Anchor
from mmm_pipeline.config.model import ModelSettings
from mmm_pipeline.model import fit_model
from mmm_pipeline.panel import Floats, Panel
from mmm_pipeline.simulate.business import TEST_NOISE

TESTS = (0, 2)
LEVELS = (0.05, 0.5, 0.95)
KEPT = Path("lab/simulators")


def businesses(folder: Path) -> Iterator[tuple[str, Panel, Floats]]:
    """Each file's name, panel and true ROAS."""
    for name, truth in json.loads((folder / "truth.json").read_text()).items():
        table = pd.read_csv(folder / f"{name}.csv", index_col="date", parse_dates=True)
        controls = table.drop(columns=["sales", *truth])
        panel = Panel(
            weeks=pd.DatetimeIndex(table.index),
            channels=tuple(truth),
            outcome=table[["sales"]].to_numpy(float),
            spend=table[list(truth)].to_numpy(float)[:, None],
            controls=tuple(controls.columns),
            control_values=controls.to_numpy(float)[:, None] if controls.size else None,
        )
        yield name, panel, np.array(list(truth.values()))


def tests_of(name: str, panel: Panel, truth: Floats, count: int) -> list[Anchor]:
    measured = truth * (1 + TEST_NOISE * np.random.default_rng(crc32(name.encode())).normal(size=len(truth)))
    return [
        Anchor(panel.channels[i], (panel.channels[i],), "roas", measured[i], TEST_NOISE * truth[i])
        for i in np.argsort(-panel.spend.sum(axis=(0, 1)))[:count]
    ]


def peer_quantiles(name: str, panel: Panel, tests: list[Anchor]) -> Floats:
    path = KEPT / f"{name}-{len(tests)}.json"
    if not path.exists():
        from mmm_pipeline.lab.peer import fit_stock, stock_data, stock_model, stock_roas

        model = stock_model(panel)
        if tests:
            rows = [{"channel": test.channels[0], "roas": test.estimate, "sigma": test.se} for test in tests]
            model.add_cost_per_target_calibration(
                stock_data(panel)[0], pd.DataFrame(rows), target_column="roas", target_per_cost=True
            )
        roas = stock_roas(fit_stock(model, panel), panel).to_numpy().reshape(-1, len(panel.channels))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(np.quantile(roas, LEVELS, axis=0).tolist()))
    return np.array(json.loads(path.read_text()))


def misplaced_credit(panel: Panel, roas: Floats, truth: Floats) -> float:
    spend = panel.spend.sum(axis=(0, 1))
    return float(spend @ abs(roas - truth) / (spend @ truth))


def main(folders: list[Path]) -> None:
    rows = []
    for name, panel, truth in (business for folder in folders for business in businesses(folder)):
        for count in TESTS:
            tests = tests_of(name, panel, truth, count)
            fit = fit_model(panel, ModelSettings(), tests, calibrated=True)
            row = {"business": name, "tests": count, "attempts": fit.diagnostics.attempts}
            estimates = {
                "ours": np.quantile(fit.roas, LEVELS, axis=0),
                "peer": peer_quantiles(name, panel, tests),
            }
            for model, (low, median, high) in estimates.items():
                row[model] = misplaced_credit(panel, median, truth)
                row[f"{model}_covers"] = ((low <= truth) & (truth <= high)).mean()
            rows.append(row)
    table = pd.DataFrame(rows).assign(ratio=lambda table: table["ours"] / table["peer"])
    print(table.round(2).to_string(index=False))
    means = {
        "ratio": lambda ratio: np.exp(np.log(ratio).mean()),
        "ours_covers": "mean",
        "peer_covers": "mean",
    }
    print(table.groupby("tests").agg(means).round(2))


if __name__ == "__main__":
    main([Path(folder) for folder in sys.argv[1:]])

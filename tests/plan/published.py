"""One real refit, with names that a page or a spreadsheet could mistake for code."""

import shutil
from dataclasses import replace
from functools import cache

import yaml
from mmm_assets.launch import refit

from mmm_pipeline import runs
from mmm_pipeline.config import load_project
from mmm_pipeline.simulate import WORLDS, simulate
from mmm_pipeline.simulate.project import write_project
from tests.support.sharing import made_once

NAMES = ("<b>x</b>", "=1+1", "o'brien", "Télé (FR) & Co")
SETTINGS = {
    "currency": "EUR",
    "model": {"validation": {"origins": 1, "specifications": False}},
    "tracking": {"mlflow": False},
    "plan": {"scenarios": {"<i>more</i>": {"budget_change": 0.5}, "profit": {"objective": "profit"}}},
}


@cache
def published_run(base):
    """Return this worker's copy of the project, and its run."""
    folder = shutil.copytree(made_once(base, "refitted", _refitted), base / "published", symlinks=True)
    return folder, runs.published_run(load_project(folder))


def _refitted(folder):
    business = simulate(replace(WORLDS["real"], channels=4, weeks=104), 3)
    business = replace(business, panel=replace(business.panel, channels=NAMES))
    write_project(folder, business, [business.test(name) for name in (NAMES[0], *NAMES[2:])], "R&D <script>")
    file = folder / "mmm.yaml"
    file.write_text(yaml.safe_dump(yaml.safe_load(file.read_bytes()) | SETTINGS), encoding="utf-8")
    outcome = refit(load_project(folder))
    assert outcome.action == "published"
    return folder

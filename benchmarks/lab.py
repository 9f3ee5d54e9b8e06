"""The lab's grade, as docs/lab.md shows it. It takes about a quarter of an hour on two cores, and resumes after a stop.

    python -m benchmarks.lab [FOLDER]

The peer's estimates for these seeds are kept beside this script. Delete that file to fit the peer again.
"""

import shutil
import sys
from pathlib import Path

import pandas as pd

from mmm_pipeline.lab.grades import channel_table, grade
from mmm_pipeline.lab.study import Study, run_study
from mmm_pipeline.lab.trial import PEER
from mmm_pipeline.simulate import WORLDS

FIRST_SEED = 1000
PEER_ESTIMATES = Path(__file__).with_name("peer_estimates.jsonl")
OTHER_WORLDS = [name for name in WORLDS if name not in ("real", "geo")]

# Title: worlds, businesses, tests and models.
STUDIES = {
    "Beside the peer": (["real"], 100, [5], [PEER, "calibrated"]),
    "Three tests": (["real"], 100, [3], ["calibrated"]),
    "Every world": (OTHER_WORLDS, 20, [0, 5], ["calibrated"]),
    "Cost of the bias terms": (["clean", "comoving", "small"], 20, [0, 5], ["calibrated", "no-bias-terms"]),
    "By number of tests": (["real"], 20, [0, 1, 3, 5], ["naive", "calibrated"]),
    "Routes": (["real"], 20, [5], ["calibrated", "no-bias-terms", "prior-route", "window-prior-route"]),
    "The limit": (["real"], 100, [5], ["oracle"]),
    "Geos": (["geo"], 20, [3], ["calibrated"]),
}


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if PEER_ESTIMATES.exists():
        shutil.copy(PEER_ESTIMATES, folder)
    graded = []
    for title, (worlds, businesses, tests, models) in STUDIES.items():
        study = Study(worlds, range(FIRST_SEED, FIRST_SEED + businesses), tests, models)
        graded.append(channel_table(run_study(study, folder)))
        print(f"\n{title}\n{grade(graded[-1]).round(3).to_string(index=False)}", flush=True)
    fits = pd.concat(graded).drop_duplicates(["world", "model", "tests", "seed"])
    converged = fits.loc[fits["model"] != PEER, "converged"]
    print(f"\n{converged.sum()} of {len(converged)} fits converged")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "lab"))

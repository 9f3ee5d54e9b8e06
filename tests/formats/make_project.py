"""Make a small project with whichever release is on PYTHONPATH, and pack it. README.md has the commands."""

import json
import sys
import tarfile
from pathlib import Path

import duckdb
import mlflow
import pandas as pd

from mmm_pipeline.model import Fit
from tests.support.deployment import Company, isolate

MODEL = {"validation": {"origins": 0, "specifications": False}, "sampler": {"draws": 300}}


def live_through_two_weeks(folder):
    """Two published runs, with a revised anchor and a restated figure, and then a rollback."""
    company = Company.found(folder, 3, weeks=64, channels=2)
    company.export(60, company.business.tests(2)).configure(name="acme", model=MODEL).mmm("run")
    with company.export(61).editing("anchors.csv") as anchors:
        anchors.loc[0, "se"] *= 1.1
    with company.editing("data/sales.csv") as sales:
        sales.loc[59, "revenue"] += 100
    company.mmm("run")
    company.mmm("rollback", "--reason", "The export was incomplete.", env={"LOGNAME": "analyst"})
    return company


def readings(company):
    """What this release reads from its own project, for later releases to match."""
    with duckdb.connect(company.folder / "out" / "mmm.duckdb", read_only=True) as database:
        views = [name for (name,) in database.sql("SHOW TABLES").fetchall()]
        rows = {name: database.sql(f"SELECT count(*) FROM {name}").fetchall()[0][0] for name in views}
    mlflow.set_tracking_uri(f"sqlite:///{company.folder}/.mmm/mlflow.db")
    spend = pd.read_csv(company.folder / "out/latest/panel.csv").tail(2).drop(columns=["week", "outcome"])
    forecast = mlflow.pyfunc.load_model("models:/acme@champion").predict(spend)
    fitted = {
        f"{path.parents[1].name}/{path.stem}": Fit.load(path).baseline_draws().mean().item()
        for path in sorted(company.folder.glob("out/runs/*/posteriors/*.nc"))
    }
    return {
        "published": company.whole_latest(),
        "rows": rows,
        "forecast": forecast["outcome"].tolist(),
        "mean_baseline": fitted,
    }


def pack(folder, archive):
    """Dagster's instance is left out, since it names the host and the interpreter."""
    private = [str(Path.home()), sys.prefix, str(Path.cwd())]

    def entry(info):
        if "dagster" in Path(info.name).parts or info.name.endswith((".log", ".lock")):
            return None
        content = (folder.parent / info.name).read_bytes() if info.isfile() else info.linkname.encode()
        assert not any(word.encode() in content for word in private), info.name
        return info.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(archive, "w:xz", preset=9) as tar:
        tar.add(folder, folder.name, filter=entry)


if __name__ == "__main__":
    isolate()
    folder, stem = map(Path, sys.argv[1:])
    company = live_through_two_weeks(folder)
    stem.with_suffix(".json").write_text(json.dumps(readings(company), indent=1) + "\n", encoding="utf-8")
    pack(folder, stem.with_suffix(".tar.xz"))

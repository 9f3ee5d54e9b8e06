"""How the time of the ledger, the fit and the audit grows with the number of anchors.

python -m benchmarks.audit
"""

import tempfile
import time
from pathlib import Path

import pandas as pd

from mmm_pipeline.analysis.audit import audit_findings
from mmm_pipeline.config import load_project
from mmm_pipeline.ledger import read_ledger, read_rows
from mmm_pipeline.model import fit_model
from mmm_pipeline.simulate import simulate
from mmm_pipeline.simulate.project import write_project

COUNTS = (1, 5, 10, 25, 50)


def many_tests(business, count):
    """Holdouts of each channel in turn, going back from the latest weeks."""
    panel = business.panel
    return [
        business.test(channel, first_week=week)
        for week in range(len(panel.weeks) - 8, 0, -10)
        for index, channel in enumerate(panel.channels)
        if panel.spend[week : week + 4, :, index].all()
    ][:count]


def timed(function, *arguments, **options):
    wall, cpu = time.perf_counter(), time.process_time()
    result = function(*arguments, **options)
    return result, time.perf_counter() - wall, time.process_time() - cpu


def measure(business, count, folder):
    write_project(folder, business, many_tests(business, count))
    project, panel = load_project(folder), business.panel
    _, load, _ = timed(read_rows, project)
    ledger, judged, _ = timed(read_ledger, project, panel, record=False)
    naive = fit_model(panel, project.settings.model, calibrated=False)
    fit, fitted, _ = timed(fit_model, panel, project.settings.model, ledger.live, calibrated=True)
    findings, wall, cpu = timed(audit_findings, fit, naive, project.settings)
    audit = findings.tables["anchor_audit"]
    times = {"load_s": load, "ledger_s": judged, "fit_s": fitted, "audit_s": wall, "audit_cpu_s": cpu}
    return {
        "anchors": len(audit),
        **times,
        "refitted": (audit["method"] == "refit").sum(),
        "alarms": audit["conflict"].sum(),
    }


def main():
    business = simulate("real", 1000)
    with tempfile.TemporaryDirectory() as folder:
        rows = [measure(business, count, Path(folder)) for count in COUNTS]
    print(pd.DataFrame(rows).round(3).to_string(index=False))


if __name__ == "__main__":
    main()

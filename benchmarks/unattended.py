"""With the real daemon and servers: the schedule publishes, and a new anchor leads to a refit.

That refit is killed, to see that Dagster tries it again.

    python -m benchmarks.unattended
"""

import os
import signal
import tempfile
import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from mmm_pipeline.runs import published_run
from tests.support.deployment import Company, browser_page, isolate, served, wait_for

ZONE = "Asia/Tokyo"


def scheduled_soon(company, seconds):
    due = datetime.now(ZoneInfo(ZONE)) + timedelta(seconds=seconds + 60)
    when = {"day": f"{due:%A}", "hour": due.hour, "minute": due.minute, "timezone": ZONE, "settle_seconds": 5}
    company.configure(schedule=when)


def main():
    with tempfile.TemporaryDirectory() as folder:
        company = Company.found(folder, 3, weeks=104, channels=3)
        first, second = (
            company.business.test("affiliates", first_week=8),
            company.business.test("display", first_week=70),
        )
        scheduled_soon(company.export(103, [first]), 45)
        with served(company) as ui:
            run = ui.finished_run(1, 600)
            assert (run["status"], run["tags"]["dagster/schedule_name"]) == ("SUCCESS", "weekly_refit")
            assert company.whole_latest() == run["tags"]["mmm/refit"]
            print(f"The schedule fired, and published run {company.whole_latest()}.", flush=True)

            company.export(104, [first, second])
            edited = time.perf_counter()
            wait_for(
                lambda: second.id in str(ui.graphql("{ assetNodes { assetKey { path } } }")), 60, "the graph"
            )
            print(f"A new anchor showed in the graph after {time.perf_counter() - edited:.0f} s.", flush=True)
            tags = wait_for(
                lambda: [run["tags"] for run in ui.runs()[1:] if "mmm/refit" in run["tags"]], 600, "it"
            )[0]
            print(
                f"Its refit started after {time.perf_counter() - edited:.0f} s, and is now killed.",
                flush=True,
            )
            os.kill(int(tags["mmm/process"].split(":")[1]), signal.SIGKILL)
            assert ui.finished_run(2, 600)["status"] == "FAILURE"
            run = ui.finished_run(3, 600)
            assert (run["status"], run["tags"]["dagster/sensor_name"]) == ("SUCCESS", "anchor_changes")
            assert len(published_run(company.project).anchors()) == 2
            print(f"The retry was published after {time.perf_counter() - edited:.0f} s.", flush=True)

            with browser_page() as page:
                compared = ui.compare_in_mlflow(page, "roas/display")
            assert len(compared) == 4
            print("MLflow's comparison shows the ROAS of display as", compared)
            assert ui.interrupt() == 0


if __name__ == "__main__":
    isolate()
    main()

"""The definitions of one project."""

from pathlib import Path

import dagster as dg

from .anchors import anchor_specs
from .automation import JOB, anchor_sensor, weekly_schedule
from .lineage import Lineage
from .resources import refit_resource
from .steps import stage_assets


def build_definitions(folder: Path) -> dg.Definitions:
    """Reads mmm.yaml and the anchors table and nothing else, and loads even if they are bad or missing."""
    folder = folder.expanduser().resolve()
    lineage = Lineage.of(folder)
    steps = stage_assets(lineage)
    job = dg.define_asset_job(
        JOB, steps, description="Fits both models, and publishes them if they pass the gate."
    )
    return dg.Definitions(
        assets=[*anchor_specs(lineage), *steps],
        jobs=[job],
        schedules=[weekly_schedule(folder, lineage)],
        sensors=[anchor_sensor(folder, lineage)],
        resources={"refit": refit_resource(folder)},
        # A process for each step would import everything again, and the steps share the fits in memory.
        executor=dg.in_process_executor,
    )

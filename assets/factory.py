"""The definitions of one project."""

from pathlib import Path

import dagster as dg

from .anchors import anchor_specs
from .automation import anchor_sensor, weekly_schedule
from .deploy.crashes import RETRY_A_CRASH
from .lineage import Lineage
from .names import PROJECT_TAG, Names
from .resources import refit_resource
from .steps import stage_assets

# A process for each step would import everything again, and the steps share the fits in memory.
EXECUTOR = dg.in_process_executor


def build_definitions(folder: Path) -> dg.Definitions:
    """Reads no sales or spend, and loads even if mmm.yaml or the anchors table is bad or missing."""
    return project_definitions(Lineage.of(folder.expanduser().resolve(), Names()))


def project_definitions(lineage: Lineage, neighbours: int = 0) -> dg.Definitions:
    """`neighbours` is the number of projects whose sensors share the daemon."""
    names, steps = lineage.names, stage_assets(lineage)
    job = dg.define_asset_job(
        names.job,
        steps,
        description="Fits both models, and publishes them if they pass the gate.",
        tags=RETRY_A_CRASH | ({PROJECT_TAG: names.folder} if names.folder else {}),
    )
    return dg.Definitions(
        assets=[*anchor_specs(lineage), *steps],
        jobs=[job],
        schedules=[weekly_schedule(lineage)],
        sensors=[anchor_sensor(lineage, neighbours)],
        resources={names.resource: refit_resource(lineage)},
        executor=EXECUTOR,
    )

"""The definitions of one project."""

from collections.abc import Mapping

import dagster as dg

from .anchors import anchor_specs
from .automation import anchor_sensor, weekly_schedule
from .deploy.crashes import RETRY_A_CRASH
from .graph import project_assets
from .lineage import Lineage
from .names import PROJECT_TAG
from .resources import io_manager_resource, session_resource
from .steps import asset_definitions

# In one process nothing is imported twice, and results are handed on from memory.
EXECUTOR = dg.in_process_executor


def project_definitions(
    lineage: Lineage,
    neighbours: int = 0,
    *,
    hosted: bool = True,
    resources: Mapping[str, object] | None = None,
) -> dg.Definitions:
    """`neighbours` is the number of projects whose sensors share the daemon. `resources` replace the usual ones."""
    names, assets = lineage.names, project_assets(lineage)
    steps = asset_definitions(assets, lineage)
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
        resources=resources
        or {
            names.resource: session_resource(lineage, hosted),
            names.io_manager: io_manager_resource(assets, names),
        },
        executor=EXECUTOR if hosted else None,
    )

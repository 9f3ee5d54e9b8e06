"""Runs the job once, in this process."""

from uuid import uuid4

import dagster as dg

from mmm_pipeline.stages import Outcome, Refit

from .deploy.crashes import MAX_RETRIES, fail_dead_runs, mark_alive, process_tag
from .deploy.instance import dagster_home
from .factory import project_definitions
from .lineage import Lineage
from .names import LOCATION, Names
from .resources import run_tags

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def execute(refit: Refit) -> Outcome:
    """The job that the schedule runs, recorded in the same history. Raises what the failing stage raised."""
    project, names = refit.project, Names.of(refit.project.member)
    job = project_definitions(Lineage.of(project.path, names)).resolve_job_def(names.job)
    refit.dagster_run_id = str(uuid4())
    # The UI lists a run under its job and its assets only if it knows the run's code location.
    tags = run_tags(refit) | process_tag() | {".dagster/repository": f"{names.repository}@{LOCATION}"}
    tags[MAX_RETRIES] = "0"  # Whoever started it here sees it fail.
    with dg.DagsterInstance.from_config(str(dagster_home(project))) as instance:
        mark_alive(instance.root_directory, refit.dagster_run_id)
        fail_dead_runs(instance)
        try:
            job.execute_in_process(
                _QUIET, instance, resources={names.resource: refit}, tags=tags, run_id=refit.dagster_run_id
            )
        except dg.DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None
        except (dg.Failure, dg.DagsterError):
            if refit.error:
                raise refit.error from None
            if refit.action != "held":
                raise
    return refit.outcome()

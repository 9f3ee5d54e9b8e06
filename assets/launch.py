"""Runs the job once, in this process."""

from uuid import uuid4

import dagster as dg

from mmm_pipeline.stages import Outcome, Refit

from .automation import JOB
from .crashes import fail_dead_runs, process_tag
from .factory import build_definitions
from .instance import LOCATION, dagster_home
from .resources import run_tags

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def execute(refit: Refit) -> Outcome:
    """The job that the schedule runs, recorded in the same history. Raises what the failing stage raised."""
    job = build_definitions(refit.project.folder).resolve_job_def(JOB)
    refit.dagster_run_id = str(uuid4())
    # The UI lists a run under its job and its assets only if it knows the run's code location.
    tags = run_tags(refit) | process_tag() | {".dagster/repository": f"__repository__@{LOCATION}"}
    with dg.DagsterInstance.from_config(str(dagster_home(refit.project))) as instance:
        fail_dead_runs(instance)
        try:
            job.execute_in_process(
                _QUIET, instance, resources={"refit": refit}, tags=tags, run_id=refit.dagster_run_id
            )
        except dg.DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None
        except (dg.Failure, dg.DagsterError):
            if refit.error:
                raise refit.error from None
            if refit.action != "held":
                raise
    return refit.outcome()

"""The refit that all the steps of a Dagster run share."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import date

import dagster as dg

from mmm_pipeline.alerts import load_or_alert
from mmm_pipeline.config import Project
from mmm_pipeline.config.cluster import on_cluster
from mmm_pipeline.config.portfolio import Portfolio
from mmm_pipeline.errors import InputError
from mmm_pipeline.stages import Refit, open_refit

from .deploy.crashes import MAX_RETRIES, mark_alive, process_tag
from .lineage import Lineage
from .names import REFIT_TAG

# The Dagster run whose inputs this one may have again. It is then only archived, so a rollback stands.
MAY_REPEAT = "mmm/may_repeat"


def refit_resource(lineage: Lineage) -> dg.ResourceDefinition:
    as_of = dg.Field(
        str, is_required=False, description="Use only what was known on this day, as YYYY-MM-DD."
    )

    @dg.resource(config_schema={"as_of": as_of}, description="The project, locked for the length of the run.")
    def refit(context: dg.InitResourceContext) -> Iterator[Refit]:
        assert context.instance and context.run and context.log
        instance, run, day = context.instance, context.run, context.resource_config.get("as_of")
        if on_cluster():
            # Dagster would log in to PostgreSQL anew for each of a run's hundreds of events.
            instance.optimize_for_webserver(statement_timeout=0, pool_recycle=30, max_overflow=5)
        mark_alive(instance.root_directory, run.run_id)
        instance.add_run_tags(run.run_id, process_tag())
        with ExitStack() as stack:
            try:
                known_on = date.fromisoformat(day) if day else None
                project = _load(lineage, context.log.warning)
                opened = stack.enter_context(open_refit(project, known_on, context.log.warning))
            except InputError as error:
                # Dagster would take a failure outside any step for a crash.
                instance.add_run_tags(run.run_id, {MAX_RETRIES: "0"})
                raise dg.Failure(str(error), allow_retries=False) from None
            opened.dagster_run_id = run.run_id
            retried = (run.root_run_id, run.parent_run_id) if "dagster/retry_number" in run.tags else ()
            opened.earlier_attempts = tuple(filter(None, (*retried, run.tags.get(MAY_REPEAT))))
            instance.add_run_tags(run.run_id, run_tags(opened))
            yield opened
            for notice in dict.fromkeys(opened.notices):
                context.log.warning(notice)

    return refit


def run_tags(refit: Refit) -> dict[str, str]:
    return {REFIT_TAG: refit.draft.id} | ({"mmm/as_of": str(refit.as_of)} if refit.as_of else {})


def _load(lineage: Lineage, notify: Callable[[str], None]) -> Project:
    if lineage.names.prefix:
        Portfolio(lineage.folder.parent).adopt()
    return load_or_alert(lineage.folder, notify)

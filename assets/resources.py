"""The resources of a project's assets: its session, and its IO manager."""

from collections.abc import Iterator
from contextlib import ExitStack
from datetime import UTC, date

import dagster as dg

from mmm_pipeline.alerts import load_or_alert
from mmm_pipeline.config.cluster import on_cluster
from mmm_pipeline.config.portfolio import Portfolio
from mmm_pipeline.errors import InputError
from mmm_pipeline.refit import Session, open_session
from mmm_pipeline.runs.draft import new_run_id

from .declare import Asset
from .deploy.crashes import MAX_RETRIES, mark_alive, process_tag
from .deploy.instance import omit_handovers
from .failures import show_stack_traces
from .io_manager import ResultIOManager
from .lineage import Lineage
from .names import REFIT_TAG, Names

_UNATTENDED = {"dagster/schedule_name", "dagster/sensor_name", "dagster/retry_number"}


def session_resource(lineage: Lineage, hosted: bool) -> dg.ResourceDefinition:
    """`hosted` is true under our own servers, where a run is one process from its start to its end."""
    as_of = dg.Field(
        str, is_required=False, description="Use only what was known on this day, as YYYY-MM-DD."
    )

    @dg.resource(
        config_schema={"as_of": as_of}, description="The project, locked while this process works on it."
    )
    def refit(context: dg.InitResourceContext) -> Iterator[Session]:
        assert context.instance and context.run and context.log
        instance, run, warn = context.instance, context.run, context.log.warning
        if hosted:
            _host(instance, run, lineage)
        # Every process of the run arrives at the same id.
        record = instance.get_run_record_by_id(run.run_id)
        run_id = new_run_id(record.create_timestamp.astimezone(UTC) if record else None, run.run_id)
        with ExitStack() as stack:
            stack.callback(show_stack_traces)
            try:
                project, day = load_or_alert(lineage.folder, warn, run_id), _day(context.resource_config)
                session = stack.enter_context(
                    open_session(project, day, warn, run_id=run_id, one_process=hosted)
                )
            except InputError as error:
                # Dagster would take a failure outside any step for a crash.
                instance.add_run_tags(run.run_id, {MAX_RETRIES: "0"})
                raise dg.Failure(str(error), allow_retries=False) from None
            session.dagster_run_id, session.unattended = run.run_id, bool(_UNATTENDED & run.tags.keys())
            instance.add_run_tags(run.run_id, run_tags(session))
            yield session

    return refit


def io_manager_resource(assets: dict[str, Asset], names: Names) -> dg.IOManagerDefinition:
    @dg.io_manager(required_resource_keys={names.resource}, description="The results in .mmm/assets/.")
    def results(context: dg.InitResourceContext) -> ResultIOManager:
        return ResultIOManager(getattr(context.resources, names.resource), assets, names)

    return results


def run_tags(session: Session) -> dict[str, str]:
    return {REFIT_TAG: session.draft.id} | ({"mmm/as_of": str(session.as_of)} if session.as_of else {})


def _day(config: dict[str, str]) -> date | None:
    try:
        return date.fromisoformat(config["as_of"]) if config.get("as_of") else None
    except ValueError:
        raise InputError(f'as_of: "{config["as_of"]}" is not a day. Write it as YYYY-MM-DD.') from None


def _host(instance: dg.DagsterInstance, run: dg.DagsterRun, lineage: Lineage) -> None:
    if on_cluster():
        # Not public, but Dagster would otherwise log in to PostgreSQL anew for each of a run's hundreds of events.
        instance.optimize_for_webserver(statement_timeout=0, pool_recycle=30, max_overflow=5)
    omit_handovers(instance)
    mark_alive(instance.root_directory, run.run_id)
    instance.add_run_tags(run.run_id, process_tag())
    if lineage.names.prefix:
        Portfolio(lineage.folder.parent).adopt()

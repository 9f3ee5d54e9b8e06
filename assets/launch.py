"""Runs the job once, in this process."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from uuid import uuid4

import dagster as dg

from mmm_pipeline.config import Project
from mmm_pipeline.errors import Notify
from mmm_pipeline.operations.repair import mend_run
from mmm_pipeline.refit import Outcome, Session, open_session
from mmm_pipeline.refit.reading import AnchorLedger, WeeklyPanel
from mmm_pipeline.refit.store import Result
from mmm_pipeline.results import Findings
from mmm_pipeline.runs import StoredRun, project_lock, stored_run
from mmm_pipeline.runs.integrity import can_be_compared_with

from . import latest
from .deploy.crashes import MAX_RETRIES, fail_dead_runs, mark_alive, process_tag
from .deploy.instance import dagster_home, has_history, omit_handovers
from .factory import project_definitions
from .failures import Held, show_stack_traces
from .graph import project_assets
from .io_manager import ResultIOManager
from .lineage import Lineage
from .names import LOCATION, Names
from .resources import run_tags

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def refit(project: Project, as_of: date | None = None, notify: Notify | None = None) -> Outcome:
    """Run a whole refit, and leave Dagster's history out of it."""
    with open_session(project, as_of, notify) as session:
        return execute(session)


def execute_on_record(session: Session) -> Outcome:
    """Run the job that the schedule runs, in the same history."""
    session.dagster_run_id = str(uuid4())
    with dg.DagsterInstance.from_config(str(dagster_home(session.project))) as instance:
        mark_alive(instance.root_directory, session.dagster_run_id)
        fail_dead_runs(instance)
        return execute(session, instance)


def execute(
    session: Session, instance: dg.DagsterInstance | None = None, given: Mapping[str, object] | None = None
) -> Outcome:
    """Raise what the failing asset raised. With the values of some assets `given`, only what follows is run."""
    lineage = Lineage.of(session.project.path, Names.of(session.project.member))
    names, assets = lineage.names, project_assets(lineage)
    results, selection = ResultIOManager(session, assets, names), None
    if given:
        results.in_memory |= {name: Result(value, {}) for name, value in given.items()}
        later = list(assets)[min(map(list(assets).index, given)) :]
        selection = [names.key(name) for name in later if name not in given and not assets[name].path]
    # Not public, but the UI lists a run under its job and its assets only if this tag names its code location.
    tags = run_tags(session) | process_tag() | {".dagster/repository": f"{names.repository}@{LOCATION}"}
    tags[MAX_RETRIES] = "0"  # Whoever started it here sees it fail.
    omit_handovers(instance := instance or dg.DagsterInstance.ephemeral())
    definitions = project_definitions(lineage, resources={names.resource: session, names.io_manager: results})
    try:
        definitions.resolve_job_def(names.job).execute_in_process(
            _QUIET, instance, asset_selection=selection, tags=tags, run_id=session.dagster_run_id
        )
    except Held as held:
        return Outcome(held.run, "held", tuple(session.notices))
    except dg.DagsterExecutionInterruptedError:
        raise KeyboardInterrupt from None
    except (dg.Failure, dg.DagsterError) as error:
        raise session.error or error from None
    finally:
        show_stack_traces()
    outcome: Outcome = results.in_memory["published"].value
    return outcome


def rebuild(project: Project, original: StoredRun, notify: Notify) -> Outcome:
    """Fit a past run again from its stored settings, panel and anchors. No data file is read."""
    with project_lock(project, notify):
        mend_run(project, original, notify, pages=False)
    original, now = StoredRun(original.folder), project.settings
    record, found = original.record, original.input_findings()
    settings = original.settings().model_copy(update={"name": now.name, "tracking": now.tracking})
    given = {
        "weekly_panel": WeeklyPanel(original.panel(), Findings(), record.notices),
        "anchor_ledger": AnchorLedger(
            original.anchors(), (), found.tables["anchors"], (), (), found, record.ledger_fingerprint
        ),
        "run_settings": settings,
        "suspect_inputs": Findings(),
    }
    with open_session(replace(project, settings=settings), notify=notify) as session:
        previous = stored_run(project, record.compared_with)
        session.previous = previous if previous and can_be_compared_with(previous) else None
        session.rebuilds, session.as_of = original, record.as_of
        return execute(session, given=given)


def show_latest(project: Project) -> None:
    """Tell Dagster of a decision that was made by hand. A history elsewhere hears of it from the sensor."""
    if has_history(project):
        with dg.DagsterInstance.from_config(str(dagster_home(project))) as instance:
            names = Names.of(project.member)
            if instance.has_asset_key(names.key("weekly_panel")):  # DAGSTER_HOME may be another project's.
                latest.show(instance, project, names)

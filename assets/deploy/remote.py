"""Sends refits and lab studies to the cluster, and waits for them."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING

from mmm_pipeline.alerts import load_or_alert
from mmm_pipeline.config import Project
from mmm_pipeline.errors import InputError, warn
from mmm_pipeline.locks import is_held
from mmm_pipeline.refit import Outcome
from mmm_pipeline.runs.failures import Failure, last_failure
from mmm_pipeline.runs.releases import judged_in

from ..lab import Part, fit_businesses, lab_part
from ..names import LOCATION, MAIN_REPOSITORY, Names
from .client import DagsterError, Ended, as_they_end, ask, launch
from .serve import UI_LOCK

if TYPE_CHECKING:
    from mmm_pipeline.lab.study import Study

# A run takes a few seconds to start, and a business about as long to fit.
_BUSINESSES_A_RUN = 5


def check_shared_locks(home: Path) -> None:
    """A worker that does not see other hosts' locks would be a second writer, and its runs would look dead."""
    try:
        ask("{ version }", 30)
    except DagsterError:
        return  # With no `mmm ui` yet, there is no lock to look for.
    _check_served(home)


def _check_served(home: Path) -> None:
    if not is_held(home / UI_LOCK):
        raise InputError(
            f"No `mmm ui` holds the lock {home / UI_LOCK}. Start it on this folder. If it runs there on "
            "another host, the storage does not share file locks: mount it so that it does."
        )


def refit_on_cluster(
    home: Path, folders: Sequence[Path], as_of: date | None
) -> Iterator[tuple[Path, Outcome | Exception]]:
    """Each project's outcome or error, as it ends. `home` is where they keep Dagster's folder."""
    _check_served(home)
    queued, before = {}, {}
    for folder in folders:
        try:
            project = load_or_alert(folder, warn)
            before[folder], names = (project, last_failure(project)), Names.of(project.member)
            config = {"resources": {names.resource: {"config": {"as_of": str(as_of)}}}} if as_of else {}
            queued[folder] = launch(LOCATION, names.repository, names.job, config)
        except (InputError, DagsterError) as error:
            yield folder, error
    for folder, ended in as_they_end(queued):
        yield folder, _result(ended, *before[folder])


def _result(ended: Ended, project: Project, earlier_failure: Failure | None) -> Outcome | Exception:
    try:
        if judged := judged_in(project, ended.attempts):
            # A retry of a run that was killed after publishing is only archived.
            run, action = next((each for each in judged if each[1] != "archived"), judged[0])
            return Outcome(run, action)
        failure = last_failure(project)
    except InputError as error:
        return error
    if failure is None or failure == earlier_failure:
        return DagsterError(ended.summary)
    return (
        InputError(failure.reason) if failure.bad_input else DagsterError(f"{failure.reason} {ended.summary}")
    )


def study_on_cluster(
    study: "Study", project: Path | None, folder: Path, on_progress: Callable[[int, int], None]
) -> None:
    """Have the workers fit what the folder lacks. `project` is the one whose spend the study uses."""
    from mmm_pipeline.lab.study import held_estimates

    folder.mkdir(parents=True, exist_ok=True)
    trials, held = list(study.trials()), held_estimates(folder)
    waiting = [trial for trial in trials if trial.key not in held]
    common = {"folder": str(folder.resolve()), "tests": study.tests, "models": study.models}
    common |= {"project": str(project.expanduser().resolve())} if project else {}
    queued = {}
    for world in study.worlds:
        seeds = sorted({trial.business.seed[-1] for trial in waiting if trial.world == world})
        for some in batched(seeds, _BUSINESSES_A_RUN):
            part = Part.model_validate(common | {"world": world, "seeds": some}).model_dump(exclude_none=True)
            config = {"ops": {fit_businesses.name: {"config": part}}}
            queued[world, some] = launch(LOCATION, MAIN_REPOSITORY, lab_part.name, config)
    done = len(trials) - len(waiting)
    on_progress(done, len(trials))
    for (world, some), ended in as_they_end(queued):
        if ended.status != "SUCCESS":
            raise DagsterError(f'A part of the world "{world}" was not fitted. {ended.summary}')
        done += sum(trial.world == world and trial.business.seed[-1] in some for trial in waiting)
        on_progress(done, len(trials))
    if {trial.key for trial in waiting} - held_estimates(folder).keys():
        raise DagsterError(
            f"The workers' estimates are not in {folder}. Is it on the shared storage, and do all hosts "
            "run the same release?"
        )

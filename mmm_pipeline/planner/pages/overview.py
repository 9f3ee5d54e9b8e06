"""The state of things: of one project, or of each in a folder."""

from urllib.parse import quote, urlsplit

from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse, Response

from ...config.listening import is_loopback
from ...config.portfolio import Portfolio
from ...errors import InputError
from ...operations.status import STATES, status_of
from ...operations.triggers import last_judged_run
from ...report.blocks import Block, Run, Text
from ...report.first_screen import first_screen
from ...report.sections.ahead import pacing
from ...runs import StoredRun, decisions, published_run, stored_runs
from ...tracking import Addresses
from ...tracking.roas_view import runs_page
from ..visit import Visit, page, workbook


def projects(portfolio: Portfolio) -> Response:
    """Those that need attention come first."""
    statuses = sorted(map(status_of, portfolio.members()), key=lambda status: STATES.index(status.state))
    rows = [(f"/projects/{quote(status.project, safe='')}/", status) for status in statuses]
    return page("projects", base=None, project=portfolio.folder.name, rows=rows)


def overview(visit: Visit) -> Response:
    project, status = visit.project, status_of(visit.folder)
    run, held = published_run(project), last_judged_run(project) if status.state == "held" else None
    releases = [
        each for each in decisions(project) if run and each.run_id == run.id and each.action == "released"
    ]
    desk = visit.desk if run else None
    return visit.page(
        "overview",
        status_now=status,
        held=held,
        reasons=held.reasons_to_hold() if held else [],
        release=releases[-1] if releases else None,
        overridden=run.reasons_to_hold() if run else [],
        first=desk and desk.kept("first screen", lambda: first_screen(desk.published)),
        pacing=_pacing(visit) if run else [],
        links=_links(visit),
    )


def report(visit: Visit) -> Response:
    run = _run(visit)
    return HTMLResponse(run.read(run.folder / "report.html", lambda path: path.read_bytes()))


def published_workbook(visit: Visit) -> Response:
    run = _run(visit)
    content = run.read(run.folder / "plan.xlsx", lambda path: path.read_bytes())
    return workbook(f"{visit.project.settings.name} {run.record.last_week}", content)


def stop_pacing(visit: Visit) -> Response:
    visit.desk.planning.drop_adopted()
    return visit.redirect("")


def _run(visit: Visit) -> StoredRun:
    """The run that the query names, or else the published one."""
    if wanted := visit.form.get("run"):
        run = next((each for each in stored_runs(visit.project) if each.id == wanted), None)
    else:
        run = published_run(visit.project)
    if run is None:
        raise HTTPException(404, "There is no such run." if wanted else "No run has been published yet.")
    return run


def _pacing(visit: Visit) -> list[Block]:
    desk = visit.desk
    try:
        if (adopted := desk.planning.adopted) is None:
            return []
        return desk.kept(
            adopted.model_dump_json(), lambda: list(pacing(Run(desk.planning.pacing(), desk.units)))
        )
    except InputError as error:
        return [Text(f"The adopted plan cannot be followed. {error}")]


def _links(visit: Visit) -> dict[str, str]:
    project, addresses = visit.project, Addresses.load(visit.project.home)
    links = {"Dagster": addresses.dagster}
    if project.settings.tracking.mlflow:
        links["MLflow"] = addresses.mlflow_page(runs_page(project))
    return {name: _as_seen_from(visit.request.url.hostname or "", url) for name, url in links.items()}


def _as_seen_from(host: str, url: str) -> str:
    """A server that listens everywhere records its loopback address, which would be the visitor's own machine."""
    parts = urlsplit(url)
    if is_loopback(host) or not is_loopback(parts.hostname or ""):
        return url
    return parts._replace(netloc=f"{f'[{host}]' if ':' in host else host}:{parts.port}").geturl()

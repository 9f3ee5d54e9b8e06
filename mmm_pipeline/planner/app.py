"""The planner's addresses, as a Starlette application."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from urllib.parse import parse_qsl, quote

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from ..config import Project
from ..config.portfolio import Portfolio, label
from ..errors import InputError
from ..saved import Conflict
from .desk import Desks
from .guard import Guard
from .pages import editor, overview, results, scenarios
from .visit import Visit, page

type Page = Callable[[Visit], Response]

_PAGES: list[tuple[str, str, Page]] = [
    ("GET", "/", overview.overview),
    ("GET", "/report", overview.report),
    ("GET", "/plan.xlsx", overview.published_workbook),
    ("POST", "/pacing/stop", overview.stop_pacing),
    ("GET POST", "/plan", editor.editor),
    ("GET", "/scenarios", scenarios.listing),
    ("GET", "/scenarios/{scenario}.xlsx", scenarios.download),
    ("GET", "/scenarios/{scenario}", editor.editor),
    ("POST", "/scenarios/{scenario}/adopt", scenarios.adopt),
    ("POST", "/scenarios/{scenario}/delete", scenarios.delete),
    ("GET", "/compare", scenarios.compare),
    ("GET", "/results", results.results),
]


def build_app(served: Project | Portfolio, host: str = "127.0.0.1", password: str | None = None) -> Starlette:
    """A project's pages are at the root. Those of a folder's projects are under /projects/NAME/."""
    desks = Desks()

    def endpoint(show: Page) -> Callable[[Request], Awaitable[Response]]:
        def answer(request: Request, form: dict[str, str]) -> Response:
            folder, base = _project_at(served, request)
            try:
                return show(Visit(request, folder, base, form, desks))
            except HTTPException as error:
                status, problems = error.status_code, [error.detail]
            except InputError as error:
                status, problems = 409 if isinstance(error, Conflict) else 422, list(error.problems)
            except OSError as error:
                status, problems = 500, [f"The project's folder cannot be used: {error.strerror}."]
            return page("problem", status, base=base, project=label(folder), problems=problems)

        async def read(request: Request) -> Response:
            text = (
                (await request.body()).decode(errors="replace")
                if request.method == "POST"
                else request.url.query
            )
            return await run_in_threadpool(answer, request, dict(parse_qsl(text, keep_blank_values=True)))

        return read

    routes: list[BaseRoute] = [
        Route(path, endpoint(show), methods=methods.split()) for methods, path, show in _PAGES
    ]
    if isinstance(served, Portfolio):
        routes = [
            Route("/", lambda _request: overview.projects(served)),
            Mount("/projects/{project}", routes=routes),
        ]
    static = Mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    return Starlette(routes=[static, *routes], middleware=[Middleware(Guard, host=host, password=password)])


def _project_at(served: Project | Portfolio, request: Request) -> tuple[Path, str]:
    """The project's folder, and the path of its first page."""
    if isinstance(served, Project):
        return served.path, "/"
    name = request.path_params["project"]
    if (folder := next((each for each in served.members() if label(each) == name), None)) is None:
        raise HTTPException(404, "There is no such project.")
    return folder, f"/projects/{quote(name, safe='')}/"

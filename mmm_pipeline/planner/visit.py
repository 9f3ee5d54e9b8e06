"""One request for a page of one project."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jinja2 import ChoiceLoader, Environment, PackageLoader
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from ..config import Project, load_project
from ..report.page import templates as report_templates
from ..report.wording import day
from ..saved import Scenario, Store
from .desk import Desk, Desks

_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


@cache
def templates() -> Environment:
    shared = report_templates()
    assert shared.loader is not None
    environment = shared.overlay(loader=ChoiceLoader([PackageLoader(__package__), shared.loader]))
    environment.filters = shared.filters | {"day": day}
    return environment


def page(template: str, status: int = 200, **values: Any) -> HTMLResponse:
    return HTMLResponse(templates().get_template(f"{template}.html.j2").render(values), status)


def workbook(name: str, content: bytes) -> Response:
    """As a download. The name is percent-encoded, so nothing in it can end the header."""
    safe = (
        "".join(each if each.isalnum() or each in " %+-_,.()" else "_" for each in name).strip(". ") or "plan"
    )
    disposition = f"attachment; filename=\"plan.xlsx\"; filename*=UTF-8''{quote(safe, safe='')}.xlsx"
    return Response(content, media_type=_XLSX, headers={"Content-Disposition": disposition})


@dataclass(eq=False)
class Visit:
    """`base` is the path of the project's first page. `form` is what was posted, or else the query."""

    request: Request
    folder: Path
    base: str
    form: Mapping[str, str]
    desks: Desks

    @cached_property
    def project(self) -> Project:
        return load_project(self.folder)

    @cached_property
    def desk(self) -> Desk:
        return self.desks.of(self.folder)

    @property
    def store(self) -> Store:
        return Store(self.project)

    @property
    def revision(self) -> int:
        """Of the scenario as the person saw it."""
        text = self.form.get("revision", "")
        return int(text) if text.isdecimal() and len(text) < 10 else 0

    def scenario(self, scenario_id: str | None = None) -> Scenario:
        """By default, the one that the path names."""
        if (found := self.store.get(scenario_id or self.request.path_params["scenario"])) is None:
            raise HTTPException(404, "There is no such scenario. Someone may have deleted it.")
        return found

    def page(self, template: str, status: int = 200, **values: Any) -> HTMLResponse:
        return page(template, status, base=self.base, project=self.project.settings.name, **values)

    def redirect(self, path: str) -> Response:
        return RedirectResponse(self.base + path, 303)

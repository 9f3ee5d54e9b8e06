"""A study's estimates, one line each as they finish, so that a stopped study resumes."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from .estimate import Estimate


class _Line(BaseModel):
    format: int = 1
    key: str
    estimate: Estimate


def read_estimates(paths: Iterable[Path]) -> dict[str, Estimate]:
    found = {}
    for path in paths:
        for text in path.read_bytes().splitlines() if path.exists() else ():
            # A line that a crash cut short is fitted again.
            with suppress(ValidationError):
                line = _Line.model_validate_json(text)
                found[line.key] = line.estimate
    return found


def append_estimate(path: Path, key: str, estimate: Estimate) -> None:
    with path.open("a", encoding="utf-8") as file:
        # The line break comes first, to part this line from one that was cut short.
        file.write("\n" + _Line(key=key, estimate=estimate).model_dump_json(exclude_none=True))

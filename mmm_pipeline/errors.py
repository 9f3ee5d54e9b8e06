"""The faults that a user can put right."""

import logging
from collections.abc import Callable, Iterable
from difflib import get_close_matches

type Notify = Callable[[str], None]
"""Takes a notice for the user, which stops nothing."""

warn: Notify = logging.getLogger("mmm_pipeline").warning


class InputError(Exception):
    """Bad settings or data. Each problem names the file, the place and the remedy."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)


class DamagedFile(InputError):
    """A file that the product stored is missing, or is no longer as it was written."""


def causes(error: BaseException | None) -> list[BaseException]:
    """Return the error and those behind it. One that is raised again from its own wrapper makes them a ring."""
    chain: list[BaseException] = []
    while error is not None and not any(error is each for each in chain):
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain


class FieldProblem(str):
    """A problem that knows which setting is at fault, so that a form can show it beside that field."""

    field: tuple[str, ...] = ()


def problem_at(field: tuple[str, ...], words: str, section: str = "plan") -> str:
    """Return a problem that starts with the setting's key, such as `plan.channels.tv.cap`."""
    problem = FieldProblem(f"{'.'.join(filter(None, (section, *field)))}: {words}".removeprefix(": "))
    problem.field = field
    return problem


def field_of(problem: str) -> tuple[str, ...]:
    return problem.field if isinstance(problem, FieldProblem) else ()


def suggest(value: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest valid one, or else the valid ones."""
    by_folded = {choice.casefold(): choice for choice in choices}
    wanted = value.casefold()
    near = get_close_matches(wanted, by_folded, n=1) or [
        name for name in by_folded if wanted and wanted in name
    ]
    if near:
        return f'Did you mean "{by_folded[near[0]]}"?'
    names = list(by_folded.values())
    if not names:
        return "There are none."
    return "Choose from: " + ", ".join(names[:30]) + (", ..." if len(names) > 30 else ".")

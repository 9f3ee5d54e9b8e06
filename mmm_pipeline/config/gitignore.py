"""What of a project's folder must stay out of git."""

from contextlib import suppress
from pathlib import Path

from .portfolio import STATE

_IGNORED = f"""\
# Passwords and tokens
.env
# What runs store, and their results
{STATE}/
out/
"""


def write_gitignore(folder: Path) -> None:
    """One that is already there is the user's own, and stays as it is."""
    with suppress(FileExistsError), (folder / ".gitignore").open("x", encoding="utf-8") as file:
        file.write(_IGNORED)

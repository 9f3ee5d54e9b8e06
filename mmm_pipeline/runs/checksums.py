"""The checksums of a run's files, as `sha256sum --check` reads them."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

from ..files import write_text

NAME = "SHA256SUMS"
_LINE = re.compile(rb"^([0-9a-f]{64})  ([\w./-]+)\n", re.MULTILINE)


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_checksums(folder: Path) -> dict[str, str]:
    """By path within the folder. A run of the first release has none, and a damaged line is passed over."""
    content = (folder / NAME).read_bytes() if (folder / NAME).exists() else b""
    return {name.decode(): digest.decode() for digest, name in _LINE.findall(content)}


def write_checksums(folder: Path, paths: Iterable[Path]) -> None:
    """Note these files as they are now. The entries of other files stay."""
    sums = read_checksums(folder) | {path.relative_to(folder).as_posix(): checksum(path) for path in paths}
    write_text(folder / NAME, "".join(f"{sums[name]}  {name}\n" for name in sorted(sums)))

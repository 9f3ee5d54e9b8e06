"""A file of lines that only grows and cannot be made again, with a second copy to mend it from."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from .errors import DamagedFile
from .files import set_aside, write_bytes


@dataclass(frozen=True)
class Journal[Entry]:
    """`parse` takes a line and its place, and raises DamagedFile if it cannot read it.

    Where the copy cannot stand in for such a line, a `lenient` journal does without it, and any other raises.
    """

    path: Path
    copy: Path
    parse: Callable[[bytes, str], Entry]
    lenient: bool = False

    def entries(self) -> list[Entry]:
        """Oldest first."""
        return [entry for _, entry in self._read()[0]]

    def is_damaged(self) -> bool:
        return self._read()[1]

    def append(self, lines: Iterable[bytes], aside: Path) -> None:
        """Call with its lock held. A damaged file is mended on the way, and kept in the folder `aside`."""
        kept, damaged = self._read()
        content = b"".join(line + b"\n" for line in (*(line for line, _ in kept), *lines))
        if damaged:
            set_aside(self.path, aside, leave=True)
        if content != _content(self.path):
            write_bytes(self.path, content)
        if content != _content(self.copy) and self.copy.parent.is_dir():
            write_bytes(self.copy, content)

    def _read(self) -> tuple[list[tuple[bytes, Entry]], bool]:
        """The lines that stand, with their entries, and whether the file falls short of them."""
        # The copy is written last and read first, so only damage puts it ahead of the file.
        copy, own = _content(self.copy), _content(self.path)
        lines, errors = self._parsed(own)
        if copy and (errors or (copy != own and copy.startswith(own))):
            spare, spare_errors = self._parsed(copy)
            if not spare_errors and len(spare) >= len(lines):
                return spare, True
        if errors and not self.lenient:
            raise errors[0]
        return lines, bool(errors)

    def _parsed(self, content: bytes) -> tuple[list[tuple[bytes, Entry]], list[DamagedFile]]:
        lines, errors = [], []
        for number, line in enumerate(content.splitlines(), 1):
            try:
                if line.strip():
                    lines.append((line, self.parse(line, f"{self.path}, line {number}")))
            except DamagedFile as error:
                errors.append(error)
        return lines, errors


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""

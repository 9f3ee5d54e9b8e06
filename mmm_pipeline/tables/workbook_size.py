"""How much a zipped workbook unpacks to. A few kilobytes can stand for more text than fits in memory."""

import re
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, iterparse
from zipfile import BadZipFile, ZipFile, is_zipfile

from ..errors import InputError
from .limits import MAX_UNPACKED_BYTES, MAX_WORKBOOK_CHARACTERS, check_limit

_SHARED_CELL = re.compile(rb"""t=["']s["'][^>]*>\s*<(?:\w+:)?v>(\d{1,9})<""")
_SHORTEST_CELL = len('<c t="s"><v>0</v></c>')
_BLOCK_BYTES = 4 * 2**20
_ODF_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def check_unpacked_size(path: Path, name: str) -> None:
    if not is_zipfile(path):
        return
    try:
        with ZipFile(path) as book:
            size = sum(part.file_size for part in book.infolist())
            check_limit(name, size, MAX_UNPACKED_BYTES, "bytes when unpacked")
            characters = (
                _repeated_text(book) if "content.xml" in book.namelist() else _shared_text(book, size)
            )
    except (BadZipFile, ParseError, zlib.error, RuntimeError, ValueError) as error:
        raise InputError(
            f"{name}: this workbook cannot be opened ({error}). Save it again, without a password."
        ) from error
    check_limit(name, characters, MAX_WORKBOOK_CHARACTERS, "characters of text")


def _elements(book: ZipFile, part: str, tag: str) -> Iterator[Element]:
    with book.open(part) as file:
        for _, element in iterparse(file):
            if element.tag.rpartition("}")[2] == tag:
                yield element
                element.clear()


def _length(element: Element) -> int:
    return sum(map(len, element.itertext()))


def _shared_text(book: ZipFile, size: int) -> int:
    """Count the characters of Excel's shared texts, which the reader copies into every cell that refers to them."""
    parts = book.namelist()
    strings = [part for part in parts if part.lower().endswith("sharedstrings.xml")]
    lengths = [_length(text) for part in strings for text in _elements(book, part, "si")]
    if (at_most := max(lengths, default=0) * size // _SHORTEST_CELL) <= MAX_WORKBOOK_CHARACTERS:
        return at_most
    uses: Counter[bytes] = Counter()
    for part in parts:
        with book.open(part) as file:
            while block := file.read(_BLOCK_BYTES):
                uses.update(_SHARED_CELL.findall(block))
    return sum(lengths[int(index)] * count for index, count in uses.items() if int(index) < len(lengths))


def _repeated_text(book: ZipFile) -> int:
    """Count the characters of an OpenDocument file, which stores a run of equal rows or cells once."""

    def times(element: Element, what: str) -> int:
        return int(element.get(f"{_ODF_TABLE}number-{what}-repeated", 1))

    return sum(
        times(row, "rows") * sum(times(cell, "columns") * _length(cell) for cell in row)
        for row in _elements(book, "content.xml", "table-row")
    )

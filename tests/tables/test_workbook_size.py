"""A small workbook that stands for gigabytes of text is refused before it is unpacked."""

from zipfile import ZIP_DEFLATED, ZipFile

import pytest
import xlsxwriter

from mmm_pipeline.errors import InputError
from mmm_pipeline.tables import read_table

LONG = "x" * 32_000


def workbook(path, notes):
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet().write_column(0, 0, ["notes", *notes])
    return path


def test_one_long_text_in_many_cells_is_refused(tmp_path):
    with pytest.raises(InputError, match="320,000,005 characters of text are past the limit"):
        read_table(workbook(tmp_path / "t.xlsx", [LONG] * 10_000))


def test_one_long_text_among_many_cells_is_read(tmp_path):
    assert len(read_table(workbook(tmp_path / "t.xlsx", [LONG] + ["short"] * 10_000))) == 10_001


def test_repeated_rows_of_an_opendocument_sheet_count(tmp_path):
    row = f'<t:table-row t:number-rows-repeated="150000"><t:table-cell>{LONG}</t:table-cell></t:table-row>'
    with ZipFile(tmp_path / "t.ods", "w", ZIP_DEFLATED) as book:
        book.writestr(
            "content.xml", f'<a xmlns:t="urn:oasis:names:tc:opendocument:xmlns:table:1.0">{row}</a>'
        )
    with pytest.raises(InputError, match="characters of text"):
        read_table(tmp_path / "t.ods")

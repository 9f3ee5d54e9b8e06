import io
from datetime import date

import numpy as np
import openpyxl
import pyarrow as pa
import pytest

from mmm_pipeline.errors import InputError
from mmm_pipeline.tables import Column, delimited, files, parse_dates, parse_numbers


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_rows_keep_the_numbers_that_a_spreadsheet_shows(table_of, end):
    table = table_of('"A title\nin two lines"\n\na,b,c\n1,"x\ny",\n\n2\n,,\n3,z,,\n'.replace("\n", end))
    assert (table.text("a"), list(table.rows)) == (["1", "2", "3"], [4, 6, 8])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_common_encodings_need_no_setting(table_of, encoding):
    assert table_of("a;b\nTélé 5 €;1\n".encode(encoding)).text("a") == ["Télé 5 €"]


def test_another_encoding_can_be_named(table_of):
    assert table_of("a,b\n東京,1\n".encode("shift_jis"), encoding="shift_jis").text("a") == ["東京"]


def test_names_match_whatever_their_case_spacing_or_accents_form(table_of):
    table = table_of(' Week Start ,"Te\u0301le\u0301", b\n1, "2,5", "x"\n', expect=["week_start", "télé"])
    assert (table.text("week_start"), table.text("TÉLÉ"), table.text("b")) == (["1"], ["2,5"], ["x"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("a,b\n1,2\n3,1,234.50\n", "row 3: 3 cells under 2 column names"),
        ('a,b\n1,"open\n2,x\n3,y\n', "row 2: a quotation mark"),
        ('a,b\n"open,1\n2,x\n3,y\n', "row 2: a quotation mark"),
        ("a,b,a\n1,2,3\n", '2 columns are called "a"'),
        (b"PK\x03\x04 cut short", "workbook cannot be opened"),
        (b"PAR1 cut short", "cannot be read as Parquet"),
        (b"\x1f\x8b\x08", "compressed"),
        (bytes(range(256)), "t.csv"),
    ],
)
def test_a_broken_file_is_refused_with_the_cause(table_of, content, message):
    with pytest.raises(InputError, match=message):
        table_of(content).text("a")


@pytest.mark.parametrize("cell", ["x", '"x\n7,y"'])
def test_a_file_of_many_blocks_reads_like_a_small_one(table_of, monkeypatch, cell):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 256)
    table = table_of("title\na,b\n" + "".join(f"{row},{cell}\n" for row in range(999)) + "999,z\n")
    assert table.text("a") == list(map(str, range(1000)))
    assert table.rows[-1] == 1002


def test_a_file_past_the_limit_is_refused(table_of, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 5)
    with pytest.raises(InputError, match="past the limit"):
        table_of("a,b\n1,2\n")


def test_a_workbooks_own_numbers_and_dates_are_never_ambiguous(table_of):
    table = table_of(
        workbook(data=[[], ["a", "b"], [1.234, date(2025, 4, 3)], ["1.234,5", None], ["#REF!", None]])
    )
    numbers = parse_numbers(table, "a")
    assert list(numbers.values[:2]) == [1.234, 1234.5]
    assert 'sheet "data", row 5, column "a": "#REF!"' in numbers.problems()[0]
    assert str(parse_dates(table, "b")[0].values[0]) == "2025-04-03"


def test_two_sheets_with_the_columns_need_a_choice(table_of):
    content = workbook(old=[["a", "b"], [1, 2]], new=[["a", "b"], [3, 4]])
    with pytest.raises(InputError, match="Choose one with sheet"):
        table_of(content)
    assert table_of(content, sheet="New").text("a") == ["3"]


def test_joined_columns_keep_each_value_once_and_a_stored_number_apart_from_its_text():
    texts = Column.of_text(pa.array(["1.234", "tv", "1.234"]))
    typed = Column(pa.array(["1.234"]), np.zeros(2, np.int32), np.array([1.234]))
    joined = Column.concat([texts, typed, Column.blank(0), texts])
    assert [joined[row] for row in range(8)] == ["1.234", "tv", *["1.234"] * 4, "tv", "1.234"]
    assert list(np.isnan(joined.stored[joined.codes])) == [True] * 3 + [False] * 2 + [True] * 3
    assert sorted(joined.texts) == ["", "1.234", "1.234", "tv"]

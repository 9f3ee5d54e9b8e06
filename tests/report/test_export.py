import csv

import numpy as np
import openpyxl
import pandas as pd

from mmm_pipeline.export import write_csv, write_workbook

TEXTS = [
    "=1+1",
    "+SUM(A1)",
    "-2+3",
    "@cmd",
    "{=1+1}",
    "<b>x</b>",
    "o'brien",
    "007",
    "http://example.org",
    "Télé",
]
FRAME = pd.DataFrame(
    {
        "=name": TEXTS,
        "change": [-1.5, np.nan, *range(8)],
        "mixed": [-3, "-x", None, *range(7)],
        "week": pd.date_range("2025-01-06", periods=10, freq="7D"),
    }
)


def test_csv_disarms_formulas_and_leaves_negative_numbers_alone(tmp_path):
    write_csv(FRAME, tmp_path / "table.csv")
    header, *rows = csv.reader((tmp_path / "table.csv").read_text(encoding="utf-8").splitlines())
    assert header[0] == "'=name"
    assert [row[0] for row in rows] == [f"'{text}" for text in TEXTS[:4]] + TEXTS[4:]
    assert [row[1:] for row in rows[:2]] == [["-1.5", "-3", "2025-01-06"], ["", "'-x", "2025-01-13"]]


def test_a_workbook_keeps_text_as_typed_and_numbers_and_dates_as_such(tmp_path):
    write_workbook({"plan": FRAME, "empty": FRAME.head(0)}, tmp_path / "plan.xlsx")
    book = openpyxl.load_workbook(tmp_path / "plan.xlsx")
    sheet = book["plan"]
    assert book.sheetnames == ["plan"]
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in sheet["A"]] == [
        (text, "s", None) for text in ["=name", *TEXTS]
    ]
    assert (sheet["B2"].value, sheet["B3"].value, sheet["D2"].value) == (
        -1.5,
        None,
        pd.Timestamp("2025-01-06"),
    )

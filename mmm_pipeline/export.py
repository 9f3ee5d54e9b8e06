"""Tables as files for spreadsheets, in which a user's text is never run as a formula."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from xlsxwriter import Workbook

WORKBOOK_TABLES = (
    "plan_summary",
    "plan",
    "plan_months",
    "plan_weeks",
    "plan_geos",
    "forecast_summary",
    "forecast",
    "plan_assumptions",
    "pacing_summary",
    "pacing_channels",
    "pacing_weeks",
    "pacing_plan",
    "scenarios",
    "scenario_plans",
    "frontier",
    "roas",
    "geo_roas",
    "roas_periods",
    "due_to",
    "anchors",
    "checks",
)

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_SHARES = ("_share", "_chance")


def csv_text(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe. Numbers are left alone."""
    safe = frame.rename(columns=_as_text)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "biufmM":
            safe.isetitem(position, frame.iloc[:, position].astype(object).map(_as_text))
    return str(safe.to_csv(index=False, lineterminator="\n"))


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    path.write_text(csv_text(frame), encoding="utf-8", newline="")


def write_workbook(tables: Mapping[str, pd.DataFrame], path: Path) -> None:
    path.write_bytes(workbook_bytes(tables))


def workbook_bytes(tables: Mapping[str, pd.DataFrame]) -> bytes:
    """A sheet for each table that has rows. Cells are typed, so text needs no escaping."""
    from xlsxwriter import Workbook

    options = {
        "in_memory": True,
        "strings_to_formulas": False,
        "strings_to_urls": False,
        "nan_inf_to_errors": True,
        "remove_timezone": True,
        "default_date_format": "yyyy-mm-dd",
    }
    content = io.BytesIO()
    with Workbook(content, options) as book:
        for name, frame in tables.items():
            if len(frame):
                _add_sheet(book, name, frame)
    return content.getvalue()


def _as_text(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def _add_sheet(book: "Workbook", name: str, frame: pd.DataFrame) -> None:
    sheet = book.add_worksheet(name)
    # Whatever the options, XlsxWriter's `write` takes "{=...}" for an array formula.
    sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
    sheet.write_row(0, 0, map(str, frame.columns), book.add_format({"bold": True, "bottom": 1}))
    for position, (title, column) in enumerate(frame.items()):
        style = (
            book.add_format({"num_format": _number_format(str(title), column)})
            if column.dtype.kind == "f"
            else None
        )
        sheet.write_column(1, position, column.astype(object).where(column.notna(), None), style)
        longest = 12 if column.dtype.kind in "fM" else max(len(str(cell)) for cell in column)
        sheet.set_column(position, position, min(max(longest, len(str(title))) + 3, 80))
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(frame), len(frame.columns) - 1)


def _number_format(title: str, column: pd.Series) -> str:
    if title.endswith(_SHARES):
        return "0.0%"
    largest = np.nan_to_num(column.abs().max())
    return "#,##0" if largest >= 1000 else "#,##0.00" if largest >= 0.1 else "General"

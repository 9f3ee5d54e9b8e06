import pandas as pd
import pytest

from mmm_pipeline.tables import parse_dates


def days(table, **options):
    return [str(day) for day in parse_dates(table, "a", **options)[0].checked()]


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-01T00:00+02:00", "2024-01-01 23:59:59.5Z", "2024/1/1", "20240101", "45292", "2024-W01"),
        *(
            "1 Jan 2024",
            "Monday, January 1st, 2024",
            "01-Jan-24",
            "1. Januar 2024",
            "2024年1月1日",
            "Jan 2024",
        ),
        *("1/1/2024 12:00:00 AM", "2024-01-01 - 2024-01-07"),
    ],
)
def test_a_date_is_the_day_that_is_written(column_of, cell):
    assert days(column_of([cell])) == ["2024-01-01"]


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["18/03/24", "25/03/24", "01/04/24"], "2024-03-18"),
        (["3/4/2025", "3/11/2025", "3/18/2025"], "2025-03-04"),
        (["3/4/2025", "10/4/2025", "1/5/2025", "8/5/2025"], "2025-04-03"),
        (["24-03-18", "24-03-25", "24-04-01"], "2024-03-18"),
    ],
)
def test_the_whole_column_and_its_spacing_settle_the_order(column_of, cells, first):
    assert days(column_of(cells))[0] == first


@pytest.mark.parametrize("cells", [["03/04/2025"], [f"01/{number:02}/2025" for number in range(2, 13)]])
def test_two_surviving_readings_get_a_message_with_the_setting(column_of, cells):
    [dates] = parse_dates(column_of(cells), "a")
    assert 'Set date_format: "%d/%m/%Y" or "%m/%d/%Y"' in dates.problems()[0]
    assert days(column_of(cells), date_format="%d/%m/%Y")[0].endswith(cells[0][:2])


def test_columns_of_one_table_settle_each_other(column_of):
    start, _ = parse_dates(column_of(["03/04/2025"], beside="30/04/2025"), "a", "b", series=False)
    assert str(start.checked()[0]) == "2025-04-03"


@pytest.mark.parametrize("cell", ["2024-02-30", "soon", "12", "0001-01-01", "2024-W60", "03/25/2024"])
def test_an_impossible_date_is_named(column_of, cell):
    [dates] = parse_dates(column_of(["13/03/2024", "20/03/2024", cell]), "a")
    assert dates.problems()[0].startswith(f't.csv, row 4, column "a": "{cell}"')


def test_dates_that_a_spreadsheet_half_converted_are_refused(column_of):
    year = pd.date_range("2024-01-01", "2024-12-31")
    cells = [f"{day:%Y-%d-%m}" if day.day <= 12 else f"{day:%d/%m/%Y}" for day in year]
    assert "day and month swapped" in parse_dates(column_of(cells), "a")[0].problems()[0]

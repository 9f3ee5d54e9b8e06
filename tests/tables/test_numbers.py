import numpy as np
import pytest

from mmm_pipeline.tables import parse_numbers


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.234,50", "12.500", "7"], [1234.5, 12500, 7]),
        (["$235,476.55 ", "$1,200", "-$5", "$-5", "($1,000.00)", "$ -"], [235476.55, 1200, -5, -5, -1000, 0]),
        (["1234.5", "999", "1,234.50", "2,000"], [1234.5, 999, 1234.5, 2000]),
        (["1234.5", "1.234,50 €"], [1234.5, 1234.5]),
        (["1\xa0234,5", "1'234.5", "12,34,567.5", "1.234.567"], [1234.5, 1234.5, 1234567.5, 1234567]),
        (
            ["−3", "3-", "+3", "1.5E+3", "\uff11\uff12", "15%", "0,125", "EUR 4"],
            [-3, -3, 3, 1500, 12, 0.15, 0.125, 4],
        ),
        (["", "n/a", "NaN", "--", "1"], [np.nan] * 4 + [1]),
    ],
)
def test_numbers_read_as_people_write_them(column_of, cells, expected):
    np.testing.assert_array_equal(parse_numbers(column_of(cells), "a").checked(), expected)


@pytest.mark.parametrize(
    "cell", ["about 5", "#DIV/0!", "inf", "1e400", "1.2.3", "12k", "5 6", "1$2", "--5", "2024-01-01"]
)
def test_what_is_no_number_is_named_with_its_place(column_of, cell):
    [problem] = parse_numbers(column_of(["1", cell]), "a").problems()
    assert problem.startswith(f't.csv, row 3, column "a": "{cell}"')


def test_an_ambiguous_number_is_settled_by_the_file_or_the_setting_or_not_at_all(column_of):
    assert parse_numbers(column_of(["12.500"], beside="9,99"), "a").checked() == [12500]
    assert parse_numbers(column_of(["12.500"], beside="9.99"), "a").checked() == [12.5]
    assert parse_numbers(column_of(["12.500"]), "a", decimal=",").checked() == [12500]
    assert "can be 12.5 or 12500. Set decimal" in parse_numbers(column_of(["12.500"]), "a").problems()[0]


def test_commas_between_cells_imply_a_decimal_point_unless_the_column_says_otherwise(column_of):
    assert list(parse_numbers(column_of(["2.947", "3.134"], ","), "a").checked()) == [2.947, 3.134]
    assert list(parse_numbers(column_of(["2,947", "980"], ","), "a").checked()) == [2947, 980]
    assert parse_numbers(column_of(["12.500", "13.200"], ","), "a").problems()
    assert parse_numbers(column_of(["12.510", "980"], ","), "a").problems()


def test_two_currencies_in_a_column_are_refused(column_of):
    assert "another currency" in parse_numbers(column_of(["$5", "€5"]), "a").problems()[0]

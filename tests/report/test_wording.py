import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmm_pipeline.report.wording import chance, listed, number, percent

SEEDED = settings(max_examples=100, deadline=None, derandomize=True, database=None)


@pytest.mark.parametrize(
    ("value", "said"),
    [(0, "0"), (0.01234, "0.0123"), (4.5, "4.50"), (999.6, "1.00k"), (-1_234_567, "−1.23M"), (np.nan, "–")],
)
def test_numbers_have_three_digits(value, said):
    assert number(value) == said


def test_shares_chances_and_lists_read_as_people_say_them():
    assert [percent(share, signed=True) for share in (0.3, -0.064, -1e-9)] == ["+30%", "−6.4%", "0%"]
    assert [chance(share) for share in (0, 0.124, 1)] == ["under 1%", "12%", "over 99%"]
    assert [listed("abcde"[:count], 2) for count in (1, 3, 5)] == ["a", "a, b and c", "a, b and 3 others"]


@SEEDED
@given(st.floats(1e-5, 1e14))
def test_a_number_reads_back_within_half_a_percent(value):
    said = number(value)
    scale = {"k": 1e3, "M": 1e6, "B": 1e9, "T": 1e12}.get(said[-1], 1)
    assert float(said.rstrip("kMBT")) * scale == pytest.approx(value, rel=5.01e-3)

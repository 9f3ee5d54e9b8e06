import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmm_pipeline.planner import typed


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *(
            (each, 250_000)
            for each in ("250000", "250,000", "$250,000", "250 000 €", "250k", "0.25M", "0,25m")
        ),
        *((each, 1_250_000) for each in ("1,250,000.00", "1.250.000", "1.250M", "£1.25m", "1'250'000")),
        ("0", 0),
        ("12.5", 12.5),
    ],
)
def test_amounts_are_read_as_people_write_them(text, value):
    assert typed.amount(text) == value


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        *((each, "could be") for each in ("250.000", "1,250M")),
        *((each, "Type an amount") for each in ("lots", "nan", "inf", "15%", "1,2,3", "k")),
        ("-5", "below zero"),
        ("1e999", "too large"),
    ],
)
def test_a_doubtful_amount_is_refused_with_the_reason(text, reason):
    with pytest.raises(ValueError, match=reason):
        typed.amount(text)


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 10**13))
def test_what_the_page_writes_reads_back(cents):
    assert typed.amount(typed.written(cents / 100)) == cents / 100
    assert typed.amount(typed.rounded(cents / 100)) == pytest.approx(cents / 100, abs=0.5)
    share = (cents % 4000 - 1000) / 1000
    assert typed.share(typed.written_share(share, signed=True)) == pytest.approx(share)

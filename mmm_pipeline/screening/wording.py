"""Pieces that the messages about suspects share."""

import pandas as pd

from .series import Series


def period(weeks: pd.DatetimeIndex) -> str:
    if len(weeks) == 1:
        return f"in the week of {weeks[0]:%Y-%m-%d}"
    return f"in the {len(weeks)} weeks from {weeks[0]:%Y-%m-%d} to {weeks[-1]:%Y-%m-%d}"


def times(factor: float) -> str:
    """A multiple to two figures, such as "2.1 times" or "1/1,000 of"."""
    size = float(f"{max(factor, 1 / factor):.2g}")
    text = f"{size:,.0f}" if size >= 10 else f"{size:g}"
    if factor >= 1:
        return f"{text} times"
    return f"1/{text} of" if size >= 10 else f"{factor:.0%} of"


def export_again(series: Series, weeks: pd.DatetimeIndex) -> str:
    """The step that mends wrong figures. Only an outcome can be left out in place of being corrected."""
    step = f"Export {'that week' if len(weeks) == 1 else 'those weeks'} again"
    return (
        f"{step}, or list {'it' if len(weeks) == 1 else 'them'} under exclude_weeks."
        if series.measure == "outcome"
        else f"{step}."
    )

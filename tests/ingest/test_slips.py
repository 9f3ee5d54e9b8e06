"""Slips in mmm.yaml and in the files that the figures or the headers show."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest


def ranges(folder, last_days=7, first_days=7):
    """The media file with each week's first and last day, as Meta exports it."""
    starts = pd.to_datetime(folder.media.week)
    ends = starts + pd.Timedelta(days=6)
    starts[0] += pd.Timedelta(days=7 - first_days)
    ends[19] -= pd.Timedelta(days=7 - last_days)
    starts, ends = starts.astype(str), ends.astype(str)
    return folder.media.assign(week=starts, until=ends, both=starts + " - " + ends)


@pytest.mark.parametrize(
    ("date", "others"),
    [("week", ["both"]), ("until", ["both"]), ("both", ["week", "until"]), ("week", ["until"])],
)
def test_a_week_whose_range_is_short_is_left_out_with_a_notice(folder, date, others):
    folder.write(media=ranges(folder, 3, 5).drop(columns=others))
    reading = folder.read(spend=folder.wide | {"date": date})
    assert list(reading.panel.to_frame().tv) == list(folder.media.tv[1:19])
    assert (
        "The last week is unfinished and is left out, since media.csv stops on 2024-05-15"
        in reading.notices[1]
    )


def test_a_week_in_two_exports_counts_once_and_a_lost_piece_is_refused(folder):
    rows = ranges(folder).drop(columns="both")
    head = rows[9:10].assign(until="2024-03-06", tv=100)
    tail = rows[9:10].assign(week="2024-03-07", tv=rows.tv[9] - 100, radio=0)
    source = folder.wide | {"file": "part*.csv"}
    for first, second in (
        ([rows[:9], head], [tail, rows[10:]]),
        ([rows[:12]], [tail, rows[10:]]),
        ([rows[:9], head], [rows[8:]]),
    ):
        folder.write(part1=pd.concat(first), part2=pd.concat(second))
        assert list(folder.table(spend=source).tv) == pytest.approx(list(folder.media.tv))
    assert "cover 2024-03-04 to 2024-03-06" in folder.write(part2=rows[10:]).refusal(spend=source)


@pytest.mark.parametrize("ahead", [0, 7])
def test_a_week_that_is_not_over_is_left_out_with_a_notice(folder, ahead):
    last = pd.Timestamp(datetime.now(UTC).date()) + pd.Timedelta(days=7 * ahead - 3)
    weeks = pd.date_range(end=last, periods=20, freq="7D")
    folder.write(sales=folder.sales.assign(week=weeks), media=folder.media.assign(week=weeks))
    for as_of in (None, last.date() + pd.Timedelta(days=30)):
        reading = folder.read(as_of)
        assert list(reading.panel.outcome[:, 0]) == list(folder.sales.revenue[: 19 - ahead])
        assert f"sales.csv: the week of {weeks[19 - ahead].date()} is not over" in " ".join(reading.notices)


@pytest.mark.parametrize("week", ["{}", "W{:02}", "KW {}"])
@pytest.mark.parametrize("date", [["Jahr", "KW"], "KW + Jahr"])
def test_a_year_and_a_week_in_two_columns_are_a_date(folder, week, date):
    clean = folder.read().panel.fingerprint
    sales = pd.DataFrame(
        {"Jahr": 2024, "KW": map(week.format, range(1, 21)), "revenue": folder.sales.revenue}
    )
    folder.write(sales=sales.to_csv(index=False) + f"Summe,,{sales.revenue.sum()}\n")
    assert folder.read(sales={"date": date}).panel.fingerprint == clean
    assert folder.drafted("sales", "media").panel.fingerprint == clean


@pytest.mark.parametrize("months", [range(1, 6), ["Jan", "Feb", "März", "April", "May"]])
def test_a_year_and_a_month_in_two_columns_are_a_date(folder, months):
    folder.write(media=pd.DataFrame({"year": 2024, "month": months, "tv": 310, "radio": 0}))
    assert folder.table(spend=folder.wide | {"date": ["year", "month"], "spread": True}).tv[
        0
    ] == pytest.approx(70)
    assert "date: [year, week]" in folder.refusal(spend=folder.wide | {"date": "month"})
    assert 'date: "year + month"' in folder.draft("sales", "media").path.read_text()


def test_a_week_that_its_year_lacks_is_refused(folder):
    folder.write(sales=pd.DataFrame({"year": 2024, "week": range(34, 54), "revenue": folder.sales.revenue}))
    assert 'row 21, column "year + week": "2024-W53" is not a week' in folder.refusal(
        sales={"date": ["year", "week"]}
    )


def marked(values, sign):
    return values.map(f"{sign}{{:.2f}}".format)


def test_two_currencies_in_one_source_are_refused(folder):
    folder.write(
        media=folder.media.assign(tv=marked(folder.media.tv, "¥"), radio=marked(folder.media.radio, "$"))
    )
    assert 'column "tv" is in ¥, but media.csv, column "radio" is in $' in folder.refusal()
    assert "a source of its own" in folder.refusal(spend=folder.wide | {"scale": 0.007})
    apart = [folder.wide | {"channels": "tv", "scale": 0.007}, folder.wide | {"channels": "radio"}]
    assert list(folder.table(spend=apart).tv) == pytest.approx(list(0.007 * folder.media.tv))


@pytest.mark.parametrize("where", ["cells", "header", "column", "row of units"])
@pytest.mark.parametrize(("code", "agrees"), [("USD", True), ("EUR", False)])
def test_spend_in_another_currency_than_sales_needs_a_scale(folder, where, code, agrees):
    media, column = folder.media[["week", "tv"]], f"tv ({code})" if where == "header" else "tv"
    media = {
        "cells": media.assign(tv=marked(media.tv, code)),
        "header": media.rename(columns={"tv": column}),
        "column": media.assign(**{"Currency code": code}),
        "row of units": media.to_csv(index=False).replace("tv\n", f"tv\n,{code}\n"),
    }[where]
    folder.write(media=media, sales=folder.sales.assign(revenue=marked(folder.sales.revenue, "$")))
    source = folder.wide | {"channels": {"tv": column}}
    if not agrees:
        assert "Set the exchange rate as scale" in folder.refusal(spend=source)
    assert list(folder.table(spend=source if agrees else source | {"scale": 1}).tv) == list(folder.media.tv)


@pytest.mark.parametrize(("header", "scale"), [("cost_micros", "0.000001"), ("tv (£k)", "1000")])
def test_a_unit_in_a_header_needs_its_scale(folder, header, scale):
    folder.write(media=folder.media.assign(**{header: folder.media.tv / float(scale)}))
    source = folder.wide | {"channels": {"tv": header}}
    assert f"Set scale: {scale} on its source" in folder.refusal(spend=source)
    assert list(folder.table(spend=source | {"scale": float(scale)}).tv) == pytest.approx(
        list(folder.media.tv)
    )


@pytest.mark.parametrize(
    ("sales", "spend", "message"),
    [
        ({"outcome_times": "Revenue"}, [["tv"]], "would be squared"),
        ({"outcome_times": "copy"}, [["tv"]], "would be squared"),
        ({}, [["tv", "revenue"]], 'both the outcome and spend ("revenue")'),
        ({"controls": "rev*"}, [["tv"]], 'both the outcome and a control ("revenue")'),
        ({"controls": {"telly": "tv"}}, [["tv"]], 'both a control ("telly") and spend ("tv")'),
        ({}, [["tv"], {"video": "tv"}], 'both spend ("tv") and spend ("video")'),
        ({}, [["tv", "copy"]], '"copy" equals the outcome'),
        ({"controls": "index"}, [["tv"]], '"index" is the outcome itself'),
        ({}, [["tv", "n"]], '"n" goes up by 1 each week'),
        ({}, [{"ads": "Daily budget"}], 'is a budget or a plan, and what was spent is in "Cost"'),
        ({}, [{"ads": "Avg. cost"}], 'what was spent is in "Cost"'),
    ],
)
def test_a_column_in_a_role_that_it_cannot_have_is_refused(folder, sales, spend, message):
    revenue = folder.sales.revenue
    more = {
        "copy": revenue,
        "index": revenue / 250,
        "n": np.arange(20),
        "Daily budget": 900,
        "Avg. cost": 2,
        "Cost": 5,
    }
    folder.write(sales=folder.sales.merge(folder.media).assign(**more))
    sources = [{"file": "sales.csv", "date": "week", "channels": channels} for channels in spend]
    assert message in folder.refusal(sales=sales, spend=sources)


def test_one_column_may_serve_twice_where_rows_or_shares_part_it(folder):
    rows = folder.sales.merge(folder.media).melt("week")
    sales = {"outcome": "value", "where": {"variable": "revenue"}}
    source = {"file": "sales.csv", "date": "week", "where": {"variable": "tv"}}
    spend = [
        source | {"channels": {name: "value"}, "scale": share} for name, share in (("a", 0.6), ("b", 0.4))
    ]
    table = folder.write(sales=rows).table(sales=sales, spend=spend)
    assert list(table.a + table.b) == pytest.approx(list(folder.media.tv))


def test_a_forecast_is_not_added_to_what_happened(folder):
    folder.write(sales=pd.concat(folder.sales.assign(kind=kind) for kind in ("Actual", "Forecast")))
    assert "where: {kind: Actual}" in folder.refusal()


def test_a_misspelt_label_does_not_lose_its_channel(folder):
    spend = folder.long | {"channels": {"search": "gogle", "other": "*"}}
    assert 'the channel "search" has no spend. Did you mean "google"?' in folder.refusal(spend=spend)


def test_costs_that_a_ledger_writes_as_negative_are_refused(folder):
    assert (
        '"tv" is negative overall' in folder.write(media=folder.media.assign(tv=-folder.media.tv)).refusal()
    )


def test_a_stray_full_stop_makes_no_new_channel(folder):
    folder.ads.loc[2, "platform"] = "meta."
    assert set(folder.write(ads=folder.ads).table(spend=folder.long).meta) == {35}


def test_serial_dates_and_wide_brackets_are_read_as_any_others(folder):
    rows = ranges(folder, 3)
    days = {
        name: (pd.to_datetime(rows[name]) - pd.Timestamp("1899-12-30")).dt.days for name in ("week", "until")
    }
    folder.write(meta=pd.DataFrame(days | {"Amount spent \uff08USD\uff09": rows.tv}))
    assert list(folder.drafted("sales", "meta").panel.to_frame().meta) == list(rows.tv[:19])

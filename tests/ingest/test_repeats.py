"""Rows that share a date."""

import pandas as pd
import pytest


@pytest.mark.parametrize(("column", "labels"), [("product", ["a", "b"]), ("StoreID", [1, 2])])
def test_rows_that_differ_in_a_label_are_summed(folder, column, labels):
    folder.write(sales=pd.concat(folder.sales.assign(**{column: label}) for label in labels))
    assert list(folder.table().outcome) == list(2 * folder.sales.revenue)


def test_rows_that_differ_in_campaign_are_summed(folder):
    assert set(folder.table(spend=folder.long).google) == {7 * 30}


def test_orders_at_different_times_of_day_are_summed(folder):
    times = [f"{day} {clock}" for day in folder.days for clock in ("09:15", "17:40")]
    assert set(folder.write(sales=pd.DataFrame({"week": times, "revenue": 3})).table().outcome) == {42}


@pytest.mark.parametrize("other", [{}, {"revenue": 1.5}, {"orders": 8}, {"notes": "restated"}])
def test_two_rows_with_nothing_to_tell_them_apart_are_refused_with_both(folder, other):
    sales = folder.sales.assign(orders=7, notes="")
    message = folder.write(sales=pd.concat([sales, sales[3:4].assign(**other)])).refusal()
    assert "sales.csv, row 5 and row 22 are for the same date, 2024-01-22" in message


def test_settings_say_how_repeated_rows_count(folder):
    folder.write(sales=pd.concat(folder.sales.assign(branch=number) for number in (1, 2)))
    for setting, times in (({"split_by": "branch"}, 2), ({"repeats": "sum"}, 2), ({"repeats": "once"}, 1)):
        assert list(folder.table(sales=setting).outcome) == list(times * folder.sales.revenue)


def test_sales_copied_onto_each_channels_row_count_once(folder):
    folder.write(sales=folder.media.melt("week", var_name="channel", value_name="cost").merge(folder.sales))
    spend = {"file": "sales.csv", "date": "week", "channel_column": "channel", "amount": "cost"}
    assert list(folder.table(spend=spend).outcome) == list(folder.sales.revenue)


def test_overlapping_drops_count_once_and_the_newest_wins(folder):
    folder.write(drop_jan=folder.ads[:210], drop_feb=folder.ads[189:].assign(cost=lambda ads: 2 * ads.cost))
    assert list(folder.table(spend=folder.long | {"file": "drop_*.csv"}).meta) == [35] * 9 + [70] * 11


def test_a_campaign_renamed_between_drops_counts_once(folder):
    folder.write(drop1=folder.ads[:210], drop2=folder.ads[189:].replace("Brand", "Brand 2024"))
    assert set(folder.table(spend=folder.long | {"file": "drop*.csv"}).google) == {210}


def test_drops_with_other_columns_and_spellings_are_one_table(folder):
    later = folder.ads[189:].rename(columns=str.upper).iloc[:, ::-1].assign(device="all", clicks=3)
    folder.write(drop1=folder.ads[:210], drop2=later, drop3="day,platform,campaign,cost\n")
    assert set(folder.table(spend=folder.long | {"file": "drop*.csv"}).google) == {210}


def test_files_for_different_campaigns_are_summed(folder):
    folder.write(**{f"part_{name}": rows for name, rows in folder.ads.groupby("campaign")})
    assert set(folder.table(spend=folder.long | {"file": "part_*.csv"}).google) == {210}


def test_files_with_the_same_dates_and_other_figures_need_a_setting(folder):
    folder.write(shop_de=folder.sales, shop_uk=folder.sales.assign(revenue=10))
    assert "overlap: sum" in folder.refusal(sales={"file": "shop_*.csv"})
    summed = folder.table(sales={"file": "shop_*.csv", "overlap": "sum"})
    assert list(summed.outcome) == list(folder.sales.revenue + 10)


def test_a_correction_of_old_weeks_is_not_ignored(folder):
    folder.write(s1=folder.sales, s2=folder.sales[4:6].assign(revenue=1))
    assert "overlap: by_name" in folder.refusal(sales={"file": "s?.csv"})
    assert list(folder.table(sales={"file": "s?.csv", "overlap": "by_name"}).outcome[4:6]) == [1, 1]


def test_two_currencies_are_never_added_up(folder):
    folder.write(ads=folder.ads.assign(currency=folder.ads.platform.map({"google": "EUR", "meta": "USD"})))
    assert '"EUR", "USD"' in folder.refusal(spend=folder.long)
    sources = [
        folder.long | {"where": {"currency": code}, "scale": rate}
        for code, rate in (("EUR", 1), ("USD", 0.5))
    ]
    assert set(folder.table(spend=sources).meta) == {17.5}


def test_the_same_spend_in_two_sources_is_refused(folder):
    assert "count twice" in folder.refusal(spend=[folder.long, folder.long])


def test_spend_joined_onto_every_products_row_is_not_multiplied(folder):
    both = folder.sales.merge(folder.media)
    folder.write(sales=pd.concat([both.assign(product="a"), both.assign(product="b", revenue=5)]))
    spend = folder.wide | {"file": "sales.csv"}
    assert "repeats: once" in folder.refusal(spend=spend)
    assert list(folder.table(spend=spend | {"repeats": "once"}).tv) == list(folder.media.tv)


def test_rows_called_all_are_totals_only_if_they_add_up(folder):
    parts = [folder.sales.assign(product=name) for name in ("a", "b")]
    folder.write(
        sales=pd.concat([*parts, folder.sales.assign(product="All", revenue=2 * folder.sales.revenue)])
    )
    assert list(folder.table().outcome) == list(2 * folder.sales.revenue)
    folder.write(sales=pd.concat([*parts, folder.sales.assign(product="All Bran", revenue=1)]))
    assert list(folder.table().outcome) == pytest.approx(list(2 * folder.sales.revenue + 1))
    assert 'summed over "product"' in folder.notices()


def test_the_date_of_an_export_does_not_make_its_rows_new(folder):
    folder.write(drop1=folder.ads[:210].assign(report_date="2024-03-11"))
    folder.write(drop2=folder.ads[189:].assign(report_date="2024-05-20"))
    assert set(folder.table(spend=folder.long | {"file": "drop*.csv"}).google) == {210}

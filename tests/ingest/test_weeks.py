"""Which weeks are modelled, and what a gap means."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from mmm_pipeline.config import Settings


def shifted(frame, days):
    return frame.assign(week=pd.to_datetime(frame.week) + pd.Timedelta(days=days))


def test_blank_spend_before_a_launch_is_zero_with_a_notice(folder):
    folder.media.loc[:4, "tv"] = np.nan
    folder.write(media=folder.media)
    assert list(folder.table().tv) == list(folder.media.tv.fillna(0))
    assert '"tv" before 2024-02-05' in folder.notices()


def test_one_blank_in_a_running_channel_is_refused(folder):
    folder.media.loc[7, "tv"] = np.nan
    assert 'media.csv, row 9, column "tv"' in folder.write(media=folder.media).refusal()
    assert folder.table(spend=folder.wide | {"missing": "zero"}).tv[7] == 0


def test_blanks_between_flights_are_zero_with_a_notice(folder):
    folder.media.loc[folder.media.index % 4 > 0, "tv"] = np.nan
    assert list(folder.write(media=folder.media).table().tv) == list(folder.media.tv.fillna(0))
    assert 'blank spend of "tv" counts as zero' in folder.notices()


def test_a_missing_drop_of_spend_is_refused(folder):
    folder.write(ads=folder.ads[~folder.ads.day.between("2024-02-05", "2024-02-11")])
    assert "no spend row for the day of 2024-02-05" in folder.refusal(spend=folder.long)


@pytest.mark.parametrize(
    "damage", [lambda sales: sales.drop(7), lambda sales: sales.assign(revenue=sales.revenue.drop(7))]
)
def test_a_gap_in_sales_is_refused_with_the_setting_that_excludes_it(folder, damage):
    assert "exclude_weeks: [2024-02-19]" in folder.write(sales=damage(folder.sales)).refusal()
    panel = folder.read(exclude_weeks=["2024-02-21"]).panel
    assert list(np.flatnonzero(panel.excluded)) == [7]
    assert list(panel.to_frame().tv) == list(folder.media.tv)


def test_a_missing_day_of_sales_is_refused_but_a_shop_may_close_on_sundays(folder):
    daily = pd.DataFrame({"week": folder.days, "revenue": 10})
    assert "missing for the day of 2024-01-11" in folder.write(sales=daily.drop(10)).refusal()
    assert list(folder.write(sales=daily[daily.index % 7 != 6]).table().outcome) == [60] * 20


def test_blank_sales_beside_planned_spend_end_the_period(folder):
    folder.sales.loc[17:, "revenue"] = np.nan
    assert len(folder.write(sales=folder.sales).table()) == 17


def test_weeks_that_one_export_lacks_are_left_out_with_a_notice(folder):
    folder.write(ads=folder.ads[folder.ads.day < "2024-05-06"])
    both = [folder.wide, folder.long]
    assert len(folder.table(spend=both)) == 18
    assert "last 2 weeks of data, since ads.csv stops on 2024-05-05" in folder.notices(spend=both)
    assert list(folder.table(spend=[folder.wide, folder.long | {"ended": True}]).meta[-3:]) == [35, 0, 0]


def test_a_platform_that_is_late_within_a_file_does_not_become_zero_spend(folder):
    folder.write(ads=folder.ads[(folder.ads.day < "2024-05-06") | (folder.ads.platform == "google")])
    assert list(folder.table(spend=folder.long).meta) == [35] * 18
    assert len(folder.table(spend=folder.long | {"ended": "meta"})) == 20


def test_a_channel_that_ended_long_ago_is_zero_with_a_notice(folder):
    folder.write(ads=folder.ads[(folder.ads.day < "2024-03-11") | (folder.ads.platform == "google")])
    assert list(folder.table(spend=folder.long).meta) == [35] * 10 + [0] * 10
    assert '"meta" after the week of 2024-03-04' in folder.notices(spend=folder.long)


def test_an_unfinished_week_is_left_out_with_a_notice(folder):
    folder.write(ads=folder.ads[folder.ads.day <= "2024-05-15"])
    assert list(folder.table(spend=folder.long).meta) == [35] * 19
    assert "The last week is unfinished" in folder.notices(spend=folder.long)


def test_sunday_and_monday_weeks_name_both_files_and_the_setting(folder):
    message = folder.write(media=shifted(folder.media, -1)).refusal()
    assert all(part in message for part in ("media.csv", "sales.csv", "week_label: end", "spread: true"))
    spread = folder.table(spend=folder.wide | {"spread": True}).tv
    assert spread[0] == pytest.approx(folder.media.tv[0] * 6 / 7 + folder.media.tv[1] / 7)


def test_weeks_may_be_labelled_by_their_last_day(folder):
    clean = folder.read().panel.fingerprint
    folder.write(media=shifted(folder.media, 6))
    assert folder.read(spend=folder.wide | {"week_label": "end"}).panel.fingerprint == clean


def test_a_week_dated_on_the_wrong_day_is_named(folder):
    folder.write(media=folder.media.replace("2024-02-05", "2024-02-06"))
    assert 'row 7, column "week": 2024-02-06 is a Tuesday' in folder.refusal()


def test_days_roll_up_from_the_stated_week_start(folder):
    folder.write(
        sales=pd.DataFrame({"week": folder.days, "revenue": range(140), "price": range(100, 240), "mails": 2})
    )
    controls = ["price", {"mails": {"column": "mails", "rollup": "sum"}}]
    first = folder.table(sales={"controls": controls}, spend=folder.long, week_start="Sunday").iloc[0]
    assert (str(first.week.date()), first.outcome, first.mails) == ("2024-01-07", sum(range(6, 13)), 14)
    assert first.price == pytest.approx(109)


def test_monthly_spend_is_refused_unless_it_is_spread(folder):
    folder.write(media="week,tv,radio\n" + "".join(f"2024-0{month},310,0\n" for month in range(1, 6)))
    assert "its rows are months" in folder.refusal()
    tv = folder.table(spend=folder.wide | {"spread": True}).tv
    assert [tv[0], tv[4]] == pytest.approx([70, 30 + 4 * 310 / 29])


def test_refunds_stay_in_the_panel_under_a_stated_rule(folder):
    folder.media.loc[3, "tv"], folder.sales.loc[5, "revenue"] = -120, -50
    table = folder.write(media=folder.media, sales=folder.sales).table()
    assert (table.tv[3], table.outcome[5]) == (-120, -50)
    assert "negative spend in the week of 2024-01-22" in folder.notices()
    assert "negative in the week of 2024-02-05, and are used as they are" in folder.notices()


def test_a_rolling_window_keeps_the_latest_weeks_and_ignores_older_gaps(folder):
    table = folder.write(sales=folder.sales.drop(2)).table(window_weeks=13)
    assert list(table.outcome) == list(folder.sales.revenue[7:])


@pytest.mark.parametrize(
    ("as_of", "weeks"), [(date(2024, 3, 10), 10), (date(2024, 3, 16), 10), (date(2030, 1, 1), 20)]
)
def test_as_of_sees_only_weeks_that_were_over(folder, as_of, weeks):
    table = folder.table(as_of=as_of, spend=[folder.wide, folder.long])
    assert list(table.outcome) == list(folder.sales.revenue[:weeks])


def test_sources_without_a_common_week_say_why(folder):
    assert "media.csv starts on 2024-12-30" in folder.write(media=shifted(folder.media, 364)).refusal()
    assert "no figures up to" in folder.refusal(as_of=date(2020, 1, 1))


def test_rows_four_weeks_apart_are_not_taken_for_weeks_unasked(folder):
    assert "period: week" in folder.write(media=folder.media[::4]).refusal()
    tv = folder.table(spend=folder.wide | {"period": "week"}).tv
    assert list(tv[:5]) == [folder.media.tv[0], 0, 0, 0, folder.media.tv[4]]


@pytest.mark.parametrize(
    "written",
    [
        "2024-02-07 to 2024-03-04",
        "2024-02-07..2024-03-04",
        "2024-02-07 - 2024-03-04",
        "2024-02-07/2024-03-04",
        {"start": "2024-02-07", "end": "2024-03-04"},
        [{"from": "2024-02-07", "to": "2024-02-29"}, "2024-03-04"],
        [["2024-02-07", "2024-03-04"]],
    ],
)
def test_an_excluded_range_needs_neither_sales_nor_spend(folder, written):
    cut = range(5, 10)
    folder.write(sales=folder.sales.assign(price=range(20)).drop(cut), media=folder.media.drop(cut))
    reading = folder.read(sales={"controls": "price"}, exclude_weeks=written)
    assert list(np.flatnonzero(reading.panel.excluded)) == list(cut)
    assert not reading.notices
    assert Settings.model_validate_json(reading.settings.model_dump_json()) == reading.settings


def test_a_long_gap_is_refused_with_one_range_that_mends_it(folder):
    folder.write(sales=folder.sales.drop([2, *range(5, 10)]))
    assert "exclude_weeks: [2024-01-15, 2024-02-05 to 2024-03-04]" in folder.refusal()
    assert folder.read(exclude_weeks=["2024-01-15", "2024-02-05 to 2024-03-04"]).panel.excluded.sum() == 6
    assert "ends (2024-01-01) before it starts" in folder.refusal(exclude_weeks="2024-03-04 to 2024-01-01")


def test_an_excluded_gap_does_not_excuse_other_missing_spend(folder):
    folder.write(media=folder.media.drop([2, 5, 6, 7, 8, 15]))
    assert "no spend row for the week of 2024-01-15" in folder.refusal(exclude_weeks="2024-02-05..2024-02-26")


@pytest.mark.parametrize("settings", [{"window_weeks": 14}, {"start": "2024-02-12"}])
def test_spend_before_the_modelled_weeks_is_kept_to_carry_into_them(folder, settings):
    folder.write(media=folder.media.assign(grps=folder.media.tv / 7))
    spend = [folder.wide | {"exposure": {"tv": "grps"}}, folder.long]
    whole, window = folder.read(spend=spend).panel, folder.read(spend=spend, **settings).panel
    assert whole.earlier_exposure is None
    np.testing.assert_array_equal(window.earlier_exposure, whole.exposure[:6])
    assert window.fingerprint == whole.select_weeks(slice(6, None)).fingerprint


def test_spend_from_before_the_sales_carries_in_by_whole_weeks_and_a_gap_in_it_is_zero(folder):
    folder.write(sales=folder.sales[4:], ads=folder.ads[6:].query("not '2024-01-15' <= day <= '2024-01-21'"))
    earlier = folder.read(spend=folder.long).panel.earlier_exposure
    assert earlier[:, 0].tolist() == [[210, 35], [0, 0], [210, 35]]

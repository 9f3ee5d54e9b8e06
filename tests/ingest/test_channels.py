"""Channels, geos and controls."""

import numpy as np
import pandas as pd
import pytest


def campaigns(folder, channels):
    return folder.long | {"channel_column": "campaign", "channels": channels}


def by_geo(frame, **sizes):
    numbers = frame.columns.drop("week")
    return pd.concat(
        frame.assign(region=geo, **{name: frame[name] * size for name in numbers})
        for geo, size in sizes.items()
    )


def test_an_exact_name_beats_a_pattern_and_an_earlier_pattern_a_later(folder):
    table = folder.table(spend=campaigns(folder, {"a": "re:^(b|g)", "other": "*", "brand": "BRAND"}))
    assert table.loc[0, ["brand", "a", "other"]].tolist() == [70, 140, 35]


def test_brackets_in_a_campaign_name_are_not_a_pattern(folder):
    folder.write(ads=folder.ads.replace("Brand", "[UK] Brand?"))
    assert set(folder.table(spend=campaigns(folder, {"uk": "[UK] *"})).uk) == {70}


def test_a_campaign_can_move_to_another_channel_on_a_date(folder):
    rules = {
        "video": {"match": "Reach", "start": "2024-03-11"},
        "social": "Reach",
        "search": ["Brand", "Generic"],
    }
    table = folder.table(spend=campaigns(folder, rules) | {"ended": "social"})
    assert (list(table.social), list(table.video)) == ([35] * 10 + [0] * 10, [0] * 10 + [35] * 10)


def test_spend_that_maps_to_nothing_is_reported(folder):
    reading = folder.read(spend=campaigns(folder, {"search": ["Brand", "Generik"]}))
    notices = "\n".join(reading.notices)
    assert "spend of 3,500 maps to no channel" in notices
    assert 'Did you mean "Generic"?' in notices
    assert {check.check: check.status for check in reading.checks}["unmapped_spend"] == "review"


def test_spend_without_a_channel_is_refused(folder):
    folder.ads.loc[5, "platform"] = ""
    assert 'row 7, column "platform"' in folder.write(ads=folder.ads).refusal(spend=folder.long)


def test_spellings_of_one_channel_are_one_channel(folder):
    folder.ads.loc[:100, "platform"] = folder.ads.platform.str.upper()
    assert folder.write(ads=folder.ads).read(spend=folder.long).panel.channels == ("google", "meta")


def test_columns_merge_into_one_channel_but_never_count_twice(folder):
    merged = folder.table(spend=folder.wide | {"channels": {"offline": ["tv", "radio"]}})
    assert list(merged.offline) == list(folder.media.tv + folder.media.radio)
    assert "count twice" in folder.refusal(spend=folder.wide | {"channels": {"a": "tv", "b": "TV"}})


@pytest.mark.parametrize("name", ["week", "Geo", "outcome"])
def test_a_channel_cannot_take_the_name_of_a_panel_column(folder, name):
    assert "Give it another" in folder.refusal(spend=folder.wide | {"channels": {name: "tv"}})


def test_too_many_channels_are_refused(folder):
    folder.write(ads=folder.ads.assign(platform=[f"c{row}" for row in range(420)]))
    assert "420 channels are past the limit" in folder.refusal(spend=folder.long)


def test_exposure_reach_and_organic_channels(folder):
    folder.write(media=folder.media.assign(grps=3, people=100, often=2.5, sends=40))
    delivery = {"exposure": {"radio": "grps"}, "reach": {"tv": "people"}, "frequency": {"tv": "often"}}
    panel = folder.read(spend=folder.wide | delivery | {"organic": {"email": "sends"}}).panel
    assert (panel.channels, panel.organic) == (("email", "radio", "tv"), ("email",))
    np.testing.assert_array_equal(panel.exposure[0, 0], [40, 3, 100])
    np.testing.assert_array_equal(panel.frequency[0, 0], [np.nan, np.nan, 2.5])
    assert not panel.spend[..., 0].any()


def test_a_long_file_can_hold_exposure_and_an_organic_channel(folder):
    folder.write(
        ads=folder.ads.assign(views=100, cost=folder.ads.cost.where(folder.ads.platform == "google"))
    )
    table = folder.table(spend=folder.long | {"exposure": "views", "organic": ["meta"]})
    assert table.loc[0, ["google", "google_exposure", "meta"]].tolist() == [210, 1400, 700]


def test_daily_reach_is_refused(folder):
    folder.write(ads=folder.ads.assign(people=9, often=2))
    assert "reach by day" in folder.refusal(spend=folder.long | {"reach": "people", "frequency": "often"})


def test_the_outcome_may_be_a_product(folder):
    folder.write(sales=folder.sales.assign(orders=[0] + [3] * 19, value=[None] + [2.5] * 19))
    assert (
        list(folder.table(sales={"outcome": "orders", "outcome_times": "value"}).outcome) == [0] + [7.5] * 19
    )


def test_no_and_na_are_geos(folder):
    folder.write(sales=by_geo(folder.sales, NO=1, NA=2), media=by_geo(folder.media, na=3, NO=1))
    panel = folder.read(sales={"geo": "region"}, spend=folder.wide | {"geo": "region"}).panel
    assert panel.geos == ("NA", "NO")
    assert list(panel.spend[0, :, 1]) == pytest.approx([3 * folder.media.tv[0], folder.media.tv[0]])


def test_national_spend_is_shared_by_population_when_asked(folder):
    folder.write(sales=by_geo(folder.sales, a=1, b=1).assign(people=[1] * 20 + [3] * 20))
    sales = {"geo": "region", "population": "people"}
    assert "national: true" in folder.refusal(sales=sales)
    panel = folder.read(sales=sales, spend=folder.wide | {"national": True}).panel
    assert list(panel.population) == [1, 3]
    assert list(panel.spend[0, :, 1]) == pytest.approx([folder.media.tv[0] / 4, folder.media.tv[0] * 3 / 4])


def test_spend_in_an_unknown_geo_is_refused_until_it_is_renamed(folder):
    folder.write(sales=by_geo(folder.sales, North=1, South=1), media=by_geo(folder.media, Nord=1))
    settings = {"sales": {"geo": "region"}, "spend": folder.wide | {"geo": "region"}}
    assert 'Did you mean "North"?' in folder.refusal(**settings)
    settings["spend"]["geo_names"] = {"Nord": "North"}
    assert list(folder.read(**settings).panel.spend[0, :, 1]) == [folder.media.tv[0], 0]


def test_a_geo_that_lacks_a_week_of_sales_is_named(folder):
    folder.write(sales=by_geo(folder.sales, a=1, b=1).reset_index(drop=True).drop(25))
    message = folder.refusal(sales={"geo": "region"}, spend=folder.wide | {"national": True})
    assert "missing for the week of 2024-02-05 in b" in message


def test_text_controls_become_indicators(folder):
    folder.write(
        sales=folder.sales.assign(event=["fair", "strike"] + ["na"] * 18, promo=["Yes"] + ["no"] * 19)
    )
    table = folder.table(sales={"controls": ["promo", "event"]})
    assert table.loc[:2, ["event_fair", "event_strike", "promo"]].to_numpy().tolist() == [
        [1, 0, 1],
        [0, 1, 0],
        [0, 0, 0],
    ]


def test_a_typo_in_a_numeric_control_is_refused_rather_than_made_a_category(folder):
    folder.write(sales=folder.sales.assign(price=["9.99"] * 19 + ["9.9o"]))
    assert '"9.9o" is not a number' in folder.refusal(sales={"controls": "price"})


def test_controls_from_their_own_file_are_filled_only_when_asked(folder):
    folder.write(prices=pd.DataFrame({"week": folder.weeks, "price": range(20)}).drop([5, 19]))
    source = {"file": "prices.csv", "date": "week", "controls": "price"}
    assert '"price" has no value in the week of 2024-02-05' in folder.refusal(controls=source)
    for fill, expected in (("previous", [4, 18]), ("zero", [0, 0])):
        assert list(folder.table(controls=source | {"missing_controls": fill}).price[[5, 19]]) == expected


def test_a_monthly_control_holds_through_its_month(folder):
    folder.write(
        index="month,cpi\n" + "".join(f"2024-0{month}-01,{100 + 7 * month}\n" for month in range(1, 6))
    )
    cpi = folder.table(controls={"file": "index.csv", "date": "month", "controls": "cpi"}).cpi
    assert list(cpi[3:6]) == pytest.approx([107, 111, 114])


def test_a_geo_whose_spend_is_late_does_not_become_zero_spend(folder):
    folder.write(sales=by_geo(folder.sales, a=1, b=1), media=by_geo(folder.media, a=1, b=1)[:-2])
    assert len(folder.read(sales={"geo": "region"}, spend=folder.wide | {"geo": "region"}).panel.weeks) == 18


def test_a_blank_cost_among_other_campaigns_is_noticed(folder):
    folder.write(ads=folder.ads.assign(cost=folder.ads.cost.drop(30)))
    assert 'some rows of "google" in 1 day' in folder.notices(spend=folder.long)


def test_a_control_without_any_value_is_refused(folder):
    folder.write(sales=folder.sales.assign(price=None))
    assert "blank in every row" in folder.refusal(sales={"controls": "price"})

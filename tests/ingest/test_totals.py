"""A row that adds up others is a total, whatever its label. Campaigns that only spend alike are not."""

import numpy as np
import pandas as pd
import pytest

SOURCE = {"file": "ads*.csv", "date": "day", "channels": {"ads": "cost"}}
LABELS = ["", "Summe", "All", "Összesen"]


def campaigns(folder, count=3, seed=0):
    rows = pd.MultiIndex.from_product([folder.days, list("ABCDE")[:count]], names=["day", "campaign"])
    cost = np.random.default_rng(seed).uniform(50, 150, len(rows)).round(2)
    return rows.to_frame(index=False).assign(cost=cost)


def summary(rows, label):
    return pd.DataFrame({"day": [rows.day.min()], "campaign": label, "cost": round(rows.cost.sum(), 2)})


def by_date(rows, label):
    return rows.groupby("day", as_index=False).cost.sum().round(2).assign(campaign=label)


def undated(rows, label):
    return summary(rows, label).assign(day="")


def spend(folder, **settings):
    return folder.read(spend=SOURCE | settings).panel.spend.sum()


@pytest.mark.parametrize("label", LABELS)
@pytest.mark.parametrize("kinds", [[summary], [by_date], [undated], [by_date, summary, undated]])
@pytest.mark.parametrize("files", [[(0, 420)], [(0, 150), (129, 300), (279, 420)]], ids=["file", "glob"])
def test_a_row_that_adds_up_the_others_is_left_out(folder, label, kinds, files):
    rows = campaigns(folder)
    for number, (first, last) in enumerate(files):
        part = rows[first:last]
        folder.write(**{f"ads{number or ''}": pd.concat([*(kind(part, label) for kind in kinds), part])})
    assert spend(folder) == pytest.approx(rows.cost.sum())


@pytest.mark.parametrize("label", ["", "Konto"])
def test_each_weekly_export_may_have_its_summary(folder, label):
    rows = campaigns(folder, 2).query("day in @folder.weeks")
    (folder.path / "ads.csv").unlink()
    folder.write(**{f"ads{day}": pd.concat([summary(own, label), own]) for day, own in rows.groupby("day")})
    assert spend(folder) == pytest.approx(rows.cost.sum())


def test_subtotals_of_some_campaigns_or_of_each_are_left_out(folder):
    rows = campaigns(folder, 5)
    of_each = [undated(own, name) for name, own in rows.groupby("campaign")]
    folder.write(ads=pd.concat([rows, by_date(rows[rows.campaign < "C"], "Search"), *of_each]))
    assert spend(folder) == pytest.approx(rows.cost.sum())


def test_a_total_is_known_though_filters_leave_out_its_parts(folder):
    rows = campaigns(folder)
    folder.write(ads=pd.concat([summary(rows, ""), by_date(rows, "Konto"), rows]))
    assert spend(folder, where_not={"campaign": "A"}) == pytest.approx(rows.cost[rows.campaign != "A"].sum())
    assert spend(folder, where={"campaign": "Konto"}) == pytest.approx(rows.cost.sum())


@pytest.mark.parametrize("kind", [summary, by_date])
def test_a_summary_that_counts_deleted_campaigns_is_refused_until_it_is_dropped(folder, kind):
    rows = campaigns(folder)
    folder.write(ads=pd.concat([kind(rows.assign(cost=1.04 * rows.cost), ""), rows]))
    assert "ads.csv, row 2: this row looks like a total" in folder.refusal(spend=SOURCE)
    assert spend(folder, total_rows="drop") == pytest.approx(rows.cost.sum())


@pytest.mark.parametrize(
    "shares",
    [
        {"A": 1, "B": 1},
        {"A": 0.5, "B": 0.3, "C": 0.2},
        {"A": 2, "B": 1, "C": 1},
        {"A": 1, "B": 1, "C": 1, "D": 3},
    ],
)
@pytest.mark.parametrize("flat", [False, True])
def test_campaigns_that_spend_alike_are_all_kept(folder, shares, flat):
    budget = pd.Series(
        100.0 if flat else campaigns(folder, 1).cost.to_numpy(), pd.Index(folder.days, name="day")
    )
    rows = pd.concat(
        (budget * share).round(2).reset_index(name="cost").assign(campaign=name)
        for name, share in shares.items()
    )
    folder.write(ads=rows.assign(ad_group=np.where(rows.campaign == "A", "", "Shoes")))
    assert spend(folder) == pytest.approx(rows.cost.sum())


@pytest.mark.parametrize("label", ["", "All products"])
def test_a_nameless_campaign_with_the_same_lifetime_budget_is_kept(folder, label):
    first = campaigns(folder, 1)
    for costs in ((first.cost, first.cost[::-1].to_numpy()), (100, 100)):
        rows = pd.concat([first.assign(cost=costs[0]), first.assign(campaign=label, cost=costs[1])])
        assert spend(folder.write(ads=rows)) == pytest.approx(rows.cost.sum())


def test_a_geo_that_adds_up_the_others_is_no_geo(folder):
    sales = campaigns(folder).rename(columns={"day": "week", "cost": "revenue"})
    whole = sales.groupby("week", as_index=False).revenue.sum().assign(campaign="Deutschland")
    folder.write(sales=pd.concat([sales, whole]))
    panel = folder.read(sales={"geo": "campaign"}, spend=folder.wide | {"national": True}).panel
    assert panel.geos == ("A", "B", "C")


def test_the_same_money_under_other_labels_in_a_second_export_is_refused(folder):
    rows = campaigns(folder, 2)
    folder.write(ads=rows[:200], ads2=by_date(rows[140:], "Mobile"))
    assert "same sums under different labels" in folder.refusal(spend=SOURCE)


def test_a_campaigns_undated_row_is_refused_whatever_its_name(folder):
    rows = campaigns(folder).replace("A", "Total video")
    rows.loc[30, "day"] = ""
    assert 'row 32, column "day": the date is blank' in folder.write(ads=rows).refusal(spend=SOURCE)

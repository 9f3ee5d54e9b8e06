import numpy as np
import pandas as pd
import pytest
from pytest import approx

from mmm_pipeline.errors import InputError
from mmm_pipeline.experiments.counterfactual import fit_counterfactual
from tests.support.readouts import power_by_lift, published_test, simulated_tests

COST = ("--cost", "cost")


def test_time_based_regression_gives_the_published_result(public_data):
    result = published_test(public_data / "matched_markets")
    assert result.lift == approx(147_337, abs=1)
    assert result.fields["estimate"] == approx(2.947, abs=0.001)
    assert result.lift_se > 4_626  # The published error takes every day as independent.


def test_intervals_cover_and_power_is_as_predicted():
    results = simulated_tests(120, first_seed=0)
    assert 0.83 <= results["covered"].mean() <= 0.97
    assert results["placebo_alarm"].mean() < 0.1
    predicted, real = power_by_lift(results).mean()
    assert predicted == approx(real, abs=0.1)


def test_persistent_noise_gets_the_error_that_its_closed_form_gives():
    rng, control = np.random.default_rng(0), 100 + np.sin(np.arange(1028.0))
    noise = np.convolve(rng.normal(size=1127), 0.7 ** np.arange(100), "valid")
    weights = np.concatenate([np.full(1000, -28 / 1000), np.ones(28)])
    lags = np.abs(np.subtract.outer(np.arange(1028), np.arange(1028)))
    exact = np.sqrt(weights @ (0.7**lags / (1 - 0.7**2)) @ weights)
    _, se = fit_counterfactual(control + noise, control[:, None], 1000, 7, "tbr").total(28)
    assert se == approx(exact, rel=0.2)


@pytest.mark.parametrize("method", ["tbr", "synthetic"])
def test_sales_lost_in_a_holdout_are_a_positive_roas(holdout, readout, method):
    table = holdout()
    row, said = readout(table, *COST, "--method", method)
    assert (row["metric"], row["spend_low"], row["spend_high"]) == ("roas", "0", "1")
    assert float(row["estimate"]) == approx(3, abs=3 * float(row["se"]))
    assert float(row["se"]) < 0.3
    assert float(row["spend"]) == approx(28 * table["cost"][:6].sum())
    assert "Notice" not in said


def test_without_money_the_row_is_a_lift_and_says_so(holdout, readout):
    row, said = readout(holdout())
    assert (row["metric"], row["spend"]) == ("lift", "")
    assert "spend is still to be filled in" in said
    assert float(readout(holdout(), "--spend", 1000)[0]["estimate"]) == approx(float(row["estimate"]) / 1000)


def test_a_heavy_up_counts_only_the_money_above_usual_spend(holdout, readout):
    table = holdout()
    usual = table.groupby("geo")["cost"].transform("max")
    extra = 0.5 * (usual - table["cost"])
    row, _ = readout(
        table.assign(cost=usual + extra, sales=table["sales"] + 8 * extra), *COST, "--design", "heavy-up"
    )
    assert (row["spend_low"], row["spend_high"]) == ("1", "1.5")
    assert float(row["spend"]) == approx(extra.sum())
    assert float(row["estimate"]) == approx(2, abs=3 * float(row["se"]))


def test_the_cooldown_gives_the_carryover_and_the_whole_effect(holdout, readout):
    row, said = readout(holdout(0.6, 8), *COST, "--read-until", "2024-09-22")
    assert float(row["carryover"]) == approx(0.6, abs=max(3 * float(row["carryover_se"]), 0.03))
    assert float(row["estimate"]) == approx(3, abs=3 * float(row["se"]))
    assert "Notice" not in said


def test_a_read_that_stops_in_warm_up_is_warned_of(holdout, readout):
    row, said = readout(holdout(0.75), *COST)
    assert "stopped in warm-up" in said
    assert "carryover" not in row
    assert "goes on after 2024-07-28" in readout(holdout(0.6, 4), *COST)[1]


def test_a_test_that_began_before_its_stated_start_fails_the_placebo(holdout, readout):
    said = " ".join(readout(holdout(0, 4), "--start", "2024-07-22", "--end", "2024-08-11")[1].split())
    assert "just before the start" in said and "Check the start date" in said
    assert "one in ten" not in said


def test_a_date_without_hyphens_gets_a_hint(holdout, readout):
    with pytest.raises(InputError, match=r"--start: .* Write it as 2025-03-17"):
        readout(holdout(), "--start", "20240701")


def test_a_header_that_names_the_weeks_end_needs_no_label(holdout, readout):
    table = holdout()
    sundays = table["day"].dt.to_period("W").dt.end_time.dt.date
    weekly = table.drop(columns="day").groupby([sundays.rename("w/e"), "geo"]).sum().reset_index()
    row, said = readout(weekly, *COST, "--date", "w/e")
    assert row == readout(weekly, *COST, "--date", "w/e", "--week-label", "end")[0]
    assert "week_label" in said


@pytest.mark.parametrize(("label", "days"), [("start", 0), ("end", 6)])
def test_weekly_data_give_the_same_roas(holdout, readout, label, days):
    table = holdout()
    week = table["day"].dt.to_period("W").dt.start_time + pd.Timedelta(days=days)
    weekly = table.assign(day=week).groupby(["day", "geo"], as_index=False).sum()
    row, _ = readout(weekly, *COST, "--week-label", label)
    assert float(row["estimate"]) == approx(3, abs=3 * float(row["se"]))
    assert float(row["spend"]) == approx(28 * table["cost"][:6].sum())


def test_files_as_people_save_them_give_the_same_row(holdout, readout):
    table = holdout()
    clean, _ = readout(table, *COST)
    totals = table.groupby("day", as_index=False)[["sales", "cost"]].sum().assign(geo="Total")
    halves = pd.concat(
        [table.assign(product=name, sales=table["sales"] / 2, cost=table["cost"] / 2) for name in "ab"]
    )
    european = {"sep": ";", "decimal": ",", "date_format": "%d/%m/%y", "encoding": "utf-16"}
    assert readout(table.sample(frac=1, random_state=0), *COST, **european)[0] == clean
    assert readout(pd.concat([table, totals]), *COST)[0] == clean
    assert readout(halves, *COST)[0] == clean


def test_the_fingerprint_follows_the_numbers_that_were_read(holdout, readout):
    table = holdout(0, 2)
    source = readout(table)[0]["source"]
    assert readout(table[table["day"] <= "2024-07-28"])[0]["source"] == source
    table.loc[0, "sales"] += 1
    assert readout(table)[0]["source"] != source


def test_absent_sales_are_never_a_drop_to_zero(holdout, readout):
    table = holdout()
    table.loc[table["day"] == "2024-01-01", "sales"] = 0
    in_test = table["day"].between("2024-07-08", "2024-07-14")
    row, said = readout(table[~(in_test & (table["geo"] == "g9"))])
    assert row == readout(table, "--exclude", "G9")[0]
    assert "not used as controls: g9" in said
    with pytest.raises(InputError, match='treated geo "NO" has no sales on 7 dates'):
        readout(table[~(in_test & (table["geo"] == "NO"))])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--treated", "g2,G33"), 'there is no geo "G33". Did you mean "g3"'),
        (("--outcome", "sale"), 'no column "sale"'),
        (("--start", "01/07/2024"), "--start.*2025-03-17"),
        (("--end", "2024-06-01"), "is before start"),
        (("--read-until", "2024-09-01"), "the data end on 2024-07-28"),
        (("--start", "2024-01-10"), "9 days of history"),
        ((*COST, "--design", "heavy-up"), "spend more than usual"),
        ((*COST, "--spend", 5), "not both"),
        (("--spend-low", 2), "must be above spend_low"),
        (("--exclude", ",".join(f"g{i}" for i in range(6, 20))), "serve as a control"),
        (("--plot", "plot.nothing"), "cannot be written"),
    ],
)
def test_bad_options_name_their_cause(holdout, readout, options, message):
    with pytest.raises(InputError, match=message):
        readout(holdout(), *options)


def test_repeated_rows_are_refused(holdout, readout):
    table = holdout()
    with pytest.raises(InputError, match=r"row 2 and row 4202 are for the same date and geo"):
        readout(pd.concat([table, table[:1].assign(sales=5)]))


def test_the_plot_shows_the_three_stages(holdout, readout, tmp_path):
    readout(
        holdout(0.4, 4),
        *COST,
        "--read-until",
        "2024-08-25",
        "--id",
        "$a_b$ <i>",
        "--plot",
        tmp_path / "test.svg",
    )
    drawn = (tmp_path / "test.svg").read_text()
    assert all(stage in drawn for stage in ("warm-up", "plateau", "cooldown"))

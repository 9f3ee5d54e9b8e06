"""A published run's workbook, edited and passed back; adopting a plan; and looking back."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from typer.testing import CliRunner

from mmm_pipeline import Planning
from mmm_pipeline.cli.main import app
from mmm_pipeline.errors import InputError, field_of
from tests.plan.published import NAMES, published_run


@pytest.fixture(scope="module")
def planning(tmp_path_factory):
    return Planning.load(published_run(tmp_path_factory.getbasetemp())[0])


def mmm(command, planning, *arguments):
    words = [command, planning.project.folder, *arguments]
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


def edited(planning, folder, **additions):
    """The run's workbook, with an amount added to the first channel's first row on each named sheet."""
    book = openpyxl.load_workbook(planning.run.folder / "plan.xlsx")
    for title, extra in additions.items():
        header, first = list(book[title].iter_rows(max_row=2))
        first[[cell.value for cell in header].index("planned_spend")].value += extra
    book.save(folder / "plan.xlsx")
    return folder / "plan.xlsx"


@pytest.mark.parametrize(
    "additions",
    [{}, {"plan": 5000}, {"plan_months": 5000}, {"plan_weeks": 5000}, {"plan": 5000, "plan_weeks": 5000}],
)
def test_an_edit_on_any_sheet_of_the_workbook_is_used(planning, tmp_path, additions):
    path, written = edited(planning, tmp_path, **additions), planning.run.table("plan")["planned_spend"]
    wanted = written + 5000 * bool(additions) * (written.index == 0)
    assert planning.optimise(baseline=path).plan["current_spend"].tolist() == pytest.approx(wanted.tolist())
    priced = planning.price(path)
    assert priced.plan["planned_spend"].tolist() == pytest.approx(wanted.tolist())
    assert (priced.summary["gain"] > planning.run.table("plan_summary")["gain"][0] + 1) == bool(additions)


def test_edits_that_disagree_are_refused_until_a_sheet_is_named(planning, tmp_path):
    path = edited(planning, tmp_path, plan=5000, plan_weeks=9000)
    with pytest.raises(InputError, match=r'the sheet "plan" has.*--sheet'):
        planning.price(path)
    table = pd.read_csv(
        io.StringIO(mmm("plan", planning, "--calendar", path, "--sheet", "plan_weeks", "--csv"))
    )
    assert table["planned_spend"][0] == pytest.approx(planning.run.table("plan")["planned_spend"][0] + 9000)


def test_a_plan_for_later_dates_comes_back_with_them_in_every_form(planning, tmp_path):
    best = planning.optimise(start="2025-04-07", weeks=8, timing="week")
    (tmp_path / "later.xlsx").write_bytes(best.workbook(frontier=False))
    dates = {"start": "2025-04-07", "weeks": 8}
    for again in (
        planning.price(tmp_path / "later.xlsx"),
        *(planning.price(each, **dates) for each in (best.calendar, best.weeks)),
    ):
        pd.testing.assert_frame_equal(again.forecast, best.forecast)


def test_without_optimising_the_total_follows_the_amounts_that_are_set(planning):
    months = planning.price(channels={NAMES[0]: {"periods": {"2025-02": 1000}}}).months
    changed = months[months["change"].abs() > 1e-6]
    assert changed[["month", "channel", "planned_spend"]].to_numpy().tolist() == [
        ["2025-02", NAMES[0], pytest.approx(1000)]
    ]


@pytest.mark.parametrize(
    ("asked", "field"),
    [
        ({"calendar": {NAMES[0]: {"2025-02": -1}}}, ("calendar", NAMES[0])),
        ({"calendar": {"nobody": 1}}, ("calendar", "nobody")),
        ({"prices": {NAMES[0]: 115}}, ("prices", NAMES[0])),
        ({"budget": 1, "channels": {NAMES[0]: {"floor": 9}}}, ("budget",)),
    ],
)
def test_a_refusal_names_its_field(planning, asked, field):
    with pytest.raises(InputError) as refusal:
        planning.price(**asked)
    assert field_of(refusal.value.problems[0]) == field


def test_the_command_adopts_a_plan_and_shows_its_pacing(planning):
    try:
        mmm("plan", planning, "--budget", "1500000", "--goal", "12000000", "--adopt")
        assert planning.pacing()["pacing_channels"]["budget"].sum() == pytest.approx(1_500_000)
        assert "Chance of reaching €12.0M" in mmm("plan", planning, "--pacing")
        (planning.project.folder / "adopted_plan.json").write_text('{"format": 1, "run_id')
        with pytest.raises(InputError, match=r"adopted_plan\.json is damaged"):
            planning.pacing()
    finally:
        planning.drop_adopted()
    assert planning.pacing() == {}


def test_every_view_of_the_past_gives_each_channel_the_same_total(planning):
    run, keys = planning.run, ["model", "channel"]
    total = run.table("roas").set_index(keys).sort_index()[["spend", "contribution"]]
    for _, periods in run.table("roas_periods").groupby("unit"):
        pd.testing.assert_frame_equal(periods.groupby(keys)[["spend", "contribution"]].sum(), total)
    parts = run.table("decomposition")
    assert parts.query("kind == 'channel'").groupby(["model", "part"])[
        "value"
    ].sum().tolist() == pytest.approx(total["contribution"].tolist())
    assert parts.groupby(["model", "week"])["value"].sum()["naive"].tolist() == pytest.approx(
        planning.panel.outcome[:, 0]
    )
    whole = planning.look_back(f"{planning.panel.first_day} to {planning.panel.last_day}")
    columns = ["roas", "roas_low", "roas_high"]
    assert whole[columns].to_numpy() == pytest.approx(
        run.table("roas").query("model == 'calibrated'")[columns].to_numpy()
    )


def test_the_parts_of_a_change_add_up_to_it_and_agree_with_the_periods(planning):
    due_to, panel = planning.run.table("due_to"), planning.panel
    sales = pd.Series(panel.outcome[:, 0], panel.weeks)
    contribution = (
        planning.run.table("roas_periods")
        .query("model == 'calibrated'")
        .set_index(["period", "channel"])["contribution"]
    )
    assert {"2024-Q3", "2024-07"} <= set(due_to["period"])
    for period, parts in due_to.groupby("period"):
        before = period.replace("2024", "2023")
        now, then = (
            sales[pd.Period(each).start_time : pd.Period(each).end_time] for each in (period, before)
        )
        change = now.sum() - then.sum()
        assert parts["change"].sum() == pytest.approx(change)
        channels = parts.query("kind == 'channel'")["change"]
        assert channels.tolist() == pytest.approx((contribution[period] - contribution[before]).tolist())
    doubtful = due_to.query("kind in ('control', 'baseline', 'noise') and change != 0")
    assert (
        (doubtful["change_low"] < doubtful["change"]) & (doubtful["change"] < doubtful["change_high"])
    ).all()


def test_the_command_looks_back_on_any_dates(planning):
    table = pd.read_csv(
        io.StringIO(mmm("roas", planning, "--period", "2024-03-04 to 2024-03-17", "--due-to", "--csv"))
    )
    weeks = np.flatnonzero(planning.panel.weeks.isin(pd.to_datetime(["2024-03-04", "2024-03-11"])))
    assert table["change"].sum() == pytest.approx(
        (planning.panel.outcome[weeks] - planning.panel.outcome[weeks - 52]).sum()
    )
    with pytest.raises(InputError, match="no week in 2019"):
        mmm("roas", planning, "--period", "2019")

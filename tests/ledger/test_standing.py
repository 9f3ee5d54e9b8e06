import json
from dataclasses import replace
from datetime import date

import pytest

from mmm_pipeline.errors import InputError
from mmm_pipeline.ledger.history import read_history

LATER = {"start": "2025-01-06", "end": "2025-02-02"}
UNDATED = {"start": None, "end": None}


def statuses(ledger):
    return list(ledger.table["status"])


def verdicts(ledger):
    return {check.check: check for check in ledger.checks if check.status != "pass"}


def scaled(panel, weeks, factor):
    spend = panel.spend.copy()
    spend[weeks, :, 0] *= factor
    return replace(panel, spend=spend)


@pytest.mark.parametrize(
    ("row", "status"),
    [
        ({"status": "Retired"}, "retired"),
        ({"read_until": "2025-06-30"}, "pending"),
        ({"start": "2023-12-31"}, "out of window"),
        ({"outcome": "signups"}, "another outcome"),
        ({"known_on": "2025-07-02"}, "not yet known"),
    ],
)
def test_a_row_that_is_left_out_says_why(read, row, status):
    ledger = read(
        row, {"channel": "search", "outcome": "Revenue", "read_until": "2025-06-29"}, as_of=date(2025, 7, 1)
    )
    assert [anchor.id for anchor in ledger.live] == ["b"]
    assert statuses(ledger) == [status, "live"]
    assert status in ledger.table["reason"][0]


def test_age_counts_from_the_last_week_of_data(read):
    assert read({"start": "2025-05-05", "end": "2025-06-01"}).table["age_weeks"][0] == 4


def test_the_latest_readout_supersedes_wherever_its_row_is(read):
    ledger = read({"experiment": "q2", "read_until": "2024-08-11"}, {"experiment": "Q2"})
    assert statuses(ledger) == ["live", "superseded"]
    assert "superseded by a" in ledger.table["reason"][1]


def test_the_cells_of_one_study_on_different_channels_all_count(read):
    assert statuses(read({"experiment": "q2"}, {"experiment": "q2", "channel": "search"})) == ["live", "live"]


def test_an_earlier_readout_counts_until_the_later_one_can(read):
    first = {"experiment": "q2", "known_on": "2024-07-20"}
    assert statuses(read(first, {"experiment": "q2", "read_until": "2025-08-01"})) == ["live", "pending"]
    second = {"experiment": "q2", "known_on": "2024-09-01"}
    assert statuses(read(first, second, as_of=date(2024, 8, 1))) == ["live", "not yet known"]
    assert statuses(read(second, first)) == ["live", "superseded"]


@pytest.mark.parametrize(
    "rows",
    [
        ({}, {"metric": "lift", "estimate": 60_000, "se": 12_000, "spend": 30_000}),
        ({}, {"channel": "TV", "estimate": 1.4, "start": "2024-06-05", "end": "2024-06-30"}),
        (UNDATED, UNDATED | {"metric": "cpa", "estimate": 0.5, "se": 0.1}),
        ({"geos": "north+south"}, {"geos": "South"}),
    ],
)
def test_one_test_under_two_names_is_refused_with_both_ids(read, rows):
    with pytest.raises(InputError, match=r'"b" and "a".*double counting'):
        read(*rows)


@pytest.mark.parametrize(
    "rows",
    [
        ({}, LATER),
        ({}, {"channel": "tv+search"}),
        ({"geos": "north"}, {"geos": "south"}),
        ({}, {"spend_low": 1, "spend_high": 1.5, "estimate": 1.1}),
        (UNDATED, UNDATED | {"estimate": 2.6}),
    ],
)
def test_tests_that_differ_in_time_place_or_design_all_count(read, rows):
    assert len(read(*rows).live) == 2


def test_a_clearly_negative_result_fails_until_a_person_confirms_it(read):
    slip = {"metric": "lift", "estimate": -60_000, "se": 10_000, "spend": 30_000}
    check = verdicts(read(slip))["anchor_sign"]
    assert check.status == "fail"
    assert "sales lost in a holdout are a positive result" in check.detail
    confirmed = read(slip | {"confirmed": "Yes"})
    assert not verdicts(confirmed)
    assert confirmed.live[0].estimate == -60_000


@pytest.mark.parametrize("estimate", [0, -200, 200])
def test_a_result_near_zero_passes(read, estimate):
    assert not verdicts(read({"metric": "lift", "estimate": estimate, "se": 500, "spend": 30_000}))


@pytest.mark.parametrize(
    "row",
    [
        {"estimate": 60_000, "se": 12_000},
        {"estimate": 200, "se": 40},
        {"metric": "lift", "estimate": 60, "se": 12, "spend": 30_000},
        {"metric": "lift", "estimate": 60_000, "se": 12_000, "spend": 30},
        {"metric": "cpa", "estimate": 500, "se": 100},
    ],
)
def test_a_slip_of_units_fails(read, row):
    assert verdicts(read(row))["anchor_units"].status == "fail"


@pytest.mark.parametrize(
    "row",
    [
        {"metric": "lift", "estimate": 60, "se": 45, "spend": 30_000},
        {"metric": "lift", "estimate": 4.0, "se": 2.2, "spend": 30_000},
        {"metric": "lift", "estimate": -3, "se": 20, "spend": 30_000},
        {"estimate": 275, "se": 200},
        {"se": None, "confidence": 0.05},
    ],
)
def test_a_slip_of_units_fails_though_the_result_is_not_significant(read, row):
    assert verdicts(read(row))["anchor_units"].status == "fail"
    assert not verdicts(read(row | {"confirmed": "yes"}))


def test_an_accepted_result_stays_accepted_until_its_figures_change(read):
    slip = {"id": "tv", "estimate": 275, "se": 54}
    accepted = read(slip).live
    assert not verdicts(read(slip | {"notes": "checked"}, accepted=accepted))
    assert "anchor_units" in verdicts(read(slip | {"estimate": 2750}, accepted=accepted))
    other = {"id": "tv 2", "estimate": 300, "se": 60} | LATER
    assert '"tv"' not in verdicts(read(slip, other, accepted=accepted))["anchor_units"].detail


def test_a_wrong_spend_holds_a_run_only_where_the_fit_uses_it(read):
    lift = {"metric": "lift", "estimate": 60_000, "se": 12_000}
    assert verdicts(read(lift | {"spend": 5_000}))["anchor_spend"].status == "fail"
    assert verdicts(read(lift | {"spend": 60_000}))["anchor_spend"].status == "fail"
    assert verdicts(read(lift | {"spend": 15_000}))["anchor_spend"].status == "review"
    assert verdicts(read({"spend": 5_000}))["anchor_spend"].status == "review"


def test_spend_that_disagrees_with_the_files_is_flagged(read, geo_panel):
    assert not verdicts(read({"spend": 31_000}))
    assert "60,000" in verdicts(read({"spend": 60_000}))["anchor_spend"].detail
    assert "fill in geos" in verdicts(read({"spend": 6_000}))["anchor_spend"].detail
    assert not verdicts(read({"spend": 6_000, "geos": "north"}))
    assert not verdicts(read({"spend": 6_000, "geos": "NO"}, panel=geo_panel))
    assert "anchor_spend" in verdicts(read({"spend": 6_000, "geos": "west"}, panel=geo_panel))


def test_a_pause_on_record_must_be_declared(read, panel):
    paused = scaled(panel, slice(22, 28), 0)
    assert not verdicts(read({"recorded": "low", "spend": 30_000}, panel=paused))
    for row in ({}, {"start": "2024-06-01", "end": "2024-07-16"}):
        with pytest.raises(InputError, match="set recorded to low"):
            read(row, panel=paused)


def test_data_that_contradict_recorded_get_a_message(read, panel):
    assert "looks like usual" in verdicts(read({"recorded": "low"}))["anchor_recorded"].detail
    heavy, arms = scaled(panel, slice(22, 28), 1.6), {"spend_low": 1, "spend_high": 1.6}
    assert "looks like high" in verdicts(read(arms, panel=heavy))["anchor_recorded"].detail
    assert not verdicts(read(arms | {"recorded": "high"}, panel=heavy))


def test_a_channel_that_runs_in_flights_is_not_taken_for_a_paused_one(read, panel):
    flights = scaled(panel, [week for week in range(78) if week % 8 >= 4], 0.05)
    assert not verdicts(read({"start": "2024-05-20", "end": "2024-06-16"}, panel=flights))


def test_an_undated_anchor_keeps_the_period_of_its_first_use(read, panel):
    first = panel.select_weeks(slice(60))
    period = (first.first_day, first.last_day)
    assert read(UNDATED, panel=first.select_weeks(slice(50))).live[0].averaged_over != period
    read(UNDATED, panel=first.select_weeks(slice(40)), record=True, as_of=date(2024, 10, 7))
    assert read(UNDATED, panel=first, record=True).live[0].averaged_over == period
    assert read(UNDATED | {"se": 0.5}, record=True).live[0].averaged_over == period
    assert read(UNDATED, panel=panel.select_weeks(slice(10, None))).live[0].averaged_over == (
        date(2024, 3, 11),
        period[1],
    )
    assert statuses(read(UNDATED, panel=panel.select_weeks(slice(40, None)))) == ["out of window"]


def test_history_keeps_every_revision_and_only_grows(read, project):
    path, stored = project.state / "anchors.jsonl", b""
    read({})
    assert not project.state.exists()
    for rows in ([{}], [{}], [{"estimate": 3}], [{}], [{"id": "z"}]):
        ledger = read(*rows, record=True)
        assert path.read_bytes().startswith(stored)
        stored = path.read_bytes()
    assert [(entry.event, entry.id, entry.fields.get("estimate")) for entry in read_history(project)] == [
        ("added", "a", 2),
        ("changed", "a", 3),
        ("changed", "a", 2),
        ("added", "z", 2),
        ("removed", "a", None),
    ]
    assert '"a" has been deleted' in ledger.notices[0]


def test_history_survives_a_torn_line_and_refuses_a_later_format(read, project):
    read({}, record=True)
    path = project.state / "anchors.jsonl"
    path.write_bytes(path.read_bytes() + b'{"format": 1, "se')
    read({"estimate": 3}, record=True)
    assert [entry.event for entry in read_history(project)] == ["added", "changed"]
    path.write_text(json.dumps({"format": 2}))
    with pytest.raises(InputError, match="later release"):
        read({})

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from mmm_pipeline.errors import InputError
from mmm_pipeline.ledger import LEDGER_CHECKS, read_ledger, read_rows

CLEAN = (
    "id,channel,metric,estimate,se,start,end,spend,notes\n"
    "tv june,tv,lift,60000.5,12000,2024-06-18,2024-07-14,20000,Télé\n"
    "search,search,roas,2.25,0.4,,,,\n"
)


def test_totals_reach_the_model_as_they_were_typed(read):
    (anchor,) = read({"metric": "lift", "estimate": 60_000, "se": 12_000, "spend": 30_000}).live
    assert (anchor.estimate, anchor.se, anchor.spend) == (60_000, 12_000, 30_000)
    assert (anchor.start, anchor.last_read) == (date(2024, 6, 3), date(2024, 7, 14))
    assert (anchor.spend_low, anchor.spend_high, anchor.recorded) == (0, 1, "usual")


@pytest.mark.parametrize(
    ("row", "se", "notice"),
    [
        ({"confidence": 0.95}, 2 / 1.959964, None),
        ({"confidence": "95%"}, 2 / 1.959964, None),
        ({"confidence": 95}, 2 / 1.959964, None),
        ({"confidence": 0.05}, 2 / 0.0627068, ""),
        ({"low": 1, "high": 3, "confidence": 0.95}, 1 / 1.959964, None),
        ({"low": 1, "high": 3}, 1 / 1.644854, "taken as 90%"),
        ({}, 1.0, "deliberately loose"),
    ],
)
def test_an_interval_or_a_confidence_stands_in_for_the_error(read, row, se, notice):
    ledger = read({"se": None} | row)
    assert ledger.live[0].se == ledger.table["se"][0] == pytest.approx(se, rel=1e-5)
    assert notice in ledger.notices[0] if notice else not ledger.notices


def test_a_weight_leaves_the_error_to_the_model(read):
    (anchor,) = read({"se": None, "weight": 0.7}).live
    assert (anchor.se, anchor.weight) == (None, 0.7)


@pytest.mark.parametrize(
    ("typed", "channels"),
    [
        ("TV", ("tv",)),
        ("search + tv", ("tv", "search")),
        ("Canal+", ("Canal+",)),
        ("canal++tv", ("tv", "Canal+")),
    ],
)
def test_channels_are_matched_whatever_their_case_order_or_own_plus_sign(read, typed, channels):
    assert read({"channel": typed}).live[0].channels == channels


def test_geos_select_in_a_geo_model_and_are_a_label_in_a_national_one(read, geo_panel):
    assert read({"geos": "NA+NO"}, panel=geo_panel).live[0].geos == ("NO", "NA")
    national = read({"geos": "NA+Atlantis"})
    assert (national.live[0].geos, national.table["geos"][0]) == ((), "NA+Atlantis")
    with pytest.raises(InputError, match=r'geo "wets" is not in the sales data. Did you mean "west"'):
        read({"geos": "NA+wets"}, panel=geo_panel)


def test_an_organic_channel_takes_a_lift_without_spend_and_no_roas(read, panel):
    organic = replace(panel, organic=("tv",), exposure=panel.spend, spend=panel.spend * [0, 1, 1])
    assert (
        read({"metric": "lift", "estimate": 200, "se": 50, "spend": 0}, panel=organic).live[0].spend is None
    )
    with pytest.raises(InputError, match="Enter its result as lift"):
        read({}, panel=organic)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"channel": "serch"}, 'Did you mean "search"'),
        ({"channel": "tv, search"}, r"Put \+ between"),
        ({"metric": "roi"}, "not one of roas, cpa, lift"),
        ({"metric": "lift"}, "needs spend"),
        ({"metric": "cpa", "estimate": 0}, "cpa must be positive"),
        ({"estimate": None}, "estimate is empty"),
        ({"estimate": "about 2"}, "is not a number"),
        ({"estimate": 0, "se": None, "confidence": 0.9}, "zero needs se"),
        ({"se": 0}, "se must be above zero"),
        ({"se": "15%"}, "a percentage is not a total"),
        ({"se": None, "confidence": 1}, "confidence must be between"),
        ({"se": None, "low": 3, "high": 4}, "must hold the estimate"),
        ({"weight": 0.5}, "cannot go with se"),
        ({"widen": 0.5}, "1 or more"),
        ({"end": None}, "both start and end"),
        ({"end": "2024-05-01"}, "is before start"),
        ({"read_until": "2024-07-01"}, "is before end"),
        ({"start": "03/06/2024", "end": "04/07/2024"}, "Write dates as"),
        ({"spend_low": 1.3, "spend_high": 0.6}, "the lower first"),
        ({"spend_low": 1, "spend_high": 50_000}, "Money goes in spend"),
        ({"spend": -100}, "positive in a holdout too"),
        ({"carryover": 60}, "from 0 to below 1"),
        ({"channel": "tv+search", "carryover": 0.5}, "joint test"),
        ({"start": None, "end": None, "recorded": "low"}, "needs start and end"),
        ({"status": "paused"}, "not one of live, retired"),
        ({"source": "agency_MMM 2024"}, "is a mix model"),
        ({"source": "Meridian, calibrated on geo tests"}, "is a mix model"),
    ],
)
def test_a_bad_row_is_refused_with_its_place_and_the_way_out(read, row, message):
    with pytest.raises(InputError, match=rf"anchors\.csv, row 2.*{message}"):
        read(row)


def test_an_experiment_that_was_run_for_the_model_is_no_mix_model(read):
    assert read({"source": "Geo test for the MMM"}).live


def test_all_problems_come_at_once(read):
    with pytest.raises(InputError) as refusal:
        read({"se": -1}, {"metric": "x"}, {"id": "A"})
    assert [problem.split(",")[1][:6] for problem in refusal.value.problems] == [" row 2", " row 3", " row 4"]


def test_a_misspelt_column_is_not_taken_for_the_users_own(read):
    with pytest.raises(InputError, match='"read_untill" looks like "read_until"'):
        read({"read_untill": "2024-08-11"})
    assert read({"ticket": "MKT-12"}).live


def test_a_retired_row_may_be_wrong_in_any_way(read):
    assert not read(
        {"status": "retired", "channel": "gone", "se": -1, "estimate": None, "source": "MMM"}
    ).live


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig").replace(b"\n", b"\r\n"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace(".", ",").replace("60000", "60.000").encode("cp1252"),
        CLEAN.replace("2024-06-18", "18/06/2024").replace("2024-07-14", "14/07/2024").encode(),
        (
            "Our tests\n\n"
            + CLEAN.replace(",se,start,", ", Standard Error ,Start Date,")
            + ",,,\nTotal,,,60002\n"
        ).encode(),
    ],
)
def test_a_table_as_people_save_it_has_the_same_revisions(project, saved):
    path = project.folder / "anchors.csv"
    path.write_text(CLEAN, encoding="utf-8")
    clean = [row.revision for row in read_rows(project)]
    path.write_bytes(saved)
    assert [row.revision for row in read_rows(project)] == clean


def test_a_workbook_gives_the_same_anchors(project, panel):
    path = project.folder / "anchors.csv"
    path.write_text(CLEAN, encoding="utf-8")
    clean = read_ledger(project, panel, record=False).live
    pd.read_csv(path, parse_dates=["start", "end"]).to_excel(path.with_suffix(".xlsx"), index=False)
    path.with_suffix(".xlsx").replace(path)
    assert read_ledger(project, panel, record=False).live == clean


def test_a_table_with_no_rows_has_the_same_columns_and_types(project, panel, read):
    filled = read({}).table
    (project.folder / "anchors.csv").write_text("id,channel,metric,estimate\n")
    empty = read_ledger(project, panel, record=False)
    assert not empty.live
    assert np.array_equal(empty.table.dtypes, filled.dtypes)


def dated_under(project, headers, cells="2024-06-03,2024-07-14"):
    (project.folder / "anchors.csv").write_text(
        f"id,channel,metric,estimate,{headers}\na,tv,roas,2,{cells}\n"
    )
    return read_rows(project)[0]


@pytest.mark.parametrize("headers", ["From,To", "Test start,Test end", "date_from,date_to"])
def test_dates_are_read_under_their_ordinary_names(project, headers):
    row = dated_under(project, headers)
    assert (row.text("start"), row.text("end")) == ("2024-06-03", "2024-07-14")


@pytest.mark.parametrize("cells", ["2024-06-03,2024-07-14", "03/06/2024,04/07/2024", "20240603,20240714"])
def test_dates_under_unknown_names_are_refused_where_there_is_no_start(project, cells):
    with pytest.raises(InputError, match='"Went dark" holds dates'):
        dated_under(project, "Went dark,Back on", cells)
    assert dated_under(project, "Went dark,Back on,start", cells + ",").day("start") is None


def test_bookkeeping_dates_and_numbers_leave_an_anchor_undated(project):
    assert dated_under(project, "Last updated,Ticket", "2024-06-03,45123").day("start") is None


def test_the_table_spells_names_as_the_data_do(read, geo_panel):
    rows = {"channel": "TV", "geos": "West"}, {"channel": "canal+ + Search"}
    table = read(*rows, {"channel": "Gone", "status": "retired"}, panel=geo_panel).table
    assert list(table["channel"]) == ["tv", "search+Canal+", "Gone"]
    assert list(table["geos"]) == ["west", "", ""]


@pytest.mark.parametrize(("confirmed", "status"), [("no", "fail"), ("yes", "pass")])
def test_a_cpa_on_revenue_fails_until_it_is_confirmed(read, confirmed, status):
    checks = read({"metric": "cpa", "estimate": 42, "se": 9, "confirmed": confirmed}).checks
    units = checks[LEDGER_CHECKS.index("anchor_units")]
    assert (units.status, "outcome is revenue" in units.detail) == (status, status == "fail")

"""What `mmm init` makes of headers, and what reading makes of the same slips in mmm.yaml."""

import numpy as np
import pandas as pd
import pytest

from mmm_pipeline.config import load_project
from mmm_pipeline.ingest import read_project
from mmm_pipeline.ingest.draft import start_project
from mmm_pipeline.ingest.sums import find_sums
from mmm_pipeline.tables.units import unit_of


def drafted(folder, *names):
    start_project(folder.path, [folder.path / f"{name}.csv" for name in names])
    text = (folder.path / "mmm.yaml").read_text(encoding="utf-8")
    return text, read_project(load_project(folder.path)).panel.to_frame()


def dated_on_sundays(folder, header):
    sundays = pd.to_datetime(folder.sales.week) + pd.Timedelta(days=6)
    return folder.write(sales=pd.DataFrame({header: sundays, "revenue": folder.sales.revenue}))


@pytest.mark.parametrize("header", ["Week ending", "w/e", "wk_end_dt", "WeekEnding"])
def test_a_header_that_names_the_weeks_end_is_drafted_so(folder, header):
    text, table = drafted(dated_on_sundays(folder, header), "sales", "ads")
    assert "week_label: end  # guess" in text
    assert list(table.week.astype(str)) == folder.weeks


def test_such_a_header_decides_with_a_notice_unless_the_label_is_stated(folder):
    def read(**label):
        reading = folder.read(sales={"date": "Week ending", **label}, spend=folder.long)
        return reading.panel.weeks[0].day_name(), "week_label" in " ".join(reading.notices)

    dated_on_sundays(folder, "Week ending")
    assert read() == ("Monday", True)
    assert read(week_label="end") == ("Monday", False)
    assert read(week_label="start") == ("Sunday", False)


@pytest.mark.parametrize("suffix", ["", " spend"])
@pytest.mark.parametrize("total", ["Total", "Total media spend", "Offline spend"])
def test_totals_and_other_costs_are_not_drafted_as_channels(folder, suffix, total):
    tv, radio = folder.media.tv, folder.media.radio
    total = total if suffix else total.replace("Offline spend", "Offline")
    columns = {f"TV{suffix}": tv, f"Radio{suffix}": radio, total: tv + radio}
    folder.write(sales=folder.sales.assign(**columns, **{"Cost of goods": 0.4 * folder.sales.revenue}))
    text, table = drafted(folder, "sales")
    assert list(table) == ["week", "outcome", "Radio", "TV"]
    assert f"# Not used from sales.csv: {total}, Cost of goods" in text


def test_a_channel_that_sums_others_is_refused(folder):
    media = folder.media.assign(web=folder.media.tv[::-1].to_numpy())
    folder.write(media=media.assign(offline=(media.tv + media.radio).round()))
    spend = folder.wide | {"channels": ["tv", "radio", "web", "offline"]}
    assert '"offline" is the sum of "radio", "tv" in every week' in folder.refusal(spend=spend)
    assert "offline" in folder.table(spend=spend | {"total_rows": "keep"})


def test_fixed_shares_of_one_budget_are_not_a_sum():
    budget = np.random.default_rng(0).uniform(1e3, 5e3, 30)
    assert not find_sums({"a": 0.5 * budget, "b": 0.3 * budget, "c": 0.2 * budget})


def test_units_leave_the_names_and_become_scales(folder):
    tv, radio = folder.media.tv, folder.media.radio
    columns = {"TV spend (£k)": tv / 1000, "Radio spend (£)": radio, "Web spend (North)": 7}
    sales = folder.sales[["week"]].assign(**{"Sales (£m)": folder.sales.revenue / 1e6}, **columns)
    _, table = drafted(folder.write(sales=sales), "sales")
    assert list(table) == ["week", "outcome", "Radio", "TV", "Web (North)"]
    assert np.allclose(table[["outcome", "TV", "Radio"]].T, [folder.sales.revenue, tv, radio])


def test_only_a_clear_unit_gives_a_scale():
    headers = ["TV £000s", "TV [kEUR]", "TV (in thousands)", "TV (EUR)", "Video (M)", "channel_k", "TikTok"]
    assert [unit_of(header).size for header in headers] == [1000] * 3 + [1] * 4

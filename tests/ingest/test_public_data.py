"""Every public data set loads with nothing but settings, and agrees with pandas' own reading of it."""

import numpy as np
import pandas as pd
import pytest

from mmm_pipeline.config import Project, Settings, load_project
from mmm_pipeline.ingest import read_project
from mmm_pipeline.ingest.draft import start_project


def per_channel(measure, numbers):
    return {f"c{number}": f"Channel{number}_{measure}" for number in numbers}


def meridian(channels, with_reach=(), **spend):
    return {
        "channels": per_channel("spend", range(channels)),
        "exposure": per_channel("impression", range(channels)),
        "reach": per_channel("reach", with_reach),
        "frequency": per_channel("frequency", with_reach),
    } | spend


REVENUE = {"outcome": "conversions", "outcome_times": "revenue_per_conversion"}
X1_X2 = {"channels": ["x1", "x2"]}

# File: what both sources share, the sales, the spend, the spend columns, (weeks, geos, channels).
DATA_SETS = {
    "pymc_marketing/mmm_roas_data.csv": ({"date": "date"}, {"outcome": "y"}, X1_X2, "^x.$", (131, 1, 2)),
    "pymc_marketing/mmm_example.csv": (
        {"date": "date_week"},
        {"outcome": "y", "controls": "event_*"},
        X1_X2,
        "^x.$",
        (179, 1, 2),
    ),
    "pymc_marketing/mmm_multidimensional_example.csv": (
        {"date": "date", "geo": "geo"},
        {"outcome": "y", "controls": "event_*"},
        X1_X2,
        "^x.$",
        (159, 2, 2),
    ),
    "meridian/national_all_channels.csv": (
        {"date": "time"},
        REVENUE | {"controls": ["*_control", "Promo"]},
        meridian(5, organic={"organic": "Organic_channel0_impression"}),
        "_spend",
        (156, 1, 6),
    ),
    "meridian/national_media_rf.csv": ({"date": "time"}, REVENUE, meridian(4, [3]), "_spend", (156, 1, 4)),
    "meridian/national_media.xlsx": (
        {"date": "time"},
        REVENUE | {"controls": ["GQV", "Discount"]},
        meridian(6, [4, 5]),
        "_spend",
        (156, 1, 6),
    ),
    "meridian/geo_media.csv": (
        {"date": "time", "geo": "geo"},
        REVENUE | {"population": "population"},
        meridian(4),
        "_spend",
        (156, 20, 4),
    ),
    "robyn/dt_simulated_weekly.csv": (
        {"date": "DATE"},
        {"outcome": "revenue", "controls": ["competitor_sales_B", "events"]},
        {"channels": "*_S", "exposure": {"facebook_S": "facebook_I"}, "organic": "newsletter"},
        "_S$",
        (208, 1, 6),
    ),
    "mmm_stan/data.csv": (
        {"date": "wk_strt_dt"},
        {"outcome": "sales", "controls": ["me_*", "st_ct", "mrkdn_*", "hldy_*"]},
        {"channels": "mdsp_*"},
        "^mdsp_",
        (209, 1, 10),
    ),
}


def read(folder, file, shared, sales, spend, **top):
    shared = shared | {"file": file}
    settings = Settings.model_validate({"sales": shared | sales, "spend": shared | spend} | top)
    return read_project(Project(folder, settings))


@pytest.mark.parametrize("file", DATA_SETS)
def test_a_public_data_set_loads_with_its_own_totals(public_data, file):
    shared, sales, spend, spend_columns, shape = DATA_SETS[file]
    reading = read(public_data, file, shared, sales, spend)
    path = public_data / file
    frame = pd.read_excel(path, engine="openpyxl") if file.endswith("xlsx") else pd.read_csv(path)
    outcome = frame[sales["outcome"]] * frame.get(sales.get("outcome_times"), 1)
    assert reading.panel.spend.shape == shape
    assert reading.panel.spend.sum() == pytest.approx(frame.filter(regex=spend_columns).sum().sum())
    assert np.allclose(reading.panel.outcome.sum(axis=1), outcome.groupby(frame[shared["date"]]).sum())
    assert all(check.status != "fail" for check in reading.checks)


@pytest.mark.parametrize("file", DATA_SETS)
def test_init_drafts_working_settings_for_a_public_data_set(public_data, tmp_path, file):
    start_project(tmp_path, [public_data / file])
    assert read_project(load_project(tmp_path)).panel.spend.shape == DATA_SETS[file][-1]


def test_fivetrans_ad_report_needs_only_its_column_names(public_data, tmp_path):
    """Its three days make no whole week, so the settings say that nothing was spent on the others."""
    (tmp_path / "sales.csv").write_text("week,revenue\n2025-07-07,9000\n")
    ads = public_data / "pymc_marketing/ad_report_schema.csv"
    spend = {"file": str(ads), "date": "date_day", "channel_column": "platform", "amount": "spend"}
    sales = {"file": "sales.csv", "date": "week", "outcome": "revenue"}
    settings = Settings.model_validate({"sales": sales, "spend": spend | {"missing": "zero", "ended": True}})
    panel = read_project(Project(tmp_path, settings)).panel
    expected = pd.read_csv(ads).groupby("platform")["spend"].sum()
    assert dict(zip(panel.channels, panel.spend[0, 0], strict=True)) == pytest.approx(expected.to_dict())

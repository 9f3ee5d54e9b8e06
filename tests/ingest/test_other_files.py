"""Plans and the sales of geo tests are read by the same rules as the project's own data."""

import numpy as np
import pandas as pd
import pytest

from mmm_pipeline.analysis.plan.baseline_file import read_baseline
from mmm_pipeline.config.experiments import GeoSalesSource
from mmm_pipeline.errors import InputError
from mmm_pipeline.experiments import read_geo_sales


def baseline(folder, text):
    """The plan starts on 20 May 2024, in week 21."""
    return read_baseline(folder.write(plan=text).path / "plan.csv", "plan.csv", folder.read().panel)[0]


@pytest.mark.parametrize(
    "text",
    [
        "week,tv,radio\n,EUR,EUR\n2024-05-20,500,300\n2024-05-27,100,200\n",
        "Woche;TV (€);Radio (€);Beide\n20.05.2024;500;300;800\n27.05.2024;100;200;300\nSumme;600;500;1100\n",
        "week,tv,radio\n2024-05-20,500,300\n2024-05-27,100,200\nQ2,600,500\nSource: the agency,,\n",
        "year,week,tv,radio\n2024,21,500,300\n2024,22,100,200\n",
        "Datum,Kanal,Budget\n2024-05-20,tv,500\n2024-05-20,radio,300\n2024-05-20,Alles,800\n"
        "2024-05-27,tv,100\n2024-05-27,radio,200\n2024-05-27,Alles,300\n",
    ],
)
def test_units_totals_and_notes_in_a_plan_change_nothing(folder, text):
    assert baseline(folder, text) == {
        "tv": {"2024-05-20": 500, "2024-05-27": 100},
        "radio": {"2024-05-20": 300, "2024-05-27": 200},
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("week,tv,radio\n,k€,k€\n2024-05-20,5,3\n", "not in whole units"),
        ("week,tv,radio\n2024-05-20,$5,¥3\n", 'is in \\$, but "radio" is in ¥'),
        ("channel,spend\ntv,500\nradio,300\nprint,200\n", '"print" is not a paid channel'),
        ("channel,spend\ntv,500\nradoi,500\n", '"radoi" is not a paid channel'),
        ("week,tv\n2024-05-20,500\n27 Mya 2024,500\n", "is not a date"),
    ],
)
def test_a_plan_that_would_be_misread_is_refused(folder, text, message):
    with pytest.raises(InputError, match=message):
        baseline(folder, text)


@pytest.mark.parametrize("label", ["Summe", "", "Deutschland"])
def test_a_geo_files_totals_are_no_geo(folder, label):
    rows = pd.MultiIndex.from_product([folder.days, ["Nord", "Ost", "Süd"]], names=["Tag", "Region"])
    rows = rows.to_frame(index=False).assign(Umsatz=np.random.default_rng(0).uniform(500, 900, 420).round(2))
    folder.write(
        geos=pd.concat([rows, rows.groupby("Tag", as_index=False).Umsatz.sum().assign(Region=label)])
    )
    sales = read_geo_sales(
        folder.path, GeoSalesSource(file="geos.csv", date="Tag", geo="Region", outcome="Umsatz")
    )
    assert sales.geos == ("Nord", "Ost", "Süd")
    assert list(sales.outcome.ravel()) == list(rows.Umsatz)

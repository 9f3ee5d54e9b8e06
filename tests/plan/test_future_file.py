from dataclasses import replace

import numpy as np
import pytest

from mmm_pipeline.analysis.plan import with_files_read
from mmm_pipeline.analysis.plan.outlook import Outlook
from mmm_pipeline.config import Project, Settings
from mmm_pipeline.config.plan import PlanSettings
from mmm_pipeline.errors import InputError
from tests.plan.known import WEEKS, panel_of

NAN = np.nan
CONTROLS = {
    "price": "Avg price",
    "promo": "promo",
    "event": "event",
    "visits": {"column": "visits", "rollup": "sum"},
}
SETTINGS = Settings.model_validate(
    {
        "sales": {"file": "sales.csv", "date": "week", "outcome": "sales", "controls": CONTROLS},
        "spend": [{"file": "spend.csv", "date": "week", "channels": ["tv"]}],
    }
)
NAMES = ("price", "promo", "event_launch", "visits")
VALUES = np.column_stack(
    [np.linspace(9, 11, WEEKS), np.arange(WEEKS) % 5 == 0, np.arange(WEEKS) == 9, np.arange(WEEKS)]
)


def known(folder, text, geos=("national",)):
    """(week, geo, control), in the two weeks from 30 December 2024."""
    values = np.repeat(VALUES[:, None], len(geos), axis=1)
    panel = replace(panel_of({"tv": 130}, geos=geos), controls=NAMES, control_values=values)
    (folder / "next.csv").write_text(text, encoding="utf-8")
    changes = with_files_read({"future": "next.csv", "weeks": 2}, Project(folder, SETTINGS), panel)
    return Outlook.of(panel, PlanSettings(**changes)).known


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "week,price,promo\n2024-12-23,1,1\n2024-12-30,9.5,0\n2025-01-06,,1\n",
            [[9.5, 0, NAN, NAN], [NAN, 1, NAN, NAN]],
        ),
        (
            "Plan\n\nDate;Avg price;Promo;Note;tv\n30.12.2024;9,5;;;7\n06.01.2025;;x;sale;7\n",
            [[9.5, 0, NAN, NAN], [NAN, 1, NAN, NAN]],
        ),
        ("week,event\n2024-12-30,\n2025-01-06,Launch\n", [[NAN, NAN, 0, NAN], [NAN, NAN, 1, NAN]]),
        ("date,promo,visits\n2025-01-07,1,10\n2025-01-08,1,20\n", [[NAN] * 4, [NAN, 2 / 7, NAN, 105]]),
        ("date,price\n2025-01-01,10\n2025-02-01,12\n", [[10, NAN, NAN, NAN]] * 2),
    ],
    ids=["weekly", "as a spreadsheet saves it", "a text control", "daily", "monthly"],
)
def test_known_values_land_in_their_weeks_and_the_rest_is_left_to_forecast(tmp_path, text, expected):
    np.testing.assert_allclose(known(tmp_path, text)[:, 0], expected)


def test_a_geos_own_value_prevails_over_one_for_all(tmp_path):
    found = known(tmp_path, "week,geo,price\n2024-12-30,SE,12\n2024-12-30,,10\n", ("NO", "SE"))
    assert found[0, :, 0].tolist() == [10, 12]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("week,prize\n2024-12-30,9\n", 'column "prize": this is not a control. Did you mean "price"'),
        ("week,price\n2024-12-30,cheap\n", 'row 2, column "price": "cheap"'),
        ("week,price\n2024-12-30,9\n2024-12-30,10\n", "two different values for 2024-12-30"),
        ("week,price\n2024-12-29,9\n2025-01-05,9\n", "start on Sunday, and the data's on Monday"),
        ("week,event\n2024-12-30,lanch\n", 'no event "lanch".*Did you mean "launch"'),
        ("week,event\n2024-12-30,\n2025-01-06,gala\n", 'row 3.*no event "gala"'),
        ("price,promo\n9,1\n", 'a column "week"'),
        ("week,price\n,9\n2024-12-30,9\n", "row 2.*blank"),
    ],
)
def test_a_faulty_file_is_refused_with_the_place(tmp_path, text, message):
    with pytest.raises(InputError, match=f"(?s)next.csv.*{message}"):
        known(tmp_path, text)

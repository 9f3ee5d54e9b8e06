"""The manual's challenger: a user's own PyMC-Marketing model, which compiles anew for each of its three fits."""

import re
from pathlib import Path

import pytest

from mmm_pipeline import analyze

MANUAL = Path(__file__).resolve().parents[2] / "docs" / "challengers.md"


def test_a_stock_model_is_scored_on_the_same_weeks_and_anchors(unrun, tmp_path):
    company, business = unrun.copy_to(tmp_path / "project"), unrun.business
    company.export(100, [business.test("display", first_week=70)]).configure(
        model={"validation": {"origins": 1, "specifications": False}},
        exclude_weeks=[business.panel.weeks[20].date()],
        challengers={"ours": {"function": "my_mmm:build"}},
    )
    (company.folder / "my_mmm.py").write_text(re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.S)[1])
    tables = analyze(company.folder).comparison.tables
    scores = tables["challengers"].set_index("model")
    assert scores.at["ours", "status"] != "failed", scores.at["ours", "detail"]
    assert scores.at["ours", "anchors_used"] == 1 and scores.at["ours", "mape"] < 0.2
    assert tables["challenger_backtests"].groupby("origin").size().tolist() == [3]
    # With no other test, the fit without this one knows what the naive model knows.
    predicted = tables["challenger_anchors"].set_index("model")["predicted"]
    assert predicted["ours"] == pytest.approx(predicted["naive"], rel=0.35)
    roas = tables["challenger_roas"].set_index(["model", "channel"])["roas"]
    assert roas["ours", "display"] == pytest.approx(roas["calibrated", "display"], rel=0.25)

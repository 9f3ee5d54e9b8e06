"""A running planner, while a later run is held and then released."""

import pytest
import requests

from mmm_pipeline.operations import manual
from mmm_pipeline.planning import Planning
from mmm_pipeline.saved import Store
from tests.support.serving import serving


def test_saved_scenarios_are_priced_by_the_next_run_and_the_pages_follow_it(company, refit):
    store = Store(company.project)
    with serving(company.project) as url:

        def text(path="", **form):
            answer = requests.request("POST" if form else "GET", f"{url}/{path}", data=form, timeout=120)
            assert answer.ok, answer.text
            return answer.text

        text("plan", action="save", name="Lean", budget="-15%", goal="1M", optimised="on")
        (lean,) = store.all()[0]
        text("plan", action="save", name="One week", end=str(lean.content.start))
        text(f"scenarios/{lean.id}/adopt", revision=1)
        (store.folder / "0123456789.json").write_text("{")

        with company.export(102).editing("anchors.csv") as anchors:
            anchors.loc[1, "estimate"] *= -1
        held = refit(company)
        assert held.action == "held"
        assert "The newest run was held" in text() and "cover 0 of its 13 weeks" in text()
        assert "Do not act on it" in text(f"report?run={held.run.id}") and "Do not act" not in text("report")

        manual.release(company.project, None, "It <b>did</b> harm", print)
        assert "It &lt;b&gt;did&lt;/b&gt; harm" in text() and "cover 2 of its 13 weeks" in text()
        assert "priced by the newest run" in text(f"scenarios/{lean.id}")
        for page in (text("scenarios"), text("report")):
            assert "Its weeks are over." in page and "0123456789.json is damaged" in page

    row = held.run.table("saved_scenarios").set_index("scenario").loc["Lean"]
    now = Planning.load(company.folder).price(lean.content.calendar, **lean.content.changes).summary
    assert row["planned_spend"] == pytest.approx(
        sum(sum(weeks[2:]) for weeks in lean.content.calendar.values())
    )
    assert (row["gain"], row["planned_forecast"]) == pytest.approx((now["gain"], now["planned_forecast"]))
    assert row["forecast_when_saved"] == lean.content.forecast != row["planned_forecast"]

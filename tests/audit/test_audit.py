import numpy as np
import pytest
from pytest import approx

from mmm_pipeline.analysis.audit import AUDIT_CHECKS, anchors_table, audit_findings
from mmm_pipeline.model import fit_model, fitting


def verdict(findings, name):
    return next(check for check in findings.checks if check.check == name)


@pytest.fixture(scope="module", autouse=True)
def longer_refits():
    """The audit's short chains are good to a tenth of an SD, which is too rough to check its methods by."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(fitting._QUICK, "draws", 1000)
        yield


@pytest.fixture(scope="module")
def rows(shop):
    return [
        shop.test(),
        shop.test(first=60, error=0.3),
        shop.test("search", first=10, cooldown=2),
    ]


@pytest.fixture(scope="module")
def fit(shop, rows):
    return shop.fit(*rows)


@pytest.fixture(scope="module")
def findings(shop, fit, naive):
    return audit_findings(fit, naive, shop.settings)


def test_predictions_without_an_anchor_match_full_refits_by_either_method(shop, rows, fit, findings):
    audit = findings.tables["anchor_audit"].set_index("id")
    for left_out, method in ((rows[0], "refit"), (rows[1], "importance")):
        anchor = next(anchor for anchor in fit.anchors if anchor.id == left_out["id"])
        exact = shop.fit(*(row for row in rows if row is not left_out)).predict_anchors([anchor])
        found = audit.loc[anchor.id]
        assert found["method"] == method
        assert found["predicted_without"] == approx(np.median(exact), abs=0.35 * exact.std())
        assert found["weight"] == approx(exact.var() / (exact.var() + anchor.se**2), abs=0.06)


def test_true_results_raise_no_alarm(findings):
    assert (
        verdict(findings, "anchor_conflict").status
        == verdict(findings, "anchor_read_length").status
        == "pass"
    )


def test_tests_that_disagree_raise_the_alarm_whatever_their_metrics(shop, naive):
    true = shop.test(first=60)
    cpa = true["spend"] / true["estimate"]
    fit = shop.fit(
        shop.test(),
        true | {"metric": "cpa", "estimate": 3 * cpa, "se": 0.3 * cpa, "confirmed": "yes"},
        shop.test("search"),
    )
    findings = audit_findings(fit, naive, shop.settings)
    assert findings.tables["anchor_conflicts"][["first", "second"]].to_numpy().tolist() == [
        ["tv 60", "tv 80"]
    ]
    assert findings.tables["anchor_audit"]["conflict"].tolist() == [False, True, True]
    assert verdict(findings, "anchor_conflict").status == "review"


def test_a_stated_weight_is_the_weight_found_and_a_short_read_is_flagged(shop, naive):
    short = shop.test(weeks=4, cooldown=0, carryover=0.6, carryover_se=0.02)
    rows = [short, shop.test("search", se=None, weight=0.6), shop.test("social", status="retired")]
    findings = audit_findings(shop.fit(*rows), naive, shop.settings)
    table = anchors_table(shop.ledger(*rows).table, findings).set_index("id")
    assert table.loc["search 80", "weight"] == approx(0.6, abs=0.15)
    assert table.loc["search 80", "se"] > 0
    assert table["predicted"].isna().tolist() == [False, False, True]
    audit = findings.tables["anchor_audit"].set_index("id")
    assert audit.loc["tv 80", "share_read"] == approx(1 - (0.6 + 0.6**2 + 0.6**3 + 0.6**4) / 4, abs=0.02)
    assert audit["short_read"].tolist() == [False, True]
    assert "longer test" in verdict(findings, "anchor_read_length").detail
    assert "fewer than three tests" in verdict(findings, "anchor_coverage").detail


def test_looser_errors_widen_a_tested_channels_interval(findings):
    table = findings.tables["sensitivity"]
    tv = table[table["channel"] == "tv"].sort_values("error_scale")
    assert (tv["roas_high"] - tv["roas_low"]).is_monotonic_increasing
    assert table.groupby("error_scale")["chance_best"].sum().to_numpy() == approx(1)
    assert np.ptp(table.groupby("error_scale")["planned_spend"].sum()) < 1
    chances = findings.tables["sensitivity_ranking"].set_index(["error_scale", "channel", "other"])["chance"]
    assert chances[0.5, "search", "tv"] > chances[2.0, "search", "tv"] > 0.5


def test_the_balloon_splits_each_move_between_bias_terms_and_experiments(findings, untested):
    balloon = findings.tables["balloon"]
    moved = balloon["moved_by_bias_terms"] + balloon["moved_by_experiments"]
    assert moved.to_numpy() == approx((balloon["calibrated"] - balloon["naive"]).to_numpy())
    assert (
        abs(balloon["unanchored"] - untested.contribution.mean(axis=0))
        < 0.4 * untested.contribution.std(axis=0)
    ).all()


def test_a_two_level_test_moves_the_slope_where_rescaling_cannot(shop, naive):
    """A channel with a high ROAS whose next unit of spend buys little."""
    flat = shop.test("search", first=60, low=0.6, high=1.3)
    fit = shop.fit(
        shop.test(), shop.test("search"), flat | {"estimate": flat["estimate"] / 3, "se": flat["se"] / 3}
    )
    # The untested channel is so doubtful here that the guard on losses would keep both plans as they are.
    bold = shop.settings.model_copy(update={"plan": shop.settings.plan.changed({"max_loss_chance": 1})})
    tables = audit_findings(fit, naive, bold).tables
    search = tables["level_slope"].set_index("channel").loc["search"]
    assert search["marginal_refitted"] < 0.6 * search["marginal_rescaled"]
    assert search["planned_refitted"] < search["planned_rescaled"]
    refitted, rescaled = tables["level_slope_plans"]["gain"]
    assert refitted > rescaled


def test_channels_are_labelled_by_their_evidence(shop, findings):
    assert findings.tables["evidence"]["label"].tolist() == ["tested", "stale", "observational"]
    assert "search are stale" in verdict(findings, "anchor_coverage").detail


def test_a_project_without_anchors_has_the_same_tables(shop, findings):
    spend = shop.arm("social", 0, 104, 0)
    fit = shop.fit(spend=spend)
    empty = audit_findings(fit, fit_model(fit.panel, fit.settings, calibrated=False), shop.settings)
    assert {name: dict(table.dtypes) for name, table in empty.tables.items()} == {
        name: dict(table.dtypes) for name, table in findings.tables.items()
    }
    assert tuple(check.check for check in empty.checks) == AUDIT_CHECKS
    assert empty.tables["evidence"]["label"].tolist() == ["observational", "observational", "unmeasured"]
    assert not empty.tables["balloon"]["moved_by_experiments"].any()


def test_an_anchor_on_the_prior_route_is_left_out_by_a_refit(shop, naive, untested):
    fit = shop.fit(shop.test(error=0.5), calibration="prior")
    (row,) = audit_findings(fit, naive, shop.settings).tables["anchor_audit"].itertuples()
    exact = untested.predict_anchors(fit.anchors)
    assert row.method == "refit"
    assert row.predicted_without == approx(np.median(exact), abs=0.35 * exact.std())

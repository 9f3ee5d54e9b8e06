"""Every test that could run next, and running none, side by side by what each is worth net of its cost."""

from collections.abc import Mapping
from datetime import date
from typing import Any

import pandas as pd

from ..ingest.wording import amount, counted, listing
from .design import WORTHWHILE
from .factorial.market import GeoMarket
from .factorial.proposal import Proposal
from .learning import Stakes

OPTION_COLUMNS = {
    **dict.fromkeys(["design", "channel"], "str"),
    **dict.fromkeys(["length_weeks", "cooldown_weeks"], "int64"),
    **dict.fromkeys(["cost", "gain", "net_value"], "float64"),
    "unit": "str",
    **dict.fromkeys(["too_weak", "worth_running", "recommended"], "bool"),
    **dict.fromkeys(["headline", "advice"], "str"),
}

type Option = dict[str, Any]


def options_table(
    designs: pd.DataFrame, proposal: Proposal | None, stakes: Stakes | None, busy_until: date | None = None
) -> pd.DataFrame:
    """`designs` is the table `test_designs`, and another test is read until `busy_until`.

    The tests that are worth running come first, best first, then no test, and then the others.
    """
    tests = [_single(row, stakes) for row in designs.to_dict("records")] if stakes else []
    tests += [factorial_option(proposal)] if proposal else []
    tests.sort(key=lambda row: (row["too_weak"], row["too_costly"], -row["net_value"]))
    paying = sum(row["worth_running"] for row in tests)
    if paying and busy_until:
        tests[0]["advice"] += f" Start it after {busy_until}, when the test under way has been read."
    none = {
        **dict.fromkeys(OPTION_COLUMNS, 0),
        "design": "none",
        "channel": "",
        "unit": stakes.unit if stakes else "outcome",
        "headline": "No test",
        "advice": _why_none(tests),
    }
    table = pd.DataFrame([*tests[:paying], none, *tests[paying:]], columns=list(OPTION_COLUMNS))
    return table.assign(recommended=table.index == 0).astype(OPTION_COLUMNS)


def factorial_option(proposal: Proposal) -> Option:
    names, rehearsal = proposal.channels, proposal.rehearsal
    option: Option = {
        "design": "factorial",
        "channel": "+".join(names),
        "length_weeks": rehearsal.weeks,
        "cooldown_weeks": rehearsal.cooldown,
        "cost": proposal.cost,
        "gain": proposal.gain,
        "too_weak": bool(proposal.table["marginal_narrowing"].max() < WORTHWHILE),
        "headline": f"{len(names)} channels at once" if len(names) > 1 else names[0],
    }
    what = f"A test of {listing(names)} for {counted(rehearsal.weeks, 'week')}, high in some geos and low in the rest"
    option = _judged(what, option, proposal.brief.stakes)
    if not isinstance(proposal.brief.market, GeoMarket):
        option["advice"] += " Its error is assumed: `mmm design` needs sales by geo to measure it."
    return option


def _single(design: Mapping[str, Any], stakes: Stakes) -> Option:
    what = (
        f"A {design['design']} test of {design['channel']} for {counted(design['length_weeks'], 'week')}, "
        f"in {design['treated_share']:.0%} of the market"
    )
    return _judged(what, {**design, "headline": design["channel"]}, stakes)


def _judged(what: str, option: Option, stakes: Stakes) -> Option:
    gain, cost, too_weak = option["gain"], option["cost"], bool(option["too_weak"])
    too_costly = bool(cost > stakes.max_cost)
    advice = (
        f"{what}, would cost {_rough(cost)} in {stakes.unit}. Its result is expected to add {_rough(gain)} to the "
        "plans that use it."
    )
    return option | {
        "net_value": gain - cost,
        "unit": stakes.unit,
        "worth_running": bool(stakes.pays(gain, cost)) and not (too_weak or too_costly),
        "too_costly": too_costly,
        "advice": advice
        + " It is too weak to narrow any estimate by a tenth." * too_weak
        + " It costs more than experiments.max_cost allows." * too_costly,
    }


def _why_none(tests: list[Option]) -> str:
    if not tests:
        return "No channel can be tested now: each is under test, has no spend or cannot be split by geo."
    best = tests[0]
    if best["worth_running"]:
        return "Running no test costs nothing, and teaches nothing."
    if best["too_weak"]:
        return "No test is worth running: every design is too weak to narrow an estimate by a tenth."
    if best["too_costly"]:
        return "No test is worth running: every design that is strong enough costs more than experiments.max_cost."
    return (
        f"No test is worth running. The best would cost {_rough(best['cost'])} in {best['unit']}, and is "
        f"expected to add {_rough(best['gain'])}."
    ) + " That leaves too little for the work." * bool(best["net_value"] > 0)


def _rough(value: float) -> str:
    return f"about {amount(float(f'{value:.2g}'))}" if value else "nothing"

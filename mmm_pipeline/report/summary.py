"""What a plan says, in sentences. The report's first screen and `mmm plan` both use them."""

from typing import Any, NamedTuple

import pandas as pd

from .wording import Units, chance, counted, listed, number, percent

type Row = dict[str, Any]


class Point(NamedTuple):
    """One answer for a decision maker: a figure, and a sentence or two on it."""

    title: str
    figure: str
    detail: str


def moves(plan: pd.DataFrame) -> pd.DataFrame:
    """The channels whose spend changes, the largest change first."""
    moved = plan[plan["change"].abs() > 1e-4 * plan[["current_spend", "planned_spend"]].max(axis=1)]
    return moved.sort_values("change", key=abs, ascending=False, kind="stable")


def headline(summary: Row, plan: pd.DataFrame, units: Units) -> str:
    if summary["verdict"] == "change nothing":
        return "Change nothing: keep the current plan."
    moved = moves(plan)
    up, down = (listed(moved.loc[sign * moved["change"] > 0, "channel"], 2) for sign in (1, -1))
    extra = summary["planned_spend"] - summary["current_spend"]
    if abs(extra) > 1e-6 * summary["current_spend"]:
        total = f"Spend {units.money(abs(extra))} {'more' if extra > 0 else 'less'} in all"
        if summary["verdict"] == "keep the mix":
            return f"{total}, and keep the current mix as far as the limits allow."
        parts = [f"{verb} {names}" for verb, names in (("raise", up), ("cut", down)) if names]
        return f"{total}: {'; '.join(parts)}."
    if not (up and down):
        return f"Move {units.money(summary['moved'])} between geos, and keep each channel's total."
    reason = ", as the limits require" if summary["verdict"] == "keep the mix" else ""
    return f"Move {units.money(moved['change'].clip(lower=0).sum())} from {down} to {up}{reason}."


def gain_point(summary: Row, units: Units) -> Point:
    if summary["verdict"] == "change nothing":
        return Point("What it gains", "No change", f"Spend stays at {units.money(summary['current_spend'])}.")
    gain, low, high = (units.outcome(summary[key], signed=True) for key in ("gain", "gain_low", "gain_high"))
    detail = f"Expected change in {units.outcome_name}, {units.interval} likely between {low} and {high}."
    figure = f"{gain} {units.outcome_name}" if units.counts else gain
    if pd.notna(summary["profit_gain"]):
        detail += f" Profit after media: {units.money(summary['profit_gain'], signed=True)}."
    if not summary["target_met"]:
        detail += f" The plan misses its target of {number(summary['target'])}."
    return Point("What it gains" if summary["gain"] >= 0 else "What it costs", figure, detail)


def certainty_point(summary: Row, plan: pd.DataFrame) -> Point:
    title = "How sure we are"
    if summary["move_share"] == 0:
        detail = (
            f"The best-looking move loses with a chance of {chance(summary['full_loss_chance'])}, and the "
            f"limit is {percent(summary['max_loss_chance'])}. An experiment would narrow that."
        )
        return Point(title, "Too unsure to move", detail)
    if summary["verdict"] != "move":
        return Point(title, "No better mix", "Within the limits, no other mix is expected to do better.")
    same_total = abs(summary["planned_spend"] - summary["current_spend"]) <= 1e-6 * summary["current_spend"]
    rival = "the current plan" if same_total else "the current mix at the same budget"
    event = {
        "profit": "makes more profit than the current plan",
        "target_marginal_roas": "earns its target return on the change",
    }.get(summary["objective"], f"beats {rival}")
    detail = f"The model's chance that this plan {event}. Chance of a loss: {chance(summary['loss_chance'])}."
    if not (plan["evidence"] == "tested").any():
        detail += " No experiment has checked the model."
    if summary["move_share"] < 1:
        detail += f" To limit risk, moves are cut to {percent(summary['move_share'])}."
    return Point(title, chance(1 - summary["loss_chance"]).capitalize(), detail)


def evidence_point(plan: pd.DataFrame, live_anchors: int | None) -> Point:
    title, tested = "What it rests on", plan["evidence"] == "tested"
    if not tested.any():
        detail = "No channel has been tested, and history can mistake demand for the effect of media."
        return Point(title, "History alone", detail)
    share = plan.loc[tested, "current_spend"].sum() / (plan["current_spend"].sum() or 1)
    detail = f"Tests cover {tested.sum()} of {counted(len(plan), 'channel')} and {percent(share)} of spend."
    if (plan["evidence"] == "untested").any():
        detail += " The rest is judged from history alone."
    return Point(title, counted(live_anchors, "experiment") if live_anchors else "Experiments", detail)

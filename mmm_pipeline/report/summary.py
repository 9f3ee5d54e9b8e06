"""What a plan says, in sentences. The report's first screen and `mmm plan` both use them."""

from collections.abc import Mapping
from math import nan
from typing import Any, NamedTuple

import pandas as pd

from .support import Support
from .wording import Units, briefly, chance, listed, number, percent

_SLIVER = 0.01
_LARGE_SHARE = 0.2  # of all the money that a plan moves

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


def headline(summary: Row, plan: pd.DataFrame, units: Units, geos: pd.DataFrame | None = None) -> str:
    """`geos` is the table `plan_geos`, in a per-geo plan."""
    if summary["verdict"] == "change nothing":
        return (
            "Change nothing: keep the current plan." if is_optimised(summary) else "This is the current plan."
        )
    moved = moves(plan)
    up, down = (briefly(_worth_naming(moved[sign * moved["change"] > 0])) for sign in (1, -1))
    extra, between_geos = summary["planned_spend"] - summary["current_spend"], moved_between_geos(geos)
    also = f", and move {units.money(between_geos)} between geos" if between_geos else ""
    if abs(extra) > 1e-6 * summary["current_spend"]:
        total = f"Spend {units.money(abs(extra))} {'more' if extra > 0 else 'less'} in all"
        if summary["verdict"] == "keep the mix":
            return f"{total}, and keep the current mix as far as the limits allow."
        parts = [f"{verb} {names}" for verb, names in (("raise", up), ("cut", down)) if names]
        return f"{total}: {'; '.join(parts)}{also}."
    if not (up and down):
        across = "geos" if between_geos else "weeks"
        return f"Move {units.money(between_geos or summary['moved'])} between {across}, and keep each channel's total."
    reason = ", as the limits require" if summary["verdict"] == "keep the mix" else ""
    return f"Move {units.money(moved['change'].clip(lower=0).sum())} from {down} to {up}{also}{reason}."


def _worth_naming(moved: pd.DataFrame) -> pd.Series:
    """A headline does not name a sliver beside the large moves in its direction."""
    size = moved["change"].abs()
    return moved.loc[size >= _SLIVER * size.max(), "channel"]


def moved_between_geos(geos: pd.DataFrame | None) -> float:
    """The money that one geo gives up and another gets, within the same channel."""
    if geos is None:
        return 0.0
    by_channel = geos.assign(size=geos["change"].abs()).groupby("channel")[["size", "change"]].sum()
    moved = float((by_channel["size"] - by_channel["change"].abs()).sum() / 2)
    return moved if moved > 1e-4 * geos["current_spend"].sum() else 0.0


def gain_point(summary: Row, units: Units) -> Point:
    if summary["verdict"] == "change nothing":
        return Point("What it gains", "No change", f"Spend stays at {units.money(summary['current_spend'])}.")
    gain, low, high = (units.outcome(summary[key], signed=True) for key in ("gain", "gain_low", "gain_high"))
    detail = f"Expected change in {units.outcome_name}, {units.interval} likely between {low} and {high}."
    figure = f"{gain} {units.outcome_name}" if units.counts else gain
    if pd.notna(summary["profit_gain"]):
        detail += f" Profit after media: {units.money(summary['profit_gain'], signed=True)}."
    if not summary["target_met"]:
        detail += f" The plan misses its {missed_aim(summary)}."
    return Point("What it gains" if summary["gain"] >= 0 else "What it costs", figure, detail)


def missed_aim(summary: Row) -> str:
    kind = "goal" if summary["objective"] == "target_outcome" else "target"
    return f"{kind} of {number(summary[kind])}"


def certainty_point(summary: Row, plan: pd.DataFrame, support: Mapping[str, Support] | None = None) -> Point:
    title = "How sure we are"
    if summary["move_share"] == 0:
        detail = (
            f"The best-looking move loses with a chance of {chance(summary['full_loss_chance'])}, and the "
            f"limit is {percent(summary['max_loss_chance'])}. An experiment would narrow that."
        )
        return Point(title, "Too unsure to move", detail)
    if not is_optimised(summary):
        if summary["verdict"] == "change nothing":
            return Point(title, "No change", "This is the current plan.")
    elif summary["verdict"] != "move":
        return Point(title, "No better mix", "Within the limits, no other mix is expected to do better.")
    loses, detail = _odds(summary)
    if not (plan["evidence"] == "tested").any():
        detail += " No experiment has checked the model."
    if summary["move_share"] < 1:
        detail += f" To limit risk, moves are cut to {percent(summary['move_share'])}."
    figure = chance(1 - loses).capitalize()
    shares = _shares_by_support(plan, support) if support else {}
    doubtful = {each: share for each, share in shares.items() if each.condition}
    if sum(doubtful.values()) >= _LARGE_SHARE:
        figure += f", if you trust {listed(dict.fromkeys(each.condition for each in doubtful))}"
    return Point(title, figure, detail)


def _odds(summary: Row) -> tuple[float, str]:
    """The chance that the plan fails at what it sets out to do, and the sentences that explain it."""
    opening, loses = "The model's chance that this plan", summary["loss_chance"]
    same_total = abs(summary["planned_spend"] - summary["current_spend"]) <= 1e-6 * summary["current_spend"]
    priced = {
        "profit": "makes more profit than the current plan",
        "target_marginal_roas": "earns its target return on the change",
    }.get(summary["objective"])
    if priced or same_total:
        return loses, f"{opening} {priced or 'beats the current plan'}. Chance of a loss: {chance(loses)}."
    # A larger budget nearly always brings more and a smaller one less, which says nothing of the mix.
    profit = summary.get("profit_loss_chance", nan)
    of_profit = f" Chance of less profit: {chance(profit)}." if pd.notna(profit) else ""
    if not is_optimised(summary):
        return loses, f"{opening} brings more than the current plan.{of_profit}"
    detail = f"{opening} beats the current mix at the same budget."
    if "mix_loss_chance" not in summary:  # In runs of release 0.1.0, `loss_chance` is that of the mix.
        return loses, detail
    detail += f" Chance that it brings less than the current plan: {chance(loses)}.{of_profit}"
    return summary["mix_loss_chance"], detail


def is_optimised(summary: Row) -> bool:
    """A plan that was only priced has no best-looking move."""
    return bool(pd.notna(summary["full_loss_chance"]))


def evidence_point(plan: pd.DataFrame, support: Mapping[str, Support]) -> Point:
    """What stands behind the money that moves, or behind all the spend if none does."""
    shares, moved = _shares_by_support(plan, support), moves(plan)
    channels = (moved if len(moved) else plan)["channel"]
    parts = [
        f"{percent(share)} on {each.label} ({briefly(name for name in channels if support[name] == each)})"
        for each, share in shares.items()
    ]
    detail = f"Of the {'changes in spend' if len(moved) else 'spend'}: {'; '.join(parts)}."
    if not (plan["evidence"] == "tested").any():
        detail += " No channel has been tested."
    largest, share = next(iter(shares.items()))
    figure = (
        largest.label if share > 0.995 else f"mostly {largest.label}" if share > 0.5 else "mixed evidence"
    )
    return Point("What it rests on", figure.replace("a test", "tests").capitalize(), detail)


def _shares_by_support(plan: pd.DataFrame, support: Mapping[str, Support]) -> dict[Support, float]:
    """The largest first."""
    moved = moves(plan).set_index("channel")["change"].abs()
    money = moved if len(moved) else plan.set_index("channel")["current_spend"]
    shares: dict[Support, float] = {}
    for channel, amount in money.items():
        shares[support[channel]] = shares.get(support[channel], 0) + amount / (money.sum() or 1)
    return dict(sorted(shares.items(), key=lambda pair: -pair[1]))

"""Which experiment to run next, if any, and what it would cost."""

from collections.abc import Iterator

from ..blocks import Block, Column, Run, Text, figures, table, words
from ..wording import percent, yes_no

_WEEKS = Column("Weeks + cooldown", lambda row: f"{row['length_weeks']:g} + {row['cooldown_weeks']:g}")


def next_test(run: Run) -> Iterator[Block]:
    units, channel = run.units, words("Channel", "channel")
    if (options := run.get("test_options")) is not None:
        say, unit = units.worth(options["unit"].iloc[0])
        yield Text(
            f"Each test's cost in {unit}, and what its result should add to later plans. The best is first."
        )
        columns = [
            words("Test", "headline"),
            words("Design", "design"),
            _WEEKS,
            figures("Cost", "cost", say),
            figures("Adds", "gain", say),
            words("Too weak", "too_weak", yes_no),
            words("Worth running", "worth_running", yes_no),
        ]
        yield table(options[options["design"] != "none"], columns)
        if (arms := run.get("factorial_design")) is not None:
            yield Text("mmm design gives the geos and the budgets of a test of several channels at once.")
            levels = Column(
                "Low and high, times usual spend",
                lambda row: f"{row['spend_low']:g} and {row['spend_high']:g}",
            )
            columns = [channel, levels, figures("Cost", "cost", say), words("Note", "note")]
            yield table(arms, columns, "The test of several channels")
    if (designs := run.get("test_designs")) is not None:
        columns = [
            channel,
            words("Design", "design"),
            figures("Share of market", "treated_share", percent),
            figures("Power", "power", percent),
            figures("Interval narrows by", "roas_narrowing", percent),
            words("Geos to treat", "treated_geos", lambda geos: str(geos).replace("+", ", ")),
            words("Note", "note"),
        ]
        yield table(designs, columns, "The tests of one channel")
    if (ranked := run.get("next_experiment")) is not None:
        yield table(
            ranked.sort_values("rank"), [channel, words("Advice", "advice")], "Advice on each channel"
        )

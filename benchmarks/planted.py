"""Ordinary slips of random kind, channel, size and time, planted in a business's panel and anchors."""

from dataclasses import dataclass, replace

import numpy as np

UNITS = (0.001, 0.01, 100, 1000)
FACTORS = (*UNITS, 0.1, 0.5, 2, 3, 7, 10)


@dataclass
class Slipped:
    """`new` is the number of weeks since the published run, or None on a first run."""

    rng: np.random.Generator
    panel: object
    anchors: tuple
    new: int | None
    about: str = ""

    def __post_init__(self):
        self.channel = int(self.rng.integers(len(self.panel.channels)))

    def pick(self, options):
        choice = options[self.rng.integers(len(options))]
        self.about += f" {choice}"
        return choice

    def weeks(self):
        """Mostly the newest weeks, where most slips are made; else up to a quarter anywhere."""
        count, length = len(self.panel.weeks), int(self.rng.integers(1, 14))
        if self.rng.random() < 0.6:
            start, length = count - (self.new or length), count
        else:
            start = int(self.rng.integers(count - length))
        self.about += f" weeks {start}:{min(start + length, count)} of {count}"
        return slice(start, start + length)

    def scale(self, field, where, factor):
        values = getattr(self.panel, field).copy()
        values[where] *= factor
        self.panel = replace(self.panel, **{field: values})

    def edit_anchor(self, **changes):
        """The last anchor, which a later run is the first to see. Each change is a factor or a value."""
        last = self.anchors[-1]
        scaled = {name: getattr(last, name) * by for name, by in changes.items() if not isinstance(by, str)}
        self.anchors = (*self.anchors[:-1], replace(last, **changes | scaled))


def channel_scaled(s):
    s.scale("spend", (s.weeks(), ..., s.channel), s.pick(FACTORS))


def channel_missing(s):
    s.scale("spend", (s.weeks(), ..., s.channel), np.nan)


def all_spend_scaled(s):
    s.scale("spend", s.weeks(), s.pick(FACTORS))


def sales_scaled(s):
    s.scale("outcome", s.weeks(), s.pick(FACTORS))


def sales_zero(s):
    s.scale("outcome", s.weeks(), 0)


def control_in_another_unit(s):
    s.scale("control_values", (s.weeks(), ..., 0), s.pick((0, *UNITS)))


def part_week(s):
    days = s.pick(range(1, 7))
    s.scale("outcome", -1, days / 7)
    s.scale("spend", -1, days / 7)


def running_total(s):
    periods = s.panel.weeks.to_period(s.pick("YQM"))
    spend = s.panel.spend.copy()
    for period in set(periods):
        spend[periods == period, :, s.channel] = spend[periods == period, :, s.channel].cumsum(axis=0)
    s.panel = replace(s.panel, spend=spend)


def column_in_another_unit(s):
    s.scale("spend", (..., s.channel), s.pick(FACTORS if s.new else UNITS))


def channel_dropped(s):
    """On a first run no one could know of it, so there it stops at some week and never comes back."""
    start = 0 if s.new else s.pick(range(len(s.panel.weeks) // 2, len(s.panel.weeks) - 4))
    s.scale("spend", (slice(start, None), ..., s.channel), np.nan)


def columns_swapped(s):
    spend, weeks, pair = s.panel.spend.copy(), s.weeks(), [s.channel, s.channel - 1]
    spend[weeks, :, pair] = spend[weeks, :, pair[::-1]]
    s.panel = replace(s.panel, spend=spend)


def anchor_in_another_unit(s):
    factor = s.pick(UNITS)
    s.edit_anchor(estimate=factor, se=factor)


def anchor_mistyped(s):
    s.edit_anchor(**{s.pick(("estimate", "spend")): s.pick((10, 0.1))})


def anchor_negative(s):
    s.edit_anchor(estimate=-1)


def anchor_of_another_metric(s):
    s.edit_anchor(metric=s.pick(("roas", "cpa")))


KINDS = (
    *(channel_scaled, channel_missing, all_spend_scaled, sales_scaled, sales_zero, control_in_another_unit),
    *(part_week, running_total, column_in_another_unit, channel_dropped, columns_swapped),
    *(anchor_in_another_unit, anchor_mistyped, anchor_negative, anchor_of_another_metric),
)


def plant(rng, panel, anchors, new):
    """The inputs with one slip. Spend that is NaN has no rows."""
    kind, slipped = KINDS[rng.integers(len(KINDS))], Slipped(rng, panel, anchors, new)
    kind(slipped)
    return kind.__name__, slipped

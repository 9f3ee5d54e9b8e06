"""The kinds of business that the lab grades on."""

from dataclasses import dataclass, replace

type Range = tuple[float, float]


@dataclass(frozen=True)
class World:
    """SDs are of logs. Each business, or each of its channels, draws its own value from a range."""

    about: str
    weeks: int = 156
    channels: int = 7
    geos: int = 1
    hidden_sd: float = 0.08
    hidden_drivers: int = 1
    follow: Range = (1.0, 2.5)  # per cent of spend for each per cent of demand that planners see coming
    own_sd: Range = (0.15, 0.35)  # of the spend that has no such reason
    budget_sd: float = 0.0  # of swings in the whole budget
    flighted: float = 0.3  # the share of channels that go dark between bursts
    size_sd: float = 0.6  # of the channels' sizes
    payback: Range = (0.4, 4.0)  # ROAS over break-even
    spread_payback: bool = False  # whether every business spans that whole range
    additive: bool = False
    drift_sd: float = 0.0  # of a year's change in each channel's effect
    price_sd: float = 0.03
    price_seen: float = 1.0  # the share of price changes that the price column shows
    synergy: float = 0.0
    regime_change: bool = False
    test_weeks: int = 4
    cooldown_weeks: int = 4
    media_share: Range = (0.1, 0.45)  # of sales
    dominance: float = 1.0  # how many times better than the others the first channel pays back
    useless: int = 0  # the number of channels that do almost nothing
    noise: float = 0.05  # of the recorded sales
    weekly_orders: float = 0.0  # if above zero, sales are a Poisson count with about this mean
    odd_weeks: int = 0  # in which sales halve or double for a reason that is not on file
    commission: float = 0.0  # the share of sales that the last channel costs; it adds almost none
    jump: float = (
        1.0  # the factor by which the largest channel's effect rises or falls, 45 weeks before the end
    )
    fade: float = 1.0  # the factor by which it falls evenly over the last 78 weeks
    funnel: Range = (0.0, 0.0)  # the share of the second largest channel's spend that the largest one creates


_REAL = World("Planners spend when demand is coming, and some of that demand is hidden")
_CLEAN = World("Spend ignores demand, and nothing is hidden", hidden_sd=0.0, follow=(0.0, 0.0))

TUNING = {
    "clean": _CLEAN,
    "real": _REAL,
    "adversarial": World("Spend nearly copies demand", follow=(1.5, 2.5), own_sd=(0.04, 0.08), flighted=0.0),
    "additive": replace(_REAL, about="As real, but media adds to demand", additive=True),
    "drivers": replace(
        _REAL, about="Three hidden drivers, each followed by its own channels", hidden_drivers=3
    ),
    "comoving": replace(_CLEAN, about="As clean, but the whole budget swings together", budget_sd=0.2),
    "small": replace(
        _CLEAN,
        about="As clean, with small channels whose ROAS differs tenfold",
        size_sd=1.3,
        spread_payback=True,
    ),
    "budget": replace(
        _CLEAN,
        about="As clean, but channels are shares of one varying budget",
        budget_sd=0.25,
        own_sd=(0.08, 0.2),
        flighted=0.0,
        channels=4,
    ),
    "dominant": replace(
        _CLEAN, about="One channel pays back twenty times better", dominance=20.0, channels=4, budget_sd=0.1
    ),
    "useless": replace(_CLEAN, about="As clean, but three channels do almost nothing", useless=3),
    "light": replace(_CLEAN, about="As clean, and media makes a tenth of sales", media_share=(0.1, 0.1)),
    "heavy": replace(_CLEAN, about="As clean, and media makes 55% of sales", media_share=(0.55, 0.55)),
    "counts": replace(_CLEAN, about="About five orders a week", weekly_orders=5.0, channels=3, noise=0.0),
    "outliers": replace(_CLEAN, about="As clean, but in four weeks sales halve or double", odd_weeks=4),
    "commission": replace(_CLEAN, about="One channel is a commission on sales", commission=0.02, channels=4),
    "drift": replace(_REAL, about="As real, but each channel's effect drifts", drift_sd=0.3),
    "jump": replace(_REAL, about="As real, but the largest channel's effect jumps threefold", jump=3.0),
    "fade": replace(_REAL, about="As real, but the largest channel's effect fades to a third", fade=3.0),
    "funnel": replace(_REAL, about="As real, but the largest channel fills the next one", funnel=(0.3, 0.6)),
    "geo": replace(_REAL, about="As real, in eight geos of unequal size", geos=8, channels=5, weeks=104),
    "noisy_geos": replace(
        _REAL, about="As geo, in twenty very noisy geos", geos=20, channels=5, weeks=104, noise=0.3
    ),
}
# For the final grade only: no default is chosen on these.
HELD_BACK = {
    "pricing": replace(
        _REAL, about="Price moves sales most, and is only partly recorded", price_sd=0.12, price_seen=0.6
    ),
    "interactions": replace(_REAL, about="Channels work better in pairs", synergy=0.5),
    "short": replace(_REAL, about="Only 39 weeks of history", weeks=39),
    "regime": replace(_REAL, about="Demand and every channel's effect change halfway", regime_change=True),
    "early": replace(
        _REAL, about="Tests are read after two weeks, with no cooldown", test_weeks=2, cooldown_weeks=0
    ),
}
WORLDS = TUNING | HELD_BACK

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
    "drift": replace(_REAL, about="As real, but each channel's effect drifts", drift_sd=0.3),
    "geo": replace(_REAL, about="As real, in eight geos of unequal size", geos=8, channels=5, weeks=104),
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

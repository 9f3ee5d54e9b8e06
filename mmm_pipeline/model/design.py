"""Assembles a panel, the settings and the anchors into the arrays of the compiled model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..anchors import Anchor
from ..config.model import ModelSettings
from ..panel import Floats, Panel
from . import priors
from .baseline import LEVEL_MEAN
from .checks import MIN_WEEKS
from .drivers import Drivers
from .evidence import by_prior, observations
from .gaps import on_file, unrecorded_carryover
from .linear import LinearTerms
from .media import Media
from .parameters import Structure
from .replay import Rows, shown_in_history
from .response import Cells
from .spectrum import Basis, banded_regression, geo_rotation, sampled_regression

# As a share of demand. Infinity would make the gradient NaN.
_NO_CEILING = 1e6


@dataclass(frozen=True, eq=False)
class Design:
    panel: Panel
    settings: ModelSettings
    anchors: tuple[Anchor, ...]
    bias_terms: bool

    @cached_property
    def media(self) -> Media:
        return Media(self.panel, self.settings)

    @cached_property
    def drivers(self) -> Drivers:
        return Drivers(self.panel, self.settings)

    @cached_property
    def linear(self) -> LinearTerms:
        return LinearTerms(self.drivers, self.media.exposure, self.bias_terms)

    @cached_property
    def kinds(self) -> SimpleNamespace:
        """Each channel's kind of carryover and curve, as masks."""
        return SimpleNamespace(
            in_reach=self.media.in_reach,
            delayed=self._where("carryover", "delayed"),
            logistic=self._where("saturation", "logistic"),
            squared=self._where("saturation", "s_shaped"),
        )

    @cached_property
    def structure(self) -> Structure:
        masks = (
            self.kinds.delayed,
            self.kinds.logistic,
            self._where("saturation", "hill"),
            self.media.log_frequency,
        )
        extras = any(mask.any() for mask in masks) or bool(self.settings.control_signs)
        return Structure(geos=not self.panel.is_national, extras=extras)

    @cached_property
    def history(self) -> Cells:
        media = self.media
        exposure, frequency = (
            media.lagged(media.with_lead_in(x)) for x in (media.exposure, media.log_frequency)
        )
        return Cells(exposure, media.size[None, :, None], self.drivers.log_demand[None], frequency)

    @cached_property
    def unseen(self) -> Any:
        """(geo, week): the cells whose outcome is left out."""
        cells = np.isnan(self.panel.outcome.T)
        for anchor in self.anchors:
            cells = cells | shown_in_history(anchor, self.panel)
        return cells

    @cached_property
    def kept(self) -> Any:
        """(week,): the weeks in the likelihood. Their unseen cells are sampled, and the other weeks cost nothing."""
        kept = ~self.unseen.all(axis=0)
        # A test that shows in the history can cover all of it.
        return kept if kept.sum() >= MIN_WEEKS else ~self.panel.excluded

    @cached_property
    def basis(self) -> Basis:
        return Basis.over(self.kept)

    @cached_property
    def outcome(self) -> SimpleNamespace:
        """The outcome's side of the likelihood."""
        demand = self.media.size[:, None] * np.exp(self.drivers.log_demand)
        share = np.where(self.unseen, 1.0, self.panel.outcome.T / demand)
        # How noisy each geo is beside the others, from the weekly changes that are its own.
        changes = np.diff(share - share.mean(axis=0))
        own_noise = np.sqrt((changes**2).mean(axis=1)) + 1e-6
        return SimpleNamespace(
            # Adding back what the first estimate of demand took out centres the coefficients' priors on zero.
            target=share + self.drivers.shared_demand_at(self.drivers.values) - LEVEL_MEAN,
            demand=demand,
            # The most that media can explain, where that is known. The floor is for weeks of closure or refunds.
            ceiling=(np.where(self.kept, np.maximum(share, 0.3), _NO_CEILING) * demand).sum(axis=0),
            signed=self.linear.signed(self.drivers.values),
            departures=self.drivers.departures(
                self.kept, unrecorded_carryover(self.panel, self.media.exposure)
            ),
            missing=np.flatnonzero(self.unseen & self.kept),
            **geo_rotation(own_noise / np.exp(np.log(own_noise).mean())),
        )

    @cached_property
    def regression(self) -> SimpleNamespace:
        return banded_regression(self.linear.values, self.outcome, self.basis)

    @cached_property
    def pooled(self) -> Floats:
        """(channel,): 1 where the prior on ROAS is the default, which the channels share."""
        own = {a.channels[0] for a in self.anchors if by_prior(a, self.settings, self.panel)} | set(
            self.panel.organic
        )
        return np.array(
            [name not in own and not self.settings.prior_of("roas", name) for name in self.panel.channels],
            float,
        )

    @cached_property
    def sizes(self) -> dict[str, int]:
        return {
            "channel": len(self.panel.channels),
            "geo": len(self.panel.geos),
            "process": self.outcome.loading.shape[1],
            "scale": len(self.linear.scales),
            "signed": len(self.outcome.signed),
            "missing": len(self.outcome.missing),
            "one": 1,
        }

    @cached_property
    def prior_table(self) -> Floats:
        blocks = self.structure.blocks().items()
        return priors.prior_table(
            self._knots(name, dim, i) for name, dim in blocks for i in range(self.sizes[dim])
        )

    @cached_property
    def score_count(self) -> int:
        plain = sum(
            int(np.prod([self.sizes[dim] for dim in dims])) for dims in self.structure.scores().values()
        )
        return self.prior_table.shape[1] + plain

    def replays(self, results: Sequence[Rows]) -> tuple[Cells, SimpleNamespace]:
        """The cells and the index with which `response.replayed` gives each of `results`."""
        zero = np.zeros(1, int)
        rows = Rows.join(
            [Rows(zero, zero, zero, np.zeros(1), np.ones((1, self.media.max_lag + 1))), *results]
        )
        ends = np.cumsum([0, *(len(result.week) for result in results)])
        history, place = self.history, (rows.channel, rows.geo, rows.week)

        def at_rows(values: Any) -> Floats:
            return np.broadcast_to(values, self.media.exposure.shape + values.shape[3:])[place][:, None, None]

        surroundings = map(at_rows, (history.size, history.log_demand, history.log_frequency))
        index = SimpleNamespace(channel=rows.channel, geo=rows.geo, weight=rows.weight)
        index.last, index.before_first = ends[1:], ends[:-1]
        return Cells(rows.exposure[:, None, None], *surroundings), index

    def arrays(self) -> dict[str, Any]:
        seen = observations(self.anchors, self.media)
        cells, index = self.replays([observation.rows for observation in seen])
        cooldowns = [a for a in self.anchors if a.carryover is not None and len(a.channels) == 1]
        history = vars(self.history) | {
            name: self.media.with_lead_in(getattr(self.media, name))[..., None]
            for name in ("exposure", "log_frequency")
        }
        return {
            **vars(self.outcome),
            **vars(self.kinds),
            **vars(index),
            **{f"history_{name}": values for name, values in history.items()},
            **{f"replay_{name}": values for name, values in vars(cells).items()},
            **vars(sampled_regression(self.linear.values, self.outcome, self.basis)),
            "basis": self.basis.matrix,
            "base_scale": self.linear.base_scale,
            "scale_map": self.linear.scale_map,
            "prior_table": self.prior_table,
            "score_count": [self.score_count],
            "jitter": np.arange(self.score_count) < self.prior_table.shape[1],
            "pooled": self.pooled,
            "spend": self.media.basis_spend,
            "link": [observation.link for observation in seen],
            "anchor_estimate": [observation.estimate for observation in seen],
            "anchor_se": [observation.se for observation in seen],
            "cooldown_channel": [self.panel.channels.index(a.channels[0]) for a in cooldowns],
            "cooldown_estimate": [a.carryover for a in cooldowns],
            "cooldown_se": [a.carryover_se or priors.COOLDOWN_SE for a in cooldowns],
        }

    def _where(self, setting: str, value: str) -> Floats:
        return np.array(
            [self.settings.of_channel(name, setting) == value for name in self.panel.channels], float
        )

    def _knots(self, name: str, dim: str, position: int) -> Floats:
        settings = self.settings
        channel = self.panel.channels[position] if dim == "channel" else None
        if name == "roas":
            return self._roas_knots(position)
        if name == "slope" and channel and settings.of_channel(channel, "saturation") != "hill":
            return priors.normal_on_log_scale(name, 1.0 + self.kinds.squared[position], 0.0)
        if name == "demand_power" and settings.form != "blend":
            return priors.normal_on_log_scale(name, float(settings.form == "multiplicative"), 0.0)
        return priors.knots_of(self.linear.scales[position] if dim == "scale" else name, settings, channel)

    def _roas_knots(self, position: int) -> Floats:
        channel = self.panel.channels[position]
        if channel in self.panel.organic:
            own = self.settings.channels[channel].priors.roas if channel in self.settings.channels else None
            return (
                priors.stated_knots("roas", own) if own else priors.knots_of("organic_share", self.settings)
            )
        by_tests = any(
            a.channels == (channel,) and by_prior(a, self.settings, self.panel) for a in self.anchors
        )
        if not by_tests and (stated := self.settings.prior_of("roas", channel)):
            return priors.stated_knots("roas", stated)
        spend = sum(self.media.basis_spend[self.panel.channels.index(name)] for name in self.panel.paid)
        centre = priors.PAID_SHARE * self.media.size.sum() * on_file(self.panel).sum() / spend
        # Where tests are the prior they take the default's place, so it is made too wide to matter.
        return priors.normal_on_log_scale("roas", centre, 5.0 if by_tests else 1.0)

"""Everything but media, integrated out: level, trend, season, controls, bias terms and noise.

In the cosine basis a stationary trend is independent across frequencies, and a rotation across geos
gathers the trend that they share into one series. What is left is a weighted regression with normal
priors on its coefficients, which has a closed form. `xp` is PyTensor in the sampled graph, and
NumPy when the baseline is recovered afterwards.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

type Array = Any  # a NumPy array or a PyTensor variable

# The baseline's mean, as a share of the mean outcome. Zero is three standard deviations away.
LEVEL_MEAN = 0.75
LEVEL_SD = 0.25
SLOW_MEMORY = 0.98
# An outcome that is left out in only some geos is sampled, with this SD as a share of its predicted demand.
MISSING_SD = 3.0


@dataclass(frozen=True)
class Noise:
    """White noise and two AR(1) trends. The last axis has the geos' own process, then any shared one."""

    noise: Array
    trend: Array
    trend_memory: Array
    slow_trend: Array

    @classmethod
    def of(cls, values: Mapping[str, Array]) -> "Noise":
        return cls(values["noise"], values["trend"], values["trend_memory"], values["slow_trend"])


def ridge(xp: Any, ratio: Array) -> Array:
    """Return how far the joint size of noise and quick trend lies above the noise alone, in scores.

    The data fix their joint size and hardly their `ratio`, which makes a bent ridge of their two scores. So the
    sampler moves along the size and the ratio.
    """
    return 0.5 * xp.log1p(0.4 * xp.exp(2 * ratio))


def prior_precisions(xp: Any, term_scale: Array, base_scale: Array, scale_map: Array) -> Array:
    """Return the precision of each linear coefficient, whose prior SD is its base times its learned scales."""
    return xp.exp(-2 * (scale_map * xp.log(term_scale)[..., None, :]).sum(axis=-1)) / base_scale**2


def variances(noise: Noise, cosines: Array, level: Array, loading: Array) -> Array:
    """(series, frequency). `loading` is (series, process) and `level` the prior variance of each mean."""

    def spectrum(sd: Array, memory: Array) -> Array:
        return sd**2 * (1 - memory**2) / (1 + memory**2 - 2 * memory * cosines)

    power = (
        noise.noise[..., None] ** 2
        + spectrum(noise.trend[..., None], noise.trend_memory[..., None])
        + spectrum(noise.slow_trend[..., None], SLOW_MEMORY)
        + level
    )
    return loading @ power


def autocovariances(noise: Noise, lags: Array, loading: Array) -> Array:
    """(series, lag): the processes of `variances` in time, where a forecast needs them."""
    by_process = (
        noise.noise[..., None] ** 2 * (lags == 0)
        + noise.trend[..., None] ** 2 * noise.trend_memory[..., None] ** lags
        + noise.slow_trend[..., None] ** 2 * SLOW_MEMORY**lags
    )
    return loading @ by_process


def gram_matrix(xp: Any, data: Any, band_precision: Array, prior_precision: Array) -> Array:
    """The posterior precision of the linear coefficients. `data` has each band's products of pairs of terms."""
    return (band_precision @ data.band_products)[data.pair] + xp.eye(data.pair.shape[0]) * prior_precision


def without_departures(data: Any, values: Array) -> Array:
    """(geo, week) values, less whatever each geo's own response to season, trend and controls could explain."""
    weight = data.own_scale**-2
    own = values - (weight * values).sum(axis=-2, keepdims=True) / weight.sum()
    along = (data.departures * own[..., None, :]).sum(axis=-1)
    return values - (along[..., None] * data.departures).sum(axis=-2)


def rotate(data: Any, values: Array) -> Array:
    """From (geo, week) to independent series, of which the first has all the trend that geos share."""
    return _reflect(data.mirror, values / data.own_scale)


def rotate_back(data: Any, series: Array) -> Array:
    return _reflect(data.mirror, series) * data.own_scale


def _reflect(mirror: Array, values: Array) -> Array:
    return 2 * mirror * (mirror * values).sum(axis=-2, keepdims=True) - values

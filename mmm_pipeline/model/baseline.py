"""Everything but media, integrated out: level, trend, season, controls, bias terms and noise.

In the cosine basis a stationary trend is independent across frequencies, and a rotation across geos
gathers the trend that they share into one series. What is left is a weighted regression with normal
priors on its coefficients, which has a closed form. `xp` is NumPy or PyTensor, as in `response`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .response import Array

# The baseline's mean, as a share of the mean outcome. Zero is three standard deviations away.
LEVEL_MEAN = 0.75
LEVEL_SD = 0.25
SLOW_MEMORY = 0.98


@dataclass(frozen=True)
class Noise:
    """White noise and two AR(1) trends. The last axis has the geos' own process, then any shared one."""

    noise: Array
    trend: Array
    trend_memory: Array
    slow_trend: Array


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
    return (loading[:, :, None] * power[..., None, :, :]).sum(axis=-2)


def autocovariances(noise: Noise, lags: Array, loading: Array) -> Array:
    """(series, lag): the processes of `variances` in time, where a forecast needs them."""
    by_process = (
        noise.noise[..., None] ** 2 * (lags == 0)
        + noise.trend[..., None] ** 2 * noise.trend_memory[..., None] ** lags
        + noise.slow_trend[..., None] ** 2 * SLOW_MEMORY**lags
    )
    return loading @ by_process


def normal_equations(xp: Any, terms: Array, precision: Array, prior_precision: Array, residual: Array) -> Any:
    """The posterior precision of the linear coefficients, and its product with their mean."""
    weighted = terms * precision[..., None, :]
    identity = xp.eye(terms.shape[0])
    return weighted @ terms.T + identity * prior_precision[..., None], xp.matvec(weighted, residual)


def cosine_basis(weeks: int) -> Array:
    """The orthonormal DCT-II as a (week, frequency) matrix."""
    angles = np.pi * np.outer(np.arange(weeks) + 0.5, np.arange(weeks)) / weeks
    return np.cos(angles) * np.sqrt(np.where(np.arange(weeks) == 0, 1, 2) / weeks)


def geo_rotation(noise_scale: Array) -> tuple[Array, Array]:
    """A map from geos to independent series, and each series' loading on the own and the shared process."""
    geos = len(noise_scale)
    if geos == 1:
        return np.ones((1, 1)), np.ones((1, 1))
    shared = 1 / noise_scale
    axes = np.linalg.qr(shared[:, None], mode="complete").Q.T
    loading = np.column_stack([np.ones(geos), np.eye(geos)[0] * (shared @ shared)])
    return axes / noise_scale, loading

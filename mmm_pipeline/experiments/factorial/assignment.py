"""Gives each geo an arm for each channel, by a random draw that is then balanced by coordinate exchange."""

import numpy as np
from numpy.random import Generator

from ...panel import Floats
from .baseline import Baseline

_SWEEPS = 6
_CANDIDATES = 100
# With few geos not every balance can be had, and the best of several draws comes closer.
_GEOS_DRAWN = 300
_MOST_DRAWS = 12
# How much each kind of imbalance counts, in units of what a purely random draw would leave.
_SIZE, _ORTHOGONAL, _PRECISION, _HISTORY = 5.0, 3.0, 1.0, 0.7


def most_channels(geos: int) -> int:
    """Return how many channels so many geos can test. Over half of the geos are left to measure the error."""
    return max((geos - 2) // 2, 0)


def assign_arms(baseline: Baseline, weight: Floats, spend: Floats, rng: Generator) -> Floats:
    """Return (geo, channel) arms of 1 or -1, given each geo's `weight` in the readout and its usual `spend`."""
    shared = [
        _SIZE * _unit(baseline.size),
        _PRECISION * _unit(weight),
        _PRECISION * _unit(np.ones(len(weight))),
        *(
            _HISTORY * _unit(scale * pattern)
            for pattern in baseline.patterns.T
            for scale in (weight, baseline.size)
        ),
    ]
    balances = [np.column_stack([*shared, _SIZE * _unit(own)]) for own in spend.T]
    across = (_ORTHOGONAL * _unit(np.ones(len(weight))), _PRECISION * _unit(weight))
    draws = [
        _balanced(rng.choice([-1.0, 1.0], spend.shape), balances, across, rng)
        for _ in range(int(np.clip(_GEOS_DRAWN // len(weight), 1, _MOST_DRAWS)))
    ]
    arms = min(draws, key=lambda draw: draw[1])[0]
    # A coin decides which half is the high one, so every geo is as likely to get either arm.
    return arms * rng.choice([-1.0, 1.0], arms.shape[1])


def level_multiples(arms: Floats, spend: Floats, swings: Floats) -> tuple[Floats, Floats]:
    """Return each channel's low and high multiple. The arm with more spend moves less, so the total stays level."""
    low, high = ((spend * (arms == arm)).sum(axis=0) + 1e-12 for arm in (-1, 1))
    down, up = (np.maximum(swings * np.minimum(ratio, 1), 0.01) for ratio in (high / low, low / high))
    return (1 - down).round(2), (1 + up).round(2)


def _balanced(
    arms: Floats, balances: list[Floats], across: tuple[Floats, ...], rng: Generator
) -> tuple[Floats, float]:
    """Return the arms once no exchange improves them, and the imbalance that is left."""
    left = np.full(len(balances), np.inf)
    for _ in range(_SWEEPS):
        before = arms.copy()
        for channel, own in enumerate(balances):
            others = np.delete(arms, channel, axis=1)
            wanted = np.column_stack([own, *(others * scale[:, None] for scale in across)])
            left[channel] = _exchange(arms[:, channel], wanted, rng)
        if np.array_equal(arms, before):
            break
    return arms, float(left.sum())


def _exchange(arms: Floats, wanted: Floats, rng: Generator) -> float:
    """Flip one or two of `arms` at a time, in place, toward being orthogonal to the columns of `wanted`."""
    while True:
        imbalance, geos = arms @ wanted, rng.permutation(len(arms))[:_CANDIDATES]
        steps = -2 * arms[geos, None] * wanted[geos]
        alone = 2 * steps @ imbalance + (steps**2).sum(axis=1)
        change = alone[:, None] + alone + 2 * steps @ steps.T
        np.fill_diagonal(change, alone)
        if change.min() > -1e-9:
            return float(imbalance @ imbalance)
        arms[geos[np.unique(np.unravel_index(change.argmin(), change.shape))]] *= -1


def _unit(values: Floats) -> Floats:
    return values / (np.linalg.norm(values) or 1.0)

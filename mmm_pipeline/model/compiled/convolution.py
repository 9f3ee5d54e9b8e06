"""Carryover as a PyTensor operation that runs along the weeks, where the processor can take many at once.

PyTensor's own convolution runs along the lags, and is several times slower when their number is free.
"""

from inspect import unwrap
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key


@numba_njit
def _convolve(series: Any, weights: Any) -> Any:
    """(channel, geo, week), from a series with a lead-in and (channel, lag) weights, the same week first."""
    series, (channels, geos, length), lags = np.ascontiguousarray(series), series.shape, weights.shape[1]
    stock = np.zeros((channels, geos, length - lags + 1))
    for channel in range(channels):
        for geo in range(geos):
            row = stock[channel, geo]
            for lag in range(lags):
                weight, earlier = weights[channel, lag], series[channel, geo, lags - 1 - lag :]
                for week in range(len(row)):
                    row[week] += weight * earlier[week]
    return stock


@numba_njit
def _back_to_weights(series: Any, slope: Any) -> Any:
    series, slope = np.ascontiguousarray(series), np.ascontiguousarray(slope)
    channels, geos, weeks = slope.shape
    lags = series.shape[2] - weeks + 1
    found = np.zeros((channels, lags))
    for channel in range(channels):
        for geo in range(geos):
            row = slope[channel, geo]
            for lag in range(lags):
                total, earlier = 0.0, series[channel, geo, lags - 1 - lag :]
                for week in range(weeks):
                    total += row[week] * earlier[week]
                found[channel, lag] += total
    return found


class Convolution(Op):
    __props__ = ()

    def make_node(self, *series_and_weights: Any) -> Apply:
        return Apply(self, series_and_weights, [series_and_weights[0].type()])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        outputs[0][0] = unwrap(_convolve)(*inputs)

    def pullback(self, inputs: Any, outputs: Any, slopes: Any) -> list[Any]:
        (series, weights), (slope,) = inputs, slopes
        edge = pt.zeros((*slope.shape[:2], weights.shape[1] - 1))
        padded = pt.specify_shape(pt.concatenate([edge, slope, edge], axis=2), series.type.shape)
        return [self(padded, weights[:, ::-1]), _WeightSlopes()(series, slope)]


class _WeightSlopes(Op):
    __props__ = ()

    def make_node(self, *series_and_slope: Any) -> Apply:
        return Apply(self, series_and_slope, [pt.dmatrix()])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        outputs[0][0] = unwrap(_back_to_weights)(*inputs)


# With no key, PyTensor keeps no compiled copy that a later release would have to outdate.
register_funcify_and_cache_key(Convolution)(lambda op, **_: (_convolve, None))
register_funcify_and_cache_key(_WeightSlopes)(lambda op, **_: (_back_to_weights, None))

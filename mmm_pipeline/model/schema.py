"""The arrays that the compiled model takes."""

from .parameters import Structure

type Shape = tuple[int | None, ...]

INTEGERS = frozenset(
    {"score_count", "channel", "geo", "last", "before_first", "missing", "cooldown_channel", "band", "pair"}
)

# The log SD of the level around which the channels' ROAS scatter.
ROAS_LEVEL_SD = 0.7
# An outcome that is left out in only some geos is sampled, with this SD as a share of its predicted demand.
MISSING_SD = 3.0


def shapes(structure: Structure) -> dict[str, Shape]:
    """Each array's shape, with None for a size that may change between fits."""
    geo, process = (None, 2) if structure.geos else (1, 1)
    vectors = (
        *("score_count", "pooled", "spend", "delayed", "logistic", "squared", "missing", "ceiling"),
        *("band", "band_size", "band_cosines", "band_level", "base_scale"),
        *("channel", "geo", "weight", "last", "before_first", "link", "anchor_estimate", "anchor_se"),
        *("cooldown_channel", "cooldown_estimate", "cooldown_se"),
    )
    return {
        **dict.fromkeys(vectors, (None,)),
        **dict.fromkeys(("in_reach", "terms", "band_products", "pair", "scale_map", "basis"), (None, None)),
        **dict.fromkeys(("target", "demand"), (geo, None)),
        **dict.fromkeys(("history_exposure", "history_log_frequency"), (None, geo, None, 1)),
        **dict.fromkeys(("replay_exposure", "replay_log_frequency"), (None, 1, 1, None)),
        **dict.fromkeys(("replay_size", "replay_log_demand"), (None, 1, 1)),
        "history_size": (1, geo, 1),
        "history_log_demand": (1, geo, None),
        "prior_table": (2, None, None),
        "signed": (None, geo, None),
        "departures": (geo, None, None),
        **dict.fromkeys(("own_scale", "mirror"), (geo, 1)),
        "band_loading": (process, process),
    }

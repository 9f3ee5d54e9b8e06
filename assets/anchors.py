"""Each anchor as an asset of its own.

They are external assets, whose events the ledger's step logs. Were they outputs of one step, Dagster would
skip the model and report success when a row is deleted during a run.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import dagster as dg
import pandas as pd

from mmm_pipeline.anchors import Anchor

from .lineage import Lineage
from .metadata import as_text, plain_rows
from .names import Names

# The graph opens with its groups closed, unless its address says otherwise.
EXPERIMENTS_PAGE = (
    "asset-groups~group%3Alive_anchors%20or%20group%3Apending_anchors/"
    "?expanded=global@global:live_anchors,global@global:pending_anchors"
)
_DATA_VERSION = "dagster/data_version"
_SHOWN = (
    *("status", "reason", "revision", "channel", "metric", "estimate", "se"),
    *("start", "end", "read_until", "age_weeks", "source", "owner"),
    *("weight", "predicted", "predicted_without", "conflict"),
)


def anchor_specs(lineage: Lineage) -> Iterator[dg.AssetSpec]:
    """What keeps the settings or the table from being read is shown where the anchors are looked for."""
    names = lineage.names
    if lineage.problem:
        text = as_text(lineage.problem)
        yield dg.AssetSpec(names.key("CANNOT_BE_READ"), group_name=names.group("problems"), description=text)
    for node in lineage.anchors:
        yield dg.AssetSpec(
            names.key("anchor", node.id),
            deps=[names.key("readout", node.test)] if node.test else [],
            group_name=names.group(f"{node.standing}_anchors"),
            description=as_text(node.result),
            # Of all that a definition can say, the graph shows only its kinds unless a setting is changed.
            kinds={node.summary},
            metadata={} if node.test else {"revision in the table": node.revision},
        )


def revision_events(
    instance: dg.DagsterInstance, table: pd.DataFrame, names: Names
) -> Iterator[dg.AssetMaterialization]:
    """Only for rows that are new or edited, so that the others go on showing their published weight."""
    rows = {names.key("anchor", row["id"]): row for row in plain_rows(table)}
    # Not public, but the public method takes one key, and so a query for each anchor.
    shown = instance.get_latest_materialization_events(list(rows))
    for key, row in rows.items():
        last = (event := shown.get(key)) and event.asset_materialization
        if not last or (last.tags or {}).get(_DATA_VERSION) != row["revision"]:
            yield dg.AssetMaterialization(key, metadata=described(row), tags={_DATA_VERSION: row["revision"]})


def input_versions(anchors: Iterable[Anchor], names: Names) -> dict[str, str]:
    """Return the tags by which Dagster knows which revisions a model used. Their form is not public.

    Dagster sets them only along the graph's edges, and an anchor that was pending at the last load has none.
    """
    keys = {names.key("anchor", anchor.id).to_user_string(): anchor.revision for anchor in anchors}
    return {f"dagster/input_data_version/{key}": revision for key, revision in keys.items()}


def described(row: dict[str, Any]) -> dict[str, Any]:
    return {name: row[name] for name in _SHOWN if row.get(name) not in (None, "")}

"""Each anchor as an asset of its own.

They are external assets, whose events the ledger's step logs. Were they outputs of one step, Dagster would
skip the model and report success when a row is deleted during a run.
"""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from mmm_pipeline.stages import Refit

from .lineage import Lineage
from .metadata import as_text, plain_rows
from .names import Names

_SHOWN = (
    *("status", "reason", "revision", "channel", "metric", "estimate", "se"),
    *("start", "end", "read_until", "age_weeks", "source", "owner"),
    *("weight", "predicted", "predicted_without", "conflict"),
)


def anchor_specs(lineage: Lineage) -> list[dg.AssetSpec]:
    return [
        dg.AssetSpec(
            lineage.names.key("anchor", node.id),
            deps=[lineage.names.key("readout", node.id)] if node.declared else [],
            group_name=lineage.names.group("live_anchors" if node.feeds_the_model else "retired_anchors"),
            description=as_text(node.summary),
            metadata={} if node.declared else {"revision in the table": node.revision},
        )
        for node in lineage.anchors
    ]


def anchor_events(refit: Refit, names: Names, *, audited: bool) -> Iterator[dg.AssetMaterialization]:
    """The ledger's step logs each row's revision, and the audit's adds the weight of the live ones."""
    if refit.as_of:
        return  # The past must not pass for an anchor's present state.
    for row in plain_rows(refit.tables["anchors"]):
        if not audited or row["status"] == "live":
            yield dg.AssetMaterialization(
                names.key("anchor", row["id"]),
                metadata=_described(row),
                tags={"dagster/data_version": row["revision"]},
            )


def _described(row: dict[str, Any]) -> dict[str, Any]:
    return {name: row[name] for name in _SHOWN if row.get(name) not in (None, "")}

"""One project's assets, by name, in the order in which a run takes them."""

import inspect
from dataclasses import replace

from mmm_pipeline.operations.triggers import short_hash

from . import data, evidence, models, release
from .declare import Asset
from .lineage import Lineage


def project_assets(lineage: Lineage) -> dict[str, Asset]:
    """Whatever can refuse the input comes before the fits."""
    sources = {
        key: _one(data.source, key, key.replace(" ", "_"), key.replace(" ", "_"), upstream)
        for key, upstream in lineage.sources
    }
    kinds = {False: data.readout, True: replace(data.design_readout, name=data.readout.name)}
    tests = {node.test: kinds[node.designed] for node in lineage.anchors if node.test}
    readouts = {test: _one(kind, test, short_hash(test)[:8], test) for test, kind in tests.items()}
    assets = [
        *sources.values(),
        replace(data.raw_data, families={"sources": {key: each.name for key, each in sources.items()}}),
        data.weekly_panel,
        *readouts.values(),
        replace(
            data.anchor_ledger, families={"readouts": {key: each.name for key, each in readouts.items()}}
        ),
        data.run_settings,
        *(each for module in (models, evidence, release) for each in vars(module).values()),
    ]
    return {each.name: each for each in assets if isinstance(each, Asset)}


def below(assets: dict[str, Asset], name: str) -> set[str]:
    """Return the names of this asset and of all that lie downstream of it."""
    found = {name}
    for each in assets.values():
        if found & {*each.inputs, *each.after}:
            found.add(each.name)
    return found


def _one(family: Asset, key: str, suffix: str, last_part: str, upstream: str | None = None) -> Asset:
    def compute(**inputs: object) -> object:
        return family.compute(key=key, **inputs)

    parameters = inspect.signature(family.compute).parameters
    signature = inspect.Signature([each for name, each in parameters.items() if name != "key"])
    compute.__signature__ = signature  # type: ignore[attr-defined]
    compute.__doc__ = family.compute.__doc__
    name, path = f"{family.name}_{suffix}", (family.name, last_part)
    return replace(family, compute=compute, name=name, path=path, upstream=upstream)

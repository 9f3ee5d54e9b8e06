"""One project's assets, by name, in the order in which a run takes them."""

from dataclasses import replace

from mmm_pipeline.operations.triggers import short_hash

from . import challengers, data, evidence, models, release
from .declare import Asset
from .lineage import Lineage


def project_assets(lineage: Lineage) -> dict[str, Asset]:
    """Whatever can refuse the input comes before the fits."""
    sources = [
        _one(data.source, key, key.replace(" ", "_"), key.replace(" ", "_"), upstream)
        for key, upstream in lineage.sources
    ]
    kinds = {False: data.readout, True: replace(data.design_readout, name=data.readout.name)}
    tests = {node.test: kinds[node.designed] for node in lineage.anchors if node.test}
    readouts = [_one(kind, test, short_hash(test)[:8], test) for test, kind in tests.items()]
    rivals = [_one(challengers.challenger, name, name, name) for name in lineage.challengers]
    assets = [
        *sources,
        _taking(data.raw_data, "sources", sources),
        data.weekly_panel,
        *readouts,
        _taking(data.anchor_ledger, "readouts", readouts),
        data.run_settings,
        *vars(models).values(),
        *vars(evidence).values(),
        *rivals,
        _taking(challengers.model_comparison, "challengers", rivals),
        *vars(release).values(),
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
    name, path = f"{family.name}_{suffix}", (family.name, last_part)
    return replace(family, name=name, key=key, path=path, upstream=upstream)


def _taking(asset: Asset, parameter: str, members: list[Asset]) -> Asset:
    return replace(asset, families={parameter: {member.key: member.name for member in members}})

"""Gives a declared asset its keys, its step and its resources in one project."""

import inspect
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from typing import Any

import dagster as dg

from mmm_pipeline.refit import Outcome, Session
from mmm_pipeline.refit.reading import AnchorLedger

from . import latest
from .anchors import input_versions, revision_events
from .checks import check_result
from .data import anchor_ledger
from .declare import Asset
from .failures import Held, after_a_hold, reported
from .graph import below
from .lineage import Lineage
from .metadata import content_fingerprint, describe
from .models import calibrated_model
from .names import DECISION_TAG, Names
from .release import published, release_gate

_VERSION = version("mmm-pipeline")


def asset_definitions(assets: dict[str, Asset], lineage: Lineage) -> list[dg.AssetsDefinition]:
    # Staleness is not passed on, so everything below the anchors has their version in its own.
    anchored = dict.fromkeys(below(assets, anchor_ledger.name), f"{_VERSION}+{lineage.live_version}")
    return [_definition(each, assets, lineage, anchored.get(name, _VERSION)) for name, each in assets.items()]


def _definition(asset: Asset, assets: dict[str, Asset], lineage: Lineage, code: str) -> dg.AssetsDefinition:
    names = lineage.names
    key = names.key_of(asset)
    ins = {name: dg.AssetIn(names.key_of(assets[name])) for name in asset.inputs}
    # Named by number, since Dagster would derive names from the keys and an anchor's id is free text.
    for number, upstream in enumerate(_unread_upstream(asset, lineage)):
        ins[f"after_{number}"] = dg.AssetIn(upstream, dagster_type=dg.Nothing)
    out = dg.AssetOut(
        key=key,
        description=inspect.getdoc(asset.compute),
        group_name=names.group(asset.group),
        kinds=set(asset.kinds),
        code_version=code,
        io_manager_key=names.io_manager,
    )

    @dg.multi_asset(
        name=names.own(asset.name),
        outs={"result": out},
        ins=ins,
        check_specs=[
            dg.AssetCheckSpec(name, asset=key, blocking=asset is release_gate) for name in asset.checks
        ],
        required_resource_keys={names.resource},
        op_tags={"dagster/priority": str(-list(assets).index(asset.name))},
        hooks={after_a_hold} if asset in (release_gate, published) else None,
    )
    def step(context: dg.AssetExecutionContext, **values: Any) -> Iterator[Any]:
        session: Session = getattr(context.resources, names.resource)
        if session.on_step:
            session.on_step(asset.name)
        with reported(session):
            value = asset.call(session.project, lambda name: session if name == "session" else values[name])
        yield from _results(context, session, asset, value, names)

    return step


def _results(
    context: dg.AssetExecutionContext, session: Session, asset: Asset, value: Any, names: Names
) -> Iterator[dg.MaterializeResult]:
    """A held run fails at the gate, once its checks are on record, and again if `published` is tried alone."""
    metadata = describe(value, session)
    tags: Mapping[str, str] | None = None
    if isinstance(value, AnchorLedger) and not session.as_of:
        for event in revision_events(context.instance, value.table, names):
            context.log_event(event)
    if asset is calibrated_model:
        tags = input_versions(value.anchors, names)
    outcome = value if isinstance(value, Outcome) else None
    if asset is release_gate and value.record.failed_checks:
        outcome = Outcome(value, "held", tuple(session.notices))
    if outcome:
        context.instance.add_run_tags(context.run.run_id, {DECISION_TAG: outcome.action})
        for notice in outcome.notices:
            context.log.warning(notice)
        if outcome.held and asset is published:
            raise Held(outcome.run)
        if own := latest.show(context.instance, session.project, names, but=asset.name):
            metadata, tags = {**metadata, **own.metadata}, own.tags
    content = content_fingerprint(value)
    yield dg.MaterializeResult(
        value=value,
        metadata=metadata,
        tags=tags,
        data_version=dg.DataVersion(content) if content else None,
        check_results=[check_result(check) for check in asset.verdicts(session, value)],
    )
    if outcome and outcome.held:
        raise Held(outcome.run)


def _unread_upstream(asset: Asset, lineage: Lineage) -> list[dg.AssetKey]:
    keys = [lineage.names.key(name) for name in asset.after]
    if asset is calibrated_model:
        keys += [lineage.names.key("anchor", node.id) for node in lineage.anchors if node.feeds_the_model]
    return keys + ([dg.AssetKey(asset.upstream.split("/"))] if asset.upstream else [])

"""An asset for each stage of a refit."""

import inspect
from collections.abc import Iterator
from importlib.metadata import version

import dagster as dg

from mmm_pipeline.errors import InputError
from mmm_pipeline.results import Findings
from mmm_pipeline.stages import STAGES, Refit, Stage
from mmm_pipeline.stages.pipeline import AUDIT, CALIBRATED, LEDGER, PANEL, RAW, READOUTS

from .anchors import anchor_events
from .checks import check_results, check_specs
from .lineage import Lineage
from .metadata import describe
from .names import Names

_VERSION = version("mmm-pipeline")
_KINDS = {"raw_data": {"duckdb"}, "run_folder": {"duckdb"}, "mlflow_runs": {"mlflow"}}


def stage_assets(lineage: Lineage) -> list[dg.AssetsDefinition]:
    tests = [node.id for node in lineage.anchors if node.declared]
    readouts = [_readout_asset(test, number, lineage.names) for number, test in enumerate(tests)]
    return [*readouts, *(_stage_asset(stage, lineage) for stage in STAGES if stage is not READOUTS)]


def _stage_asset(stage: Stage, lineage: Lineage) -> dg.AssetsDefinition:
    # Staleness is not passed on, so everything below the anchors has their version in its own.
    below_anchors = f"+{lineage.live_version}" if _follows(stage, LEDGER) else ""
    names = lineage.names
    spec = dg.AssetSpec(
        names.key(stage.name),
        description=inspect.getdoc(stage.work),
        group_name=names.group(stage.group),
        kinds=_KINDS.get(stage.name),
        code_version=_VERSION + below_anchors,
    )

    @dg.multi_asset(
        name=names.own(stage.name),
        outs={"result": dg.AssetOut.from_spec(spec)},
        # Named by number, since Dagster would derive names from the keys and an anchor's id is free text.
        ins={
            f"input_{i}": dg.AssetIn(key, dagster_type=dg.Nothing)
            for i, key in enumerate(_upstream(stage, lineage))
        },
        check_specs=check_specs(stage, spec.key),
        required_resource_keys={names.resource},
        # The fits come after every step that can refuse the input.
        op_tags={"dagster/priority": str(-STAGES.index(stage))},
    )
    def step(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult]:
        refit = getattr(context.resources, names.resource)
        findings = _complete(refit, stage)
        if stage in (LEDGER, AUDIT):
            for event in anchor_events(refit, names, audited=stage is AUDIT):
                context.log_event(event)
        yield dg.MaterializeResult(
            metadata=describe(stage.name, refit, findings),
            check_results=list(check_results(stage, refit)),
            data_version=dg.DataVersion(refit.panel.fingerprint) if stage in (RAW, PANEL) else None,
        )

    return step


def _readout_asset(test: str, number: int, names: Names) -> dg.AssetsDefinition:
    spec = dg.AssetSpec(
        names.key("readout", test),
        description=inspect.getdoc(READOUTS.work),
        group_name=names.group(READOUTS.group),
        code_version=_VERSION,
    )

    @dg.multi_asset(
        name=names.own(f"readout_{number}"),
        outs={"result": dg.AssetOut.from_spec(spec)},
        required_resource_keys={names.resource},
    )
    def step(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        refit = getattr(context.resources, names.resource)
        own = {name: table[table["id"] == test] for name, table in _complete(refit, READOUTS).tables.items()}
        read = next((readout for readout in refit.readouts if readout.id == test), None)
        return dg.MaterializeResult(
            metadata=describe(READOUTS.name, refit, Findings(own)),
            data_version=dg.DataVersion(read.fingerprint) if read else None,
        )

    return step


def _complete(refit: Refit, stage: Stage) -> Findings:
    try:
        return refit.complete(stage)
    except InputError as error:
        raise dg.Failure(str(error), allow_retries=False) from None


def _upstream(stage: Stage, lineage: Lineage) -> list[dg.AssetKey]:
    keys = [lineage.names.key(needed.name) for needed in stage.needs if needed is not READOUTS]
    if READOUTS in stage.needs:
        keys += [lineage.names.key("readout", node.id) for node in lineage.anchors if node.declared]
    if stage is CALIBRATED:
        keys += [lineage.names.key("anchor", node.id) for node in lineage.anchors if node.feeds_the_model]
    return keys


def _follows(stage: Stage, earlier: Stage) -> bool:
    return stage is earlier or any(_follows(needed, earlier) for needed in stage.needs)

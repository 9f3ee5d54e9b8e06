"""Hands results from asset to asset: from memory within a process, and else from the project's store."""

from collections.abc import Mapping
from typing import Any

import dagster as dg

from mmm_pipeline.refit import Session
from mmm_pipeline.refit.basis import Basis, MixedInputs, combined, present_basis
from mmm_pipeline.refit.store import Result, Store

from . import release
from .declare import Asset
from .failures import reported
from .metadata import content_fingerprint
from .names import Names


class ResultIOManager(dg.IOManager):
    """It refuses inputs that were made from different data, anchors or settings.

    An input that is missing from the store, or damaged, is worked out again from its own inputs.
    """

    def __init__(self, session: Session, assets: Mapping[str, Asset], names: Names) -> None:
        self._session, self._assets, self._store = session, assets, Store(session)
        self._by_step = {names.own(name): asset for name, asset in assets.items()}
        self._by_key = {names.key_of(asset): asset for asset in assets.values()}
        self._present = present_basis(session)
        self.in_memory: dict[str, Result] = {}

    def handle_output(self, context: dg.OutputContext, obj: Any) -> None:
        with reported(self._session):
            self._keep(self._by_key[context.asset_key], obj)

    def load_input(self, context: dg.InputContext) -> Any:
        with reported(self._session):
            self._basis(self._by_step[context.op_def.name])  # Refused before the work, and not after it.
            return self._result(self._by_key[context.asset_key].name).value

    def _basis(self, asset: Asset) -> Basis:
        own = {part: self._present[part] for part in asset.reads}
        return combined(own, ((name, self._result(name).basis) for name in asset.inputs))

    def _result(self, name: str) -> Result:
        if name not in self.in_memory:
            asset = self._assets[name]
            if stored := self._is_stored(asset) and self._store.load(name):
                self.in_memory[name] = stored
            else:
                self._remake(asset)
        return self.in_memory[name]

    def _is_stored(self, asset: Asset) -> bool:
        return asset.stored and not (asset.bulky and self._session.one_process)

    def _remake(self, asset: Asset) -> None:
        if asset.group == release.GROUP:  # These store and publish runs, which must not happen unseen.
            raise MixedInputs(f"There is no stored {asset.name}. Materialize it, or run the whole job.")
        if self._is_stored(asset):
            self._session.notify(f"The stored {asset.name} is missing or damaged, and is made again.")
        self._basis(asset)
        self._keep(asset, asset.call(self._session.project, self._value))

    def _value(self, name: str) -> Any:
        return self._session if name == "session" else self._result(name).value

    def _keep(self, asset: Asset, value: Any) -> None:
        basis = self._basis(asset)
        if content := content_fingerprint(value):
            basis[f"the figures in {asset.name}"] = content
        self.in_memory[asset.name] = result = Result(value, basis)
        if self._is_stored(asset) and not self._session.rebuilds:
            self._store.save(asset.name, result)

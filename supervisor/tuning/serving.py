"""The model that a strategy gets: the configured one, with its adapter if it names one."""

from collections import OrderedDict
from dataclasses import dataclass, field

from supervisor.config.workspace import Workspace
from supervisor.gateway.model import Model
from supervisor.models.local import LocalProvider
from supervisor.repo.objects import Repo
from supervisor.tuning.adapter import Adapter, adapter_in

LOADED = 2  # a hearing has two arms


@dataclass
class Adapters:
    """Each has servers of its own, so that no cached prompt passes from one to another."""

    workspace: Workspace
    repo: Repo
    _named: dict[str, Adapter | None] = field(default_factory=dict)  # by commit
    _models: OrderedDict[str, Model] = field(default_factory=OrderedDict)  # by weights

    async def model_for(self, base: Model, commit: str) -> Model:
        if commit not in self._named:
            self._named[commit] = adapter_in(self.repo.files(commit))
        adapter = self._named[commit]
        if not adapter or not adapter.fits(base.config):
            return base
        if (key := adapter.weights_sha256) not in self._models:
            assert isinstance(base.provider, LocalProvider)
            provider = base.provider.adapted(adapter.weights(self.workspace))
            self._models[key] = base.served_by(provider)
        self._models.move_to_end(key)
        for idle in list(self._models.values())[:-LOADED]:
            await idle.provider.close()  # it would start again at its next call
        return self._models[key]

    async def aclose(self) -> None:
        for model in self._models.values():
            await model.provider.close()

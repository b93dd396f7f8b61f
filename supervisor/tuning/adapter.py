"""An adapter as a strategy names it: hashes in git, and the weights beside the record."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from supervisor.config.schema import ModelConfig
from supervisor.config.tuning import ADAPTER_FILE
from supervisor.config.workspace import Workspace
from supervisor.errors import BadInput
from supervisor.repo.objects import File, Files
from supervisor.text import digest, sha256_of

WEIGHTS, DATA, DONE = "adapter.gguf", "data.jsonl", "done.json"


class Recipe(BaseModel):
    """All that goes into a training. The same one is never trained twice."""

    model_config = ConfigDict(frozen=True)
    base: str
    data_sha256: str
    settings: dict[str, Any]
    settings_sha256: str

    @property
    def id(self) -> str:
        return digest([self.base, self.data_sha256, self.settings_sha256])[:16]

    def folder(self, workspace: Workspace) -> Path:
        """Not under `state`, so that studies and comparisons find it too."""
        return workspace.root / ".supervisor" / "adapters" / self.id

    def fits(self, model: ModelConfig | None) -> bool:
        return bool(model and model.provider == "local" and model.name == self.base)


class Adapter(Recipe):
    weights_sha256: str

    def weights(self, workspace: Workspace) -> Path:
        path = self.folder(workspace) / WEIGHTS
        if not path.is_file() or sha256_of(path) != self.weights_sha256:
            raise BadInput(
                f"The strategy's {ADAPTER_FILE} names the weights {path}, which are "
                f"{'altered' if path.exists() else 'missing'}. Copy that folder from the "
                "workspace that trained them, or revert the adapter or delete that file."
            )
        return path

    def added_to(self, files: Files) -> Files:
        text = json.dumps(self.model_dump(), indent=2, sort_keys=True) + "\n"
        return {**files, ADAPTER_FILE: File(text.encode())}


def adapter_in(files: Files) -> Adapter | None:
    if ADAPTER_FILE not in files:
        return None
    try:
        return Adapter.model_validate_json(files[ADAPTER_FILE].text.lstrip("\ufeff"))
    except ValidationError:
        raise BadInput(
            f"The strategy's {ADAPTER_FILE} is not as `supervisor tune` wrote it. Restore it, or "
            "delete it to run without an adapter."
        ) from None

"""The [tune] table."""

from typing import Annotated

from pydantic import Field

from supervisor.config.table import AtLeastOne, Positive, Table

# A strategy names its adapter in this file. Only `tune` writes it, and no improver sees it.
ADAPTER_FILE = "supervisor-adapter.json"
TRAINING = {"rank", "epochs", "learning_rate", "batch", "max_tokens"}  # what shapes the weights


class TuneConfig(Table):
    """The [tune] table: training data limits and hyperparameters for an adapter."""

    min_wins: AtLeastOne = 50
    """Fewer passing trials are refused."""
    max_wins: AtLeastOne = 5000
    """The most to train on."""
    balance: Annotated[float, Field(ge=1)] = 2.0
    """No group gives more than this many times the median group's wins."""
    rank: Annotated[int, Field(ge=1, le=256)] = 16
    """LoRA's, on every linear layer, with alpha twice that."""
    epochs: Annotated[int, Field(ge=1, le=100)] = 3
    """Passes over the wins."""
    learning_rate: Annotated[float, Field(gt=0, lt=1)] = 1e-3
    """The peak."""
    batch: AtLeastOne = 8
    """Conversations a step."""
    max_tokens: Annotated[int, Field(ge=16)] = 2048
    """Longer conversations are left out. If over half are, it stops."""
    dollars_per_hour: Positive | None = None
    """The price of training, for a study's cost."""

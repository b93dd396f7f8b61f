"""The [docker] table."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from supervisor.config.table import Table


def _image_name(name: str) -> str:
    if not re.fullmatch(r"[a-zA-Z0-9][\w./:@-]{0,400}", name, re.ASCII):
        raise ValueError('is not an image\'s name; write it like "python:3.12-slim"')
    return name


class DockerConfig(Table):
    """The [docker] table: a container's image and resource limits."""

    image: Annotated[str, AfterValidator(_image_name)] | None = None
    """Pulled if the engine lacks it."""
    dockerfile: Annotated[str, Field(min_length=1)] | None = None
    """Or built from this."""
    # Below these floors the container's own first process might not start.
    cpus: Annotated[float, Field(ge=0.1)] = 2
    """For each job."""
    memory_mb: Annotated[int, Field(ge=32, le=1 << 30)] = 4096
    """For each job, `/tmp` included, with no swap."""
    processes: Annotated[int, Field(ge=16, le=1 << 22)] = 1024
    """For each job, threads included."""

    @property
    def own_image(self) -> bool:
        return bool(self.image or self.dockerfile)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.image and self.dockerfile:
            raise ValueError("has both an image and a dockerfile; keep one")
        return self

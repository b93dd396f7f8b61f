"""One check of an answer, as [[tasks.checks]] or a row's `checks` column gives it."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, model_validator

from supervisor import plugins
from supervisor.config.table import Table

CheckType = Literal[
    "equals",
    "answer",
    "contains",
    "contains_any",
    "starts_with",
    "pattern",
    "json",
    "contains_json",
    "similarity",
    "edit_distance",
    "rubric",
    "python",
    "max_dollars",
    "max_tokens",
    "max_seconds",
    "tools",
]
LIMITS = ("max_dollars", "max_tokens", "max_seconds")
MAY_USE_EXPECTED = ("equals", "answer", "contains", "contains_any", "starts_with")
WITH_THRESHOLD = ("similarity", "edit_distance")
SCHEMAS = ("json", "contains_json")


class Check(Table):
    """A condition on an answer or its trial. docs/grading.md describes each type."""

    type: CheckType
    """What it checks."""
    value: JsonValue = None
    """Without it, a text check uses the row's `expected`."""
    threshold: Annotated[float, Field(ge=0)] | None = None
    """The least `similarity`, or the most `edit_distance`."""
    ignore_case: bool = False
    """For text."""
    negate: bool = False
    """Pass when it does not hold."""
    weight: Annotated[float, Field(ge=0)] = 1
    """With 0 it is no part of the score."""
    metric: Annotated[str, Field(pattern=r"^[^\x00-\x1f]{1,60}$")] | None = None
    """The metric that it counts towards."""

    @property
    def uses_expected(self) -> bool:
        return self.value is None and self.type in (*MAY_USE_EXPECTED, *WITH_THRESHOLD)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.threshold is None) == (self.type in WITH_THRESHOLD):
            raise ValueError("a threshold is for similarity and edit_distance, which need one")
        if self.type == "similarity" and (self.threshold or 0) > 1:
            raise ValueError("a similarity's threshold must be from 0 to 1")
        if not self.uses_expected and (needed := _needed(self.type, self.value)):
            raise ValueError(f"a check of type {self.type} needs {needed} as its value")
        return self


def _needed(kind: str, value: Any) -> str | None:
    """What the value should be, if it is not."""
    if kind in LIMITS:
        return None if type(value) in (int, float) and value >= 0 else "a number"
    if kind in SCHEMAS:
        return None if value is None or _is_schema(value) else "a valid JSON Schema, or nothing,"
    if kind == "python":
        return None if plugins.PATH.fullmatch(str(value)) else "module:function"
    if kind == "pattern":
        return None if isinstance(value, str) and _is_pattern(value) else "a regular expression"
    if kind in ("equals", "answer"):
        return None
    several = kind in ("contains", "contains_any", "tools") and isinstance(value, list)
    texts = value if several else [value]
    return None if texts and all(isinstance(t, str) and t for t in texts) else "text"


def _is_schema(value: Any) -> bool:
    from jsonschema import SchemaError, validators

    try:
        validators.validator_for(value).check_schema(value)
    except (SchemaError, TypeError, AttributeError):
        return False
    return isinstance(value, dict)


def _is_pattern(value: str) -> bool:
    import regex

    try:
        return bool(regex.compile(value))
    except (regex.error, RecursionError):
        return False

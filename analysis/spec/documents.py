"""Validated models of what users write, with errors that name the field."""

from collections.abc import Iterable
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from pqike.errors import InputError, unknown


class Document(BaseModel):
    """Keys may have any letter case, and hyphens for underscores."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return dict(zip(canonical_keys(data, cls.model_fields), data.values(), strict=True))


DocumentT = TypeVar("DocumentT", bound=Document)


def canonical_keys(keys: Iterable[str], valid: Iterable[str]) -> list[str]:
    folded = [key.strip().lower().replace("-", "_") for key in keys]
    for position, key in enumerate(folded):
        if key not in valid:
            raise unknown("key", key, valid)
        if key in folded[:position]:
            raise InputError(f"{key} is given twice")
    return folded


def _describe(error: ErrorDetails) -> str:
    field = ".".join(part for part in error["loc"] if isinstance(part, str))
    reason = error["msg"].removeprefix("Value error, ").replace("Input should", "but it must")
    if error["type"] in ("model_type", "dict_type"):
        reason = "but it must be lines of the form 'key: value', with a space after the colon"
    if error["type"] == "missing":
        return f"{field} is missing"
    value = error["input"]
    if not field and error["type"] == "value_error":
        return reason
    if isinstance(value, list | dict):
        value = "a list" if isinstance(value, list) else "a mapping"
    elif isinstance(value, float):
        # A reader of units has made a float of what the user wrote as a whole number.
        value = f"{value:.15g}"
    return f"{field or 'the content'} is {str(value)[:60] or 'empty'}, {reason}"


def validate(model: type[DocumentT], data: object, source: str) -> DocumentT:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise InputError(f"{source}: {_describe(error.errors()[0])}") from None
    except InputError as error:
        raise InputError(f"{source}: {error}") from None

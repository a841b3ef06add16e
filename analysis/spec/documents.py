"""Reading users' YAML files into validated models, with errors that name the field."""

from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from pqike.errors import InputError, unknown

MAX_FILE_BYTES = 256 * 1024


class Document(BaseModel):
    """Keys may have any letter case, and hyphens for underscores."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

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


class _TextLoader(yaml.BaseLoader):
    """Keeps every scalar as text, so that YAML's own guesses (010, 1:30, no) never apply."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        mapping = super().construct_mapping(node, deep)
        seen = set()
        for key, _ in node.value:
            if key.value in seen:
                raise InputError(f"line {key.start_mark.line + 1}: {key.value} is given twice")
            seen.add(key.value)
        return mapping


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
    return f"{field or 'the content'} is {str(value)[:60] or 'empty'}, {reason}"


def validate(model: type[DocumentT], data: object, source: str) -> DocumentT:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise InputError(f"{source}: {_describe(error.errors()[0])}") from None
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def load(model: type[DocumentT], path: Path, source: str) -> DocumentT:
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise InputError(f"it is larger than the limit of {MAX_FILE_BYTES // 1024} KiB")
        data = yaml.load(content, _TextLoader)
    except OSError as error:
        raise InputError(f"{source}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{source}: line {line} is not valid YAML: {error.problem}") from None
    except yaml.YAMLError:
        raise InputError(f"{source}: it is not text; save it as UTF-8") from None
    except RecursionError:
        raise InputError(f"{source}: it is nested too deeply") from None
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    if not data:
        raise InputError(f"{source}: it is empty")
    return validate(model, data, source)

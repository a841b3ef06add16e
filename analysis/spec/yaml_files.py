"""Reads a user's YAML file into a document."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml

from pqike.analysis.spec.documents import DocumentT, validate
from pqike.errors import InputError

MAX_FILE_BYTES = 256 * 1024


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

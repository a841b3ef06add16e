"""A profile from netem's own arguments, as in tc-netem(8)."""

import re

from pqike.analysis.spec import documents
from pqike.analysis.spec.profile import Profile, ProfileDocument
from pqike.errors import InputError, unknown

# Each keyword with the profile keys that its positional values stand for.
_KEYWORDS = {"delay": ("delay", "jitter"), "loss": ("loss",)}
_SYNONYMS = {"latency": "delay", "drop": "loss"}
_UNSUPPORTED = (
    "corrupt",
    "distribution",
    "duplicate",
    "ecn",
    "gap",
    "gemodel",
    "limit",
    "rate",
    "reorder",
    "seed",
    "slot",
    "state",
)


def parse_netem(arguments: str) -> Profile:
    source = f"--netem {arguments[:100]!r}"
    text = re.sub(r"(?<=\d)\s+(?=(%|[mu]?s(ecs?)?)(\s|$))", "", arguments.lower())
    words = [_SYNONYMS.get(word, word) for word in text.split() if word not in ("netem", "random")]
    clauses: dict[str, list[str]] = {}
    values: list[str] | None = None
    for word in words:
        if word in _UNSUPPORTED:
            raise InputError(f"{source}: {word} is not supported; use {' and '.join(_KEYWORDS)}")
        if word in clauses:
            raise InputError(f"{source}: {word} is given twice")
        if word in _KEYWORDS:
            values = clauses[word] = []
        elif values is None or word[0].isalpha():
            raise InputError(f"{source}: {unknown('keyword', word, _KEYWORDS)}")
        else:
            values.append(word)
    if not clauses:
        raise InputError(f'{source}: it is empty; write, for example, "delay 50ms loss 2%"')
    data: dict[str, str] = {}
    for keyword, values in clauses.items():
        keys = _KEYWORDS[keyword]
        if not values:
            raise InputError(f"{source}: {keyword} has no value")
        if len(values) > len(keys):
            raise InputError(
                f"{source}: a correlation ({values[-1]}) is not supported in {keyword}"
            )
        data.update(zip(keys, values, strict=False))
    return documents.validate(ProfileDocument, data, source).resolve(" ".join(words), source)

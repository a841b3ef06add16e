"""The syntax of swanctl.conf and strongswan.conf (settings_lexer.l and settings_parser.y).

These files hold secrets, so an error names a line and never quotes it.
"""

import glob
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pqike.errors import InputError

MOST_BYTES = 8 * 1024 * 1024
MOST_FILES = 20_000
_MOST_INCLUDE_DEPTH = 10
_MOST_NESTING = 32

_NAME = r'[^#{}:.,="\r\n\t ]++'
_BLANK = r"(?:[ \t\r\n]|#[^\n]*+)*+"
_STRING = r'"(?:[^"\\]|\\.)*+"'
_SKIP = re.compile(_BLANK)
_INCLUDE = re.compile(rf'include[ \t]++(?!=)({_STRING}|(?:\\["#}} ]|[^"#}}\r\n\t ])*+)', re.DOTALL)
_SETTING = re.compile(rf'({_NAME}){_BLANK}=((?:{_STRING}|[^#}}"\n])*+)(?!")', re.DOTALL)
_REFERENCE = rf"{_BLANK}{_NAME}(?:\.{_NAME})*+{_BLANK}"
_SECTION = re.compile(rf"({_NAME}){_BLANK}(?::({_REFERENCE}(?:,{_REFERENCE})*+))?\{{")
_VALUE_PART = re.compile(rf'{_STRING}|[^"\r\t ]+', re.DOTALL)
_IPSEC_CONF = re.compile(r"^(?:conn[ \t]++[^\s{=]|config[ \t]++setup\b)[^{\n]*+$", re.MULTILINE)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "\n": ""}


class Value(NamedTuple):
    text: str
    where: str


@dataclass(eq=False)
class _Node:
    where: str = ""
    values: dict[str, Value] = field(default_factory=dict)
    sections: dict[str, "_Node"] = field(default_factory=dict)
    references: list[str] = field(default_factory=list)


def _unquoted(part: str) -> str:
    if not part.startswith('"'):
        return part
    inner = part[1:-1].replace("\r", "")
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), inner, flags=re.DOTALL)


class Configuration:
    def __init__(self, path: Path) -> None:
        self.problems: list[str] = []
        """What strongSwan would trip over or pass over, though the rest can be read."""
        self._root, self._bytes_left, self._files_left = _Node(), MOST_BYTES, MOST_FILES
        self._resolved: dict[str, list[_Node]] = {}
        try:
            self._read(path, self._root, 0)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        self.top = Section(self, [self._root])

    def _read(self, path: Path, into: _Node, depth: int) -> None:
        with path.open("rb") as stream:
            content = stream.read(self._bytes_left + 1)
        self._bytes_left, self._files_left = self._bytes_left - len(content), self._files_left - 1
        if min(self._bytes_left, self._files_left) < 0:
            raise InputError(
                f"{path}: the configuration exceeds {MOST_BYTES >> 20} MiB or {MOST_FILES:,} files"
            )
        if b"\0" in content:
            raise InputError(f"{path} is not text that strongSwan reads; save it as UTF-8")
        text = content.decode(errors="replace")
        if text.startswith("\ufeff"):
            raise InputError(f"{path} starts with a byte order mark, which strongSwan cannot read")
        if "\r" in text and "\n" not in text:
            raise InputError(f"{path} ends its lines with CR alone; strongSwan needs LF or CRLF")
        try:
            self._parse(text, path, into, depth)
        except InputError:
            if _IPSEC_CONF.search(text):
                raise InputError(
                    f"{path} is in the format of ipsec.conf, with conn sections, which check does "
                    "not read; it takes a swanctl.conf"
                ) from None
            raise

    def _parse(self, text: str, path: Path, into: _Node, depth: int) -> None:
        open_sections, position, counted, line = [(into, 0)], 0, 0, 1
        while (skipped := _SKIP.match(text, position)) and (position := skipped.end()) < len(text):
            line, counted = line + text.count("\n", counted, position), position
            node, where = open_sections[-1][0], f"{path}:{line}"
            if text[position] == "}" and open_sections[1:]:
                open_sections.pop()
                position += 1
                continue
            if match := _INCLUDE.match(text, position):
                self._include(match[1], path, node, depth, where)
            elif match := _SETTING.match(text, position):
                parts = map(_unquoted, _VALUE_PART.findall(match[2]))
                node.values[match[1]] = Value(" ".join(parts), where)
            elif (match := _SECTION.match(text, position)) and len(open_sections) < _MOST_NESTING:
                inner = node.sections.setdefault(match[1], _Node(where))
                inner.references += re.findall(r"[^\s,]+", re.sub("#.*", "", match[2] or ""))
                open_sections.append((inner, line))
            else:
                raise InputError(
                    f"{where}: strongSwan cannot read this; it takes 'name = value', 'name {{', "
                    "'}' and 'include', with closed quotes and no dot in a name"
                )
            position = match.end()
        if open_sections[1:]:
            raise InputError(f"{path}:{open_sections[-1][1]}: this section is never closed")

    def _include(self, written: str, path: Path, into: _Node, depth: int, where: str) -> None:
        if depth >= _MOST_INCLUDE_DEPTH:
            raise InputError(
                f"{where}: includes nest more than {_MOST_INCLUDE_DEPTH} deep, or loop"
            )
        pattern = (
            _unquoted(written) if written[:1] == '"' else re.sub(r'\\(["#} ])', r"\1", written)
        )
        found = sorted(glob.glob(pattern, root_dir=path.parent))  # noqa: PTH207 (it may be absolute)
        if not found and pattern == glob.escape(pattern):
            self.problems.append(f"{where}: the included file does not exist")
        for file in filter(Path.is_file, map(path.parent.joinpath, found)):
            try:
                self._read(file, into, depth + 1)
            except OSError as error:
                self.problems.append(f"{where}: {file} was left out: {error.strerror}")

    def with_templates(self, nodes: list[_Node]) -> list[_Node]:
        """Each node, followed by those that it inherits from."""
        inherited = ([n, *(t for name in n.references for t in self._find(name))] for n in nodes)
        return list(dict.fromkeys(node for group in inherited for node in group))

    def _find(self, reference: str) -> list[_Node]:
        if reference not in self._resolved:
            self._resolved[reference] = []  # ends a loop of references
            section = self.top
            try:
                for name in reference.split("."):
                    section = section[name]
            except RecursionError:
                raise InputError("templates inherit from each other too deeply") from None
            if not section:
                self.problems.append(f"the template {reference[:60]!r} does not exist")
            self._resolved[reference] = section.nodes
        return self._resolved[reference]


@dataclass(frozen=True)
class Section:
    """A section as strongSwan sees it, with what it inherits. One that is absent is empty."""

    configuration: Configuration
    nodes: list[_Node]

    def __bool__(self) -> bool:
        return bool(self.nodes)

    def __getitem__(self, name: str) -> "Section":
        own = [node.sections[name] for node in self.nodes if name in node.sections]
        return Section(self.configuration, self.configuration.with_templates(own))

    def __add__(self, fallback: "Section") -> "Section":
        return Section(self.configuration, self.nodes + fallback.nodes)

    @property
    def where(self) -> str:
        return self.nodes[0].where

    def sections(self, prefix: str = "") -> Iterator[tuple[str, "Section"]]:
        """As in strongSwan, the prefix matches in any letter case."""
        names = dict.fromkeys(name for node in self.nodes for name in node.sections)
        return ((name, self[name]) for name in names if name.lower().startswith(prefix))

    def values(self) -> Iterator[tuple[str, Value]]:
        names = dict.fromkeys(name for node in self.nodes for name in node.values)
        return ((name, value) for name in names if (value := self.value(name)))

    def value(self, name: str) -> Value | None:
        """An empty value clears an inherited one."""
        found = next((node.values[name] for node in self.nodes if name in node.values), None)
        return found if found and found.text else None

    def text(self, name: str, default: str = "") -> str:
        return found.text if (found := self.value(name)) else default

    def items(self, name: str) -> list[str]:
        return [item.strip(" ") for item in self.text(name).split(",") if item.strip(" ")]

    def word(self, name: str, default: str) -> str:
        """One of several choices, which strongSwan takes in any letter case."""
        return self.text(name, default).lower()

    def flag(self, name: str, default: bool) -> bool:
        word = self.text(name).lower()
        return word not in ("0", "no", "false", "disabled") and (
            default or word in ("1", "yes", "true", "enabled")
        )

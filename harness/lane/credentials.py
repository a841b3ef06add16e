"""What the peers authenticate with. It exists only in memory and in the nodes' folders."""

import secrets
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Identity:
    """All as DER."""

    key: bytes = field(repr=False)
    leaf: bytes
    intermediates: tuple[bytes, ...]
    root: bytes


@dataclass(frozen=True)
class Credentials:
    peers: dict[str, Identity]
    """By role; empty for a pre-shared key."""
    secret: str = field(default_factory=lambda: secrets.token_hex(64), repr=False)
    """In hex: the pre-shared key, and then the PPK."""

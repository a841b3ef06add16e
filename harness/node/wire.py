"""One line of the control protocol: JSON, with bytes as {"base64": text}."""

import base64
import json
from typing import Any


def encode(message: object) -> bytes:
    text = json.dumps(message, default=lambda data: {"base64": base64.b64encode(data).decode()})
    return text.encode() + b"\n"


def _restore_bytes(mapping: dict[str, Any]) -> object:
    return base64.b64decode(mapping["base64"]) if "base64" in mapping else mapping


def decode(line: bytes) -> Any:
    return json.loads(line, object_hook=_restore_bytes)

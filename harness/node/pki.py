"""Makes keys and certificates with the daemon's own `pki`."""

import base64
import tempfile
from pathlib import Path
from typing import Any

from pqike.harness.node.base import run, write_private

_MAX_SIGNING_ATTEMPTS = 200


def _signature_bytes(pem: bytes) -> int:
    """The length of the third element of a certificate, less its count of unused bits."""
    der = base64.b64decode(b"".join(pem.splitlines()[1:-1]))
    position = length = 0
    for enter in (True, False, False, False):
        length, position = der[position + 1], position + 2
        if count := (length & 0x7F if length & 0x80 else 0):
            length, position = int.from_bytes(der[position : position + count]), position + count
        position += 0 if enter else length
    return length - 1


def issue_chain(
    prefix: Path, scratch: Path, conf: str, members: list[dict[str, Any]]
) -> dict[str, str]:
    """Issue each member in turn; returns NAME.key and NAME.pem for each."""
    with tempfile.TemporaryDirectory(dir=scratch) as name:
        folder = Path(name)
        (folder / "conf").write_text(conf)

        def pki(arguments: list[str]) -> bytes:
            command = [str(prefix / "bin" / "pki"), *arguments, "--outform=pem"]
            return run(command, cwd=folder, env={"STRONGSWAN_CONF": str(folder / "conf")})

        for member in members:
            write_private(folder / f"{member['name']}.key", pki(member["generate"]))
            # ECDSA signatures vary in length; signing again gives every run the same sizes.
            for _ in range(_MAX_SIGNING_ATTEMPTS):
                certificate = pki(member["issue"])
                if _signature_bytes(certificate) == member["signature_bytes"]:
                    break
            else:
                raise RuntimeError(
                    f"{member['name']}: the signature is {_signature_bytes(certificate)} bytes, "
                    f"but the catalogue says {member['signature_bytes']}"
                )
            (folder / f"{member['name']}.pem").write_bytes(certificate)
        return {path.name: path.read_text() for path in folder.glob("*.*")}

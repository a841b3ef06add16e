"""`pqike primitives`."""

from typing import Annotated

import typer

from pqike.analysis.spec import units
from pqike.analysis.spec.catalogue import CIPHERS, KEY_EXCHANGES, SIGNATURES, Row, require
from pqike.errors import InputError
from pqike.harness.cli.bench import RuntimeChoice, RuntimeOption
from pqike.harness.cli.output import Format, FormatOption, print_sections

_Names = Annotated[list[str] | None, typer.Option(metavar="NAME", help="Time only what is named.")]

_USUAL_CIPHER = "aes256gcm16"


def _rows(kems: list[str], sigs: list[str], ciphers: list[str]) -> list[Row]:
    signing = {name: row for name, row in SIGNATURES.items() if row.has_keys}
    if not (kems or sigs or ciphers):
        kems, sigs, ciphers = list(KEY_EXCHANGES), list(signing), [_USUAL_CIPHER, *CIPHERS]
    return [
        *(require(KEY_EXCHANGES, "key exchange", name) for name in kems),
        *(require(signing, "signature", name) for name in sigs),
        *(require(CIPHERS, "cipher", name) for name in ciphers or [_USUAL_CIPHER]),
    ]


def _validity_s(text: str) -> float:
    try:
        if (seconds := units.seconds(text)) < 1:
            raise ValueError("but it must be at least 1s")
    except ValueError as error:
        raise InputError(f"--validity is {text}, {error}") from None
    return seconds


def primitives(
    kem: _Names = None,
    sig: _Names = None,
    cipher: _Names = None,
    fleet: Annotated[int, typer.Option(min=1, help="Terminals that renew certificates.")] = 100,
    validity: Annotated[
        list[str] | None, typer.Option(metavar="TIME", help="Of a certificate. [60s, 10min, 1h]")
    ] = None,
    packet_bytes: Annotated[
        int, typer.Option(min=16, max=65535, help="To encrypt or sign.")
    ] = 1400,
    runtime: RuntimeOption = RuntimeChoice.AUTO,
    form: FormatOption = Format.TABLE,
) -> None:
    """Time each algorithm inside the daemon, and derive a CA's load and per-packet costs."""
    rows = _rows(kem or [], sig or [], cipher or [])
    validities_s = [_validity_s(text) for text in validity or ["60s", "10min", "1h"]]

    from pqike.analysis.primitives import all_tables
    from pqike.harness.lane.choose import prepare_runtime
    from pqike.harness.run.primitives import time_primitives

    timings = time_primitives(prepare_runtime(runtime), rows, packet_bytes)
    tables = all_tables(timings, fleet, validities_s)
    titles = {
        "key_exchanges": "Key exchanges (measured CPU time, 95% intervals)",
        "signatures": f"Signatures of {packet_bytes} bytes (measured)",
        "ciphers": f"Ciphers, for a packet of {packet_bytes} bytes (measured)",
        "ca_load": f"The load on a CA with a fleet of {fleet:,} (derived)",
        "per_packet": "Signing every packet against encrypting it, both ends together (derived)",
    }
    if form is Format.TABLE:
        tables = {titles[name]: rows for name, rows in tables.items() if rows}
    print_sections(tables, form)

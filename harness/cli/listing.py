"""`pqike list`."""

from collections.abc import Callable
from enum import StrEnum
from typing import Annotated

import typer

from pqike.analysis.spec.catalogue import CIPHERS, KEY_EXCHANGES, SIGNATURES, Algorithm
from pqike.analysis.spec.suite import SETS
from pqike.harness.cli.output import Format, FormatOption, print_rows, print_sections

Rows = list[dict[str, object]]


class Topic(StrEnum):
    KEMS = "kems"
    SIGS = "sigs"
    CIPHERS = "ciphers"
    SUITES = "suites"
    PROFILES = "profiles"
    SETTINGS = "settings"


def _algorithm(row: Algorithm, sizes: dict[str, object]) -> dict[str, object]:
    return {
        "name": row.name,
        "title": row.title,
        **sizes,
        "nist_level": row.nist_level or None,
        "standing": row.standing,
        "stock": row.stock,
        "flaw": row.flaw,
    }


def _kems() -> Rows:
    return [
        _algorithm(
            row,
            {
                "initiator_bytes": row.initiator_bytes,
                "responder_bytes": row.responder_bytes,
                "id": row.ike_id,
                "id_kind": "private" if row.private else "assigned",
            },
        )
        for row in KEY_EXCHANGES.values()
    ]


def _sigs() -> Rows:
    return [
        _algorithm(
            row, {"public_key_bytes": row.public_key_bytes, "signature_bytes": row.signature_bytes}
        )
        for row in SIGNATURES.values()
    ]


def _ciphers() -> Rows:
    return [
        {"name": row.name, "title": row.title, "proposal": row.proposal, "stock": row.stock}
        for row in CIPHERS.values()
    ]


def _suites() -> Rows:
    return [{"set": name, "suite": suite} for name, suites in SETS.items() for suite in suites]


def _profiles() -> Rows:
    from pqike.analysis.spec.profile import load_profile, shipped_profiles

    return [
        {
            "name": profile.name,
            "uplink": str(profile.uplink),
            "downlink": str(profile.downlink),
            "description": profile.description,
        }
        for profile in map(load_profile, shipped_profiles())
    ]


def _settings() -> Rows:
    from pqike.analysis.spec.settings import Settings, setting_text

    return [
        {"name": name, "default": setting_text(field.default), "meaning": field.description}
        for name, field in Settings.model_fields.items()
    ]


_TOPICS: dict[Topic, tuple[str, Callable[[], Rows]]] = {
    Topic.KEMS: ("Key exchanges", _kems),
    Topic.SIGS: ("Signatures", _sigs),
    Topic.CIPHERS: ("Ciphers (--set cipher=NAME)", _ciphers),
    Topic.SUITES: ("Named sets of suites", _suites),
    Topic.PROFILES: ("Profiles", _profiles),
    Topic.SETTINGS: ("Settings (--set NAME=VALUE)", _settings),
}


def list_catalogue(
    topic: Annotated[Topic | None, typer.Argument(help="Show this list only.")] = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Show the algorithms, suites, profiles and settings."""
    if topic:
        print_rows(_TOPICS[topic][1](), form)
    else:
        names = {
            title if form is Format.TABLE else name: rows for name, (title, rows) in _TOPICS.items()
        }
        print_sections({name: rows() for name, rows in names.items()}, form)

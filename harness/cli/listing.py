"""`pqike list`."""

from collections.abc import Callable
from enum import StrEnum
from typing import Annotated

import typer

from pqike import DATA
from pqike.analysis.spec.catalogue import (
    CIPHERS,
    KEY_EXCHANGES,
    OTHER_SIGNATURES,
    SIGNATURES,
    Algorithm,
    Signature,
    Transform,
)
from pqike.analysis.spec.sets import SETS
from pqike.harness.cli.output import Format, FormatOption, print_rows, print_sections

Rows = list[dict[str, object]]

_PRIVATE_OID_ARCS = ("1.3.9999.", "1.3.6.1.4.1.")


class Topic(StrEnum):
    KEMS = "kems"
    SIGS = "sigs"
    OTHER_SIGS = "other-sigs"
    CIPHERS = "ciphers"
    SETS = "sets"
    SUITES = "suites"
    PROFILES = "profiles"
    SETTINGS = "settings"
    POLICIES = "policies"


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


def _transform_id(row: Transform) -> dict[str, object]:
    return {"id": row.ike_id, "id_kind": "private" if row.private else "assigned"}


def _kems() -> Rows:
    return [
        _algorithm(
            row,
            {
                "initiator_bytes": row.initiator_bytes,
                "responder_bytes": row.responder_bytes,
                **_transform_id(row),
            },
        )
        for row in KEY_EXCHANGES.values()
    ]


def _signature(row: Signature) -> dict[str, object]:
    return _algorithm(
        row,
        {
            "public_key_bytes": row.public_key_bytes,
            "signature_bytes": row.signature_bytes,
            "id": row.oid,
            "id_kind": "private" if row.oid.startswith(_PRIVATE_OID_ARCS) else "assigned",
        },
    )


def _sigs() -> Rows:
    return list(map(_signature, SIGNATURES.values()))


def _other_sigs() -> Rows:
    return [_signature(row) | {"runnable": row.runnable} for row in OTHER_SIGNATURES.values()]


def _ciphers() -> Rows:
    return [
        {
            "name": row.name,
            "title": row.title,
            "proposal": row.proposal,
            **_transform_id(row),
            "stock": row.stock,
            "nist_level": row.nist_level,
            "standing": row.standing,
            "flaw": row.flaw,
        }
        for row in CIPHERS.values()
    ]


def _suites() -> Rows:
    return [
        {"set": name, "suite": suite, "ciphers": " ".join(named.ciphers)}
        for name, named in SETS.items()
        for suite in named.suites
    ]


def _sets() -> Rows:
    return [
        {
            "name": name,
            "suites": len(named.suites) * max(len(named.ciphers), 1),
            "meaning": named.meaning,
        }
        for name, named in SETS.items()
    ]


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


def _profile_names() -> Rows:
    """Reading every profile's values would double the time of a bare `pqike list`."""
    paths = sorted((DATA / "netem-profiles").glob("*.yaml"))
    lines = {path.stem: path.read_text(encoding="utf-8").partition("\n")[0] for path in paths}
    return [
        {"name": k, "description": line.removeprefix("description: ")} for k, line in lines.items()
    ]


def _settings() -> Rows:
    from pqike.analysis.spec.settings import SETTABLE, setting_text

    return [
        {
            "name": name,
            "default": setting_text(field.default) + "%" * (name == "cpu_limit"),
            "meaning": field.description,
        }
        for name, field in SETTABLE.items()
    ]


def _policies() -> Rows:
    from pqike.analysis.decision.security import POLICIES

    return [{"name": policy.name, "meaning": policy.meaning} for policy in POLICIES.values()]


_TOPICS: dict[Topic, tuple[str, Callable[[], Rows]]] = {
    Topic.KEMS: ("Key exchanges", _kems),
    Topic.SIGS: ("Signatures; `pqike list other-sigs` has Brainpool, SLH-DSA and more", _sigs),
    Topic.OTHER_SIGS: ("Other signatures", _other_sigs),
    Topic.CIPHERS: ("Ciphers (--set cipher=NAME)", _ciphers),
    Topic.SETS: ("Sets (--suite NAME); `pqike list suites` has their members", _sets),
    Topic.SUITES: ("Suites", _suites),
    Topic.PROFILES: (
        "Profiles (--profile NAME); `pqike list profiles` has their values",
        _profiles,
    ),
    Topic.SETTINGS: ("Settings (--set NAME=VALUE)", _settings),
    Topic.POLICIES: ("Policies (recommend --policy NAME)", _policies),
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
            title if form is Format.TABLE else name: rows
            for name, (title, rows) in _TOPICS.items()
            if form is not Format.TABLE or name not in (Topic.SUITES, Topic.OTHER_SIGS)
        }
        if form is Format.TABLE:
            names[_TOPICS[Topic.PROFILES][0]] = _profile_names
        print_sections({name: rows() for name, rows in names.items()}, form)

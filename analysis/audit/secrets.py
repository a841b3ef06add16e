"""Whom the shared keys of swanctl.conf are for. The keys themselves are never looked at."""

import contextlib
import math

from pqike.analysis.audit.identity import ANY, Identity, parse_identity
from pqike.analysis.audit.syntax import Section


class Owners:
    """The identities in the sections of one kind, such as `ike-site` or `ppk-1`."""

    def __init__(self, secrets: Section, kind: str, most_in_a_section: float = math.inf) -> None:
        owners: list[Identity] = []
        for _, section in secrets.sections(kind):
            names = [value.text for key, value in section.values() if key.lower().startswith("id")]
            if not section.value("secret") or len(names) > most_in_a_section:
                continue
            with contextlib.suppress(ValueError):
                owners += map(parse_identity, names) if names else [ANY]
        self._kinds = {owner.kind for owner in owners}
        self._exact = {owner.key for owner in owners if owner.is_exact}
        self._patterns = {owner for owner in owners if not owner.is_exact}

    def may_include(self, identity: Identity | None) -> bool:
        """None stands for the address that an end without an identity goes by."""
        if identity is None:
            return bool(self._kinds & {"any", "address", "range"})
        if not identity.is_exact:
            return bool(self._kinds)
        return identity.key in self._exact or any(p.admits(identity) for p in self._patterns)

"""The messages of one connection of a swanctl.conf. The far end is taken to mirror it."""

import re
from dataclasses import dataclass, replace

from pqike.analysis.audit.daemon import ConfiguredSettings, Daemon
from pqike.analysis.audit.party import PSK, Party, Store, names_one_identity, stand_in
from pqike.analysis.audit.proposal import DEFAULT, Proposal, parse_proposal
from pqike.analysis.audit.syntax import Section
from pqike.analysis.link.definition import Profile
from pqike.analysis.model import messages, payloads
from pqike.analysis.model.payloads import CERTIFICATE_HEADER, NOTIFY_BYTES, Payloads
from pqike.analysis.spec.catalogue import Signature
from pqike.analysis.spec.cell import Cell
from pqike.analysis.spec.chain import PPK_ID
from pqike.analysis.spec.suite import Suite
from pqike.errors import InputError

_UNFRAGMENTED = 10**8
_PAYLOAD_HEADER, _IDENTITY_HEADER, _KEY_HASH = 4, 8, 20
_SEVERAL_HOSTS = re.compile(r"%any[46]?|0\.0\.0\.0|::|.*/\d+|[\d.]+-[\d.]+|.*:.*-.*")
_SCHEDULE = ("retransmit_timeout", "retransmit_base", "retransmit_tries", "retransmit_limit")


@dataclass(frozen=True)
class Connection:
    name: str
    initiates: bool
    proposals: list[Proposal]
    child_proposals: list[Proposal]
    cell: Cell
    exchanges: list[messages.Exchange]
    """Without IKE_AUTH, where a certificate is missing."""
    whole: bool
    errors: list[str]
    notes: list[str]
    uses_eap: bool


def _proposals(section: Section, key: str) -> list[Proposal]:
    try:
        return [
            parse_proposal(text, key != "proposals") for text in section.items(key) or [DEFAULT]
        ]
    except InputError as error:
        value = section.value(key)
        raise InputError(f"{value and value.where}: {key}: {error}") from None


def _certificate_request(authorities: int) -> int:
    return CERTIFICATE_HEADER + _KEY_HASH * authorities if authorities else 0


class _Builder:
    def __init__(self, section: Section, store: Store, daemon: Daemon) -> None:
        self._section, self._store, self._daemon = section, store, daemon
        self.errors: list[str] = []
        self.notes: list[str] = []
        remote = section.items("remote_addrs")
        self.initiates = not all(map(_SEVERAL_HOSTS.fullmatch, remote))
        named = [a for a in (*remote, *section.items("local_addrs")) if a != "%any"]
        self._ipv6 = bool(named) and (":" in named[0] or named[0] == "%any6")
        self._local, self._remote = (self._first_round(end) for end in ("local", "remote"))
        children = [child for _, child in section["children"].sections()]
        self._child = (
            children[0]
            if children and section.text("childless") not in ("force", "prefer")
            else None
        )
        self.proposals = _proposals(section, "proposals")
        self.child_proposals = _proposals(self._child, "esp_proposals") if self._child else []

    def _first_round(self, end: str) -> Section:
        first, *further = [s for _, s in self._section.sections(end)] or [self._section[end]]
        if further or first.text("auth").lower().startswith("eap"):
            self.notes.append(f"{end} uses EAP or several rounds, so the figures are lower bounds")
        return first

    def settings(self) -> ConfiguredSettings:
        section, daemon = self._section, self._daemon
        fragments = section.text("fragmentation", "yes").lower() not in ("no", "accept")
        names = (*_SCHEDULE, "half_open_timeout", "max_packet")
        return ConfiguredSettings.model_construct(
            actual_cipher=self.proposals[0].cipher,
            fragment_size=daemon.fragment_size(self._ipv6) if fragments else _UNFRAGMENTED,
            ipv6=self._ipv6,
            mobike=section.flag("mobike", True),
            ppk=bool(section.text("ppk_id")),
            **{name: daemon.get(name) for name in names},  # type: ignore[arg-type]
        )

    @property
    def uses_eap(self) -> bool:
        return any(s.text("auth").lower().startswith("eap") for s in (self._local, self._remote))

    def parties(self, assumed: Signature | None) -> tuple[Party, Party]:
        """The initiator and the responder."""
        own = self._store.party(self._local, stand_in(assumed), self.errors)
        # An assumed certificate comes with an assumed CA.
        self._authorities = len(self._store.authorities) or bool(assumed and assumed.has_keys)
        mirror = stand_in(assumed) if own.signature is PSK else own
        other = self._store.party(self._remote, mirror, self.errors)
        # A certificate is sent only on request, and a request needs a CA to name (ike_cert_post.c).
        policy, asked = self._section.text("send_cert"), self._asks(self._authorities)
        if policy == "never" or not (asked or policy == "always"):
            if own.certificate_bytes and not self._remote.items("certs"):
                self.notes.append(
                    "no certificate is sent, so each end must already hold the other's"
                )
            own, other = (replace(party, certificate_bytes=()) for party in (own, other))
        return (own, other) if self.initiates else (other, own)

    def _asks(self, authorities: int) -> int:
        return _certificate_request(authorities * self._section.flag("send_certreq", True))

    def sa_init(self, suite: Suite, settings: ConfiguredSettings) -> messages.Content:
        request, response = (payloads.sa_init(suite, settings, side) for side in (True, False))
        request["proposal"] = _PAYLOAD_HEADER + sum(p.offered_bytes(False) for p in self.proposals)
        response["proposal"] = _PAYLOAD_HEADER + self.proposals[0].chosen_bytes(False)
        # The responder does not know the connection yet, and names every CA that it holds.
        response["certificate request"] = self._asks(self._authorities)
        return "IKE_SA_INIT", request, response

    def _child_bytes(self, request: bool) -> int:
        if not self._child:
            return 0
        offers = self.child_proposals
        size = (
            sum(p.offered_bytes(True) for p in offers) if request else offers[0].chosen_bytes(True)
        )
        for end in ("local_ts", "remote_ts"):
            families = [":" in s or (self._ipv6 and "dynamic" in s) for s in self._child.items(end)]
            size += 8 + sum(40 if ipv6 else 16 for ipv6 in families or [self._ipv6])
        transport = self._child.text("mode").startswith("transport")
        return _PAYLOAD_HEADER + size + NOTIFY_BYTES * transport

    def _configuration_bytes(self, request: bool) -> int:
        pools = self._store.top["pools"]
        addresses = self._section.items("vips")
        addresses += [pools[name].text("addrs") for name in self._section.items("pools")]
        sizes = [4 + (0 if request else 17 if ":" in address else 4) for address in addresses]
        return 8 + sum(sizes) if sizes else 0

    def auth(self, cell: Cell, parties: tuple[Party, Party], request: bool) -> Payloads:
        sender, section = parties[not request], self._section
        assert sender.signature
        content = payloads.auth(
            replace(cell.suite, signature=sender.signature), cell.settings, request
        )
        addressed = request and names_one_identity(self._remote if self.initiates else self._local)
        named = [sender, *[parties[1]] * addressed]
        content["identities"] = sum(_IDENTITY_HEADER + party.identity_bytes for party in named)
        content["certificates"] = sum(CERTIFICATE_HEADER + n for n in sender.certificate_bytes)
        if request:
            content["certificate request"] = self._asks(
                self._store.trusted(self._remote, self.errors)
            )
            initial_contact = addressed and section.text("unique") != "never"
            content["notifies"] += NOTIFY_BYTES * initial_contact
            content["notifies"] += (len(section.text("ppk_id")) - len(PPK_ID)) * cell.settings.ppk
        content["virtual IP"] = self._configuration_bytes(request)
        content["CHILD_SA"] = self._child_bytes(request)
        return content


def read_connection(
    name: str,
    section: Section,
    store: Store,
    daemon: Daemon,
    profile: Profile,
    assumed: Signature | None,
) -> Connection:
    builder = _Builder(section, store, daemon)
    parties, settings = builder.parties(assumed), builder.settings()
    own = parties[not builder.initiates]
    suite = Suite(builder.proposals[0].preferred, own.signature or PSK)
    cell = Cell(suite, replace(profile, nat=profile.nat or section.flag("encap", False)), settings)
    steps = [builder.sa_init(suite, settings), *messages.contents(suite, settings)[1:-1]]
    if whole := all(party.signature for party in parties):
        steps.append(
            ("IKE_AUTH", builder.auth(cell, parties, True), builder.auth(cell, parties, False))
        )
    return Connection(
        name,
        builder.initiates,
        builder.proposals,
        builder.child_proposals,
        cell,
        messages.framed(steps, settings, cell.profile),
        whole,
        list(dict.fromkeys(builder.errors)),
        builder.notes,
        builder.uses_eap,
    )

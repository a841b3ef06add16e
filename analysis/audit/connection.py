"""One connection of a swanctl.conf that strongSwan loads, with its defaults filled in."""

import contextlib
import re
from dataclasses import dataclass
from functools import cached_property

from pqike.analysis.audit import addresses
from pqike.analysis.audit.constraints import Constraints, parse_constraints
from pqike.analysis.audit.daemon import Daemon
from pqike.analysis.audit.identity import Identity, parse_identity, subject_of
from pqike.analysis.audit.proposal import (
    DEFAULT,
    Proposal,
    Protocol,
    default_proposals,
    parse_proposal,
)
from pqike.analysis.audit.secrets import Owners
from pqike.analysis.audit.store import Named, Store
from pqike.analysis.audit.syntax import Section
from pqike.analysis.spec.certificate_files import Certificate

PUBKEY, PSK, EAP = "pubkey", "psk", "eap"
IKE_PORT = 500

_SEVERAL_HOSTS = re.compile(r"%any[46]?|0\.0\.0\.0|::|.*/\d+|[\d.]+-[\d.]+|.*:.*-.*")
# What a usual build loads, as far as it shows in the default proposals.
_USUAL_DAEMON = Daemon(plugins=frozenset(("openssl", "xcbc", "cmac")))


def number(section: Section, name: str, default: int) -> int:
    with contextlib.suppress(ValueError):
        return addresses.c_number(section.text(name))
    return default


def initiates(section: Section) -> bool:
    return not all(map(_SEVERAL_HOSTS.fullmatch, section.items("remote_addrs")))


@dataclass(frozen=True)
class Site:
    """What all connections of one daemon share."""

    top: Section
    store: Store
    daemon: Daemon

    @cached_property
    def psk_owners(self) -> Owners:
        return Owners(self.top["secrets"], "ike")

    @cached_property
    def sole_psk_owners(self) -> Owners:
        return Owners(self.top["secrets"], "ike", most_in_a_section=1)

    @cached_property
    def ppk_owners(self) -> Owners:
        return Owners(self.top["secrets"], "ppk")

    @cached_property
    def _defaults(self) -> dict[Protocol, list[Proposal]]:
        daemon = self.daemon if self.daemon.plugins else _USUAL_DAEMON
        protocols: list[Protocol] = ["ike", "esp", "ah"]
        return {p: default_proposals(p, lambda t: not daemon.lacks(t.plugins)) for p in protocols}

    def proposals(self, texts: list[str], protocol: Protocol) -> list[Proposal]:
        found = []
        for text in texts:
            is_default = text.lower() == DEFAULT
            found += self._defaults[protocol] if is_default else [parse_proposal(text, protocol)]
        return found


@dataclass(frozen=True)
class Round:
    """One round of authentication: a section `local` or `remote`."""

    section: Section
    named: Named
    daemon: Daemon

    @property
    def method(self) -> str:
        """Empty where the section leaves it open."""
        auth = self.section.word("auth", "")
        return next((m for m in (PSK, EAP, "xauth") if auth.startswith(m)), auth and PUBKEY)

    @property
    def eap_method(self) -> str:
        """Without the constraints that may follow a colon."""
        return self.section.word("auth", "").partition(":")[0]

    @property
    def trusts(self) -> bool:
        """Whether it names a certificate, a CA or a key."""
        return bool(self.named.certificates or self.named.authorities or self.named.raw_keys)

    @cached_property
    def identity(self) -> Identity | None:
        if text := self.section.text("id"):
            return parse_identity(text)
        return subject_of(self.named.certificates[0]) if self.named.certificates else None

    @property
    def exact_identity(self) -> Identity | None:
        return self.identity if self.identity and self.identity.is_exact else None

    @cached_property
    def constraints(self) -> Constraints:
        text, flags = self.section.text("auth") if self.method == PUBKEY else "", self.daemon.flags
        return parse_constraints(
            text, flags["rsa_pss"], flags["signature_authentication_constraints"]
        )


@dataclass(frozen=True)
class Child:
    name: str
    section: Section
    proposals: list[Proposal]


class Connection:
    def __init__(self, name: str, section: Section, site: Site) -> None:
        self.name, self.section, self.site = name, section, site
        self.daemon, self.store = site.daemon, site.store
        self.initiates = initiates(section)
        self.local_rounds, self.remote_rounds = self._rounds("local"), self._rounds("remote")
        self.local, self.remote = self.local_rounds[0], self.remote_rounds[0]
        self.proposals = site.proposals(section.items("proposals") or [DEFAULT], "ike")
        children = [c for _, group in section.sections("children") for c in group.sections()]
        self.children = [
            self._child(name, child)
            for name, child in children
            if child.word("mode", "") not in ("pass", "drop")
        ]
        self.only_policies = bool(children) and not self.children
        """Whether it only lets traffic bypass IPsec or drops it, and so never connects."""

    def _rounds(self, end: str) -> list[Round]:
        sections = [section for _, section in self.section.sections(end)] or [self.section[end]]
        sections.sort(key=lambda section: number(section, "round", 0))
        return [Round(s, self.store.load_named(s), self.daemon) for s in sections]

    def _child(self, name: str, section: Section) -> Child:
        options: dict[str, Protocol] = {"esp_proposals": "esp", "ah_proposals": "ah"}
        proposals = [
            proposal
            for option, _ in section.values()
            if option in options
            for proposal in self.site.proposals(section.items(option), options[option])
        ]
        return Child(name, section, proposals or self.site.proposals([DEFAULT], "esp"))

    @property
    def rounds(self) -> list[Round]:
        return [*self.local_rounds, *self.remote_rounds]

    @property
    def child_in_auth(self) -> Child | None:
        """The first that starts by itself, or else the first."""
        if not self.children or self.section.word("childless", "") in ("force", "prefer"):
            return None
        return min(self.children, key=lambda c: "start" not in c.section.word("start_action", ""))

    def requested_authorities(self, as_initiator: bool) -> list[Certificate]:
        """A responder does not know the connection yet, and so names every CA that it holds."""
        if not self.section.flag("send_certreq", True):
            return []
        pinned = [ca for one in self.remote_rounds for ca in one.named.authorities if ca.is_ca]
        return pinned if pinned and as_initiator else self.store.authorities

    def versions_of(self, option: str) -> set[int]:
        """The IP versions that a list of addresses allows. A host name allows both."""
        found: set[int] = set()
        for text in self.section.items(option) or ["%any"]:
            try:
                found |= {4, 6} if text == "%any" else {addresses.address_range(text)[0].version}
            except ValueError:
                found |= {4, 6}
        return found

    def selectors(self, child: Child, end: str) -> list[addresses.Selector]:
        """In transport mode each shrinks to the end's own address, or is dropped without it."""
        written = [addresses.selector(t) for t in child.section.items(f"{end}_ts") or ["dynamic"]]
        if not child.section.word("mode", "").startswith("transport"):
            return addresses.outermost(written)
        with contextlib.suppress(ValueError):
            own, last = addresses.address_range(self.section.text(f"{end}_addrs"))
            if own == last:
                written = [one for one in written if one.includes(own)]
        return addresses.outermost(one._replace(version=0, first=0, last=0) for one in written)

    @cached_property
    def ipv6(self) -> bool:
        usable = self.versions_of("local_addrs") & self.versions_of("remote_addrs")
        first = "".join(self.section.items("remote_addrs")[:1])
        return usable == {6} or (6 in usable and ":" in first)

    @property
    def has_marker(self) -> bool:
        """Whether its own options make IKE carry the four bytes that tell it from ESP."""
        ports = (number(self.section, f"{end}_port", IKE_PORT) for end in ("local", "remote"))
        return self.section.flag("encap", False) or IKE_PORT not in ports

    @property
    def ppk_id(self) -> Identity | None:
        """That of the post-quantum pre-shared key in use. A file without secrets may have one."""
        if not (text := self.section.text("ppk_id")):
            return None
        identity = Identity("any") if text.endswith("$") else parse_identity(text)
        held = not self.site.top["secrets"] or self.site.ppk_owners.may_include(identity)
        return identity if held else None

    @cached_property
    def pools(self) -> dict[int, Section]:
        """For each IP version, the first pool that the connection draws from."""
        found: dict[int, Section] = {}
        for name in self.section.items("pools"):
            pool = self.site.top["pools"][name]
            found.setdefault(6 if ":" in pool.text("addrs") else 4, pool)
        return found

    @property
    def virtual_ip_versions(self) -> list[int]:
        if self.initiates:
            return [addresses.host(text).version for text in self.section.items("vips")]
        return list(self.pools)

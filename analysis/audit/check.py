"""Checks each connection of a swanctl.conf as strongSwan 6.1.0 would load and run it."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from pqike.analysis.audit import link, security
from pqike.analysis.audit.authentication import Proof, authenticate
from pqike.analysis.audit.connection import EAP, Connection, Site, initiates, number
from pqike.analysis.audit.contents import Handshake
from pqike.analysis.audit.daemon import ConfiguredSettings, Daemon, read_daemon
from pqike.analysis.audit.finding import ERROR, SEVERITIES, WARNING, Finding, Remarks
from pqike.analysis.audit.loading import blocking_faults, discarding_faults
from pqike.analysis.audit.negotiation import negotiate, negotiate_child
from pqike.analysis.audit.options import check_options
from pqike.analysis.audit.parties import SHARED_KEY, read_parties
from pqike.analysis.audit.plugins import check_plugins, unreadable
from pqike.analysis.audit.proposal import Proposal
from pqike.analysis.audit.responders import Responders
from pqike.analysis.audit.store import Store, unusable
from pqike.analysis.audit.syntax import Configuration
from pqike.analysis.link.definition import Profile
from pqike.analysis.model.distribution import CERTAIN_FAILURE, Distribution
from pqike.analysis.model.messages import Exchange
from pqike.analysis.model.payloads import CERTIFICATE_HEADER, MOST_PAYLOAD_BYTES
from pqike.analysis.model.prediction import caveat_lines, unsupported, with_cpu_time
from pqike.analysis.spec.catalogue import Signature
from pqike.analysis.spec.cell import Cell
from pqike.analysis.spec.suite import Suite
from pqike.errors import InputError

DISCARDED = "discarded"
"""The name of the check that finds options which strongSwan does not load."""

_UNFRAGMENTED = 10**8
_FROM_THE_DAEMON = (
    *("retransmit_timeout", "retransmit_base", "retransmit_tries", "retransmit_limit"),
    *("half_open_timeout", "max_packet"),
)


@dataclass(frozen=True)
class Checked:
    name: str
    initiates: bool
    findings: list[Finding]
    loads: bool = False
    suite: str | None = None
    exchanges: list[Exchange] = field(default_factory=list)
    time: Distribution | None = CERTAIN_FAILURE
    """None where nothing shows the size of IKE_AUTH."""
    left_out: list[str] = field(default_factory=list)
    """With any, the figures are lower bounds."""
    estimated: bool = False
    """Whether a certificate is assumed, or a signature's length is a guess."""

    @property
    def connects(self) -> bool | None:
        return self.loads and (self.time.failure < 1 if self.time else None)


def _cell(connection: Connection, chosen: Proposal, own: Proof, profile: Profile) -> Cell:
    section, daemon = connection.section, connection.daemon
    fragments = section.word("fragmentation", "yes") in ("yes", "force")
    settings = ConfiguredSettings.model_construct(
        actual_cipher=chosen.cipher,
        fragment_size=daemon.fragment_size(connection.ipv6) if fragments else _UNFRAGMENTED,
        ipv6=connection.ipv6,
        mobike=section.flag("mobike", True),
        ppk=bool(connection.ppk_id),
        **{name: daemon.get(name) for name in _FROM_THE_DAEMON},  # type: ignore[arg-type]
    )
    suite = Suite(chosen.key_exchanges, own.signature or SHARED_KEY)
    return Cell(suite, replace(profile, nat=profile.nat or connection.has_marker), settings)


def _suite_name(connection: Connection, cell: Cell, own: Proof, whole: bool) -> str:
    key_exchanges, _, signature = cell.suite.name.partition("/")
    if own.signature is SHARED_KEY and EAP in (connection.local.method, connection.remote.method):
        signature = EAP
    return f"{key_exchanges}/{signature if whole else '?'}"


class _Checker:
    def __init__(self, responders: Responders, profile: Profile, assumed: Signature | None) -> None:
        self._responders, self._profile, self._assumed = responders, profile, assumed
        self._predictor = link.Predictor()

    def _handshake(self, connection: Connection, remarks: Remarks) -> tuple[Handshake, Proof]:
        """With this end's proof."""
        negotiated = negotiate(connection, self._responders.ahead_of(connection), remarks)
        chosen = negotiated.chosen
        security.check_ike(connection, chosen, remarks)
        for child in connection.children:
            rekey = negotiate_child(child, connection.daemon, remarks)
            security.check_child(child, rekey, chosen, remarks)

        parties = read_parties(connection, self._assumed, remarks)
        remarks.estimated = any(p.assumed or (p.key and p.key.estimated) for p in parties)
        security.check_keys(connection, *parties, remarks)
        check_options(connection, *parties, remarks)
        own, peer = authenticate(connection, *parties, remarks)
        largest = max((0, *own.certificate_bytes, *peer.certificate_bytes))
        if largest + CERTIFICATE_HEADER > MOST_PAYLOAD_BYTES:
            message = f"a certificate of {largest:,} bytes exceeds IKEv2's payload of 64 KB"
            remarks.obstacle("certificates", message)
        check_plugins(
            connection,
            [*chosen.transforms, connection.proposals[0].slots[0][0]],
            [p.signature for p in (own, peer) if p.signature and p.signature.has_keys],
            any(party.path for party in parties),
            remarks,
        )
        initiator, responder = (own, peer) if connection.initiates else (peer, own)
        cell = _cell(connection, chosen, own, self._profile)
        if reason := unsupported(replace(cell.suite, signature=SHARED_KEY), cell.settings):
            remarks.obstacle("proposals", reason)
        return Handshake(connection, negotiated, initiator, responder, cell), own

    def _time(
        self, connection: Connection, cell: Cell, exchanges: list[Exchange], remarks: Remarks
    ) -> Distribution:
        limited, unlimited = self._predictor.predict(cell, exchanges)
        if unlimited.obstacle:
            remarks.obstacle("link", unlimited.obstacle)
            return CERTAIN_FAILURE
        # Only the initiator tries again, and a responder's file does not show how often.
        tries = number(connection.section, "keyingtries", 1) if connection.initiates else 1
        give_up_ms = cell.settings.send_times_ms()[-1]
        time, without_limit = (p.time.with_tries(tries, give_up_ms) for p in (limited, unlimited))
        if tries != 1 and limited.time.failure >= link.HARMFUL:
            remarks.left_out.append("the time that a failed try takes to reach its last request")
        remarks.findings += link.failure_findings(cell.settings, time, without_limit)
        remarks.findings += link.timer_findings(cell, exchanges, time)
        return with_cpu_time(time, cell.suite)

    def check(self, connection: Connection) -> Checked:
        remarks = Remarks()
        missing = [fault for one in connection.rounds for fault in one.named.faults]
        missing += unreadable(connection)
        for fault in missing:
            # With --sig, users ask what will happen once the certificates are there.
            report = remarks.error if self._assumed else remarks.obstacle
            report("certificates", _discards(fault, connection.name))
        handshake, own = self._handshake(connection, remarks)
        cell, exchanges = handshake.cell, handshake.exchanges()
        for finding in link.size_findings(cell, exchanges):
            remarks.findings.append(finding)
            remarks.connects &= not (finding.severity == ERROR and finding.check != "fragments")

        time: Distribution | None = CERTAIN_FAILURE
        if not (whole := exchanges[-1].name == "IKE_AUTH"):
            message = "no certificate shows the size of IKE_AUTH; --sig NAME assumes a typical one"
            remarks.warn("certificates", message)
            remarks.left_out.append("IKE_AUTH")
        if remarks.connects:
            time = self._time(connection, cell, exchanges, remarks) if whole else None
        if whole and remarks.left_out:
            message = f"the figures are lower bounds; they leave out {'; '.join(remarks.left_out)}"
            remarks.warn("lower-bound", message)
        if any(proposal.is_default for proposal in connection.proposals):
            message = (
                "the default proposals depend on the plugins, so IKE_SA_INIT's size is typical"
            )
            remarks.note("proposals", message)
        keys = [p.signature for p in (handshake.initiator, handshake.responder) if p.signature]
        suites = [(replace(cell.suite, signature=key), cell.settings) for key in keys]
        for line in caveat_lines(suites):
            remarks.note("algorithms", line)
        return Checked(
            connection.name,
            connection.initiates,
            sorted(dict.fromkeys(remarks.findings), key=lambda f: SEVERITIES.index(f.severity)),
            not missing,
            _suite_name(connection, cell, own, whole),
            exchanges,
            time,
            remarks.left_out,
            remarks.estimated,
        )


def _discards(fault: str, name: str) -> str:
    return f"{fault}; strongSwan discards the connection {name}"


def _stale(site: Site, checked: list[Checked]) -> list[str]:
    """The certificates that are not valid, and that no connection was blamed for."""
    blamed = {finding.message for one in checked for finding in one.findings}
    reasons = map(unusable, (*site.store.authorities, *site.store.leaves))
    return [
        f"{reason}; renew or remove it" for reason in reasons if reason and reason not in blamed
    ]


def _read_daemon(strongswan_conf: Path | None, general: Remarks) -> Daemon:
    if not strongswan_conf:
        message = "strongSwan's default timers and sizes are assumed; --strongswan-conf gives yours"
        general.note("strongswan.conf", message)
        return Daemon()
    strongswan = Configuration(strongswan_conf)
    daemon = read_daemon(strongswan.top)
    daemon.problems += strongswan.problems
    if daemon.get("retransmit_jitter"):
        message = "retransmit_jitter shortens each wait at random, which the figures leave out"
        general.note("strongswan.conf", message)
    return daemon


def check_configuration(
    swanctl_conf: Path, strongswan_conf: Path | None, profile: Profile, assumed: Signature | None
) -> tuple[list[Checked], list[Finding]]:
    """Each IKEv2 connection, and the findings that concern them all."""
    swanctl, general = Configuration(swanctl_conf), Remarks()
    daemon = _read_daemon(strongswan_conf, general)
    if not (sections := list(swanctl.top["connections"].sections())):
        raise InputError(f"{swanctl_conf} defines no connection")
    site = Site(swanctl.top, Store(swanctl_conf.parent, swanctl.top), daemon)

    # All are loaded before any is checked, since they share their certificates.
    loaded: list[Connection | Checked] = []
    for name, section in sections:
        if faults := discarding_faults(section):
            found = [Finding(ERROR, DISCARDED, _discards(fault, name)) for fault in faults]
            loaded.append(Checked(name, initiates(section), found))
        elif (connection := Connection(name, section, site)).only_policies:
            general.note("children", f"{name} only passes or drops traffic, and is not checked")
        elif number(section, "version", 2) not in (0, 2):
            message = f"{name} is not IKEv2, which alone has post-quantum key exchanges"
            general.error("post-quantum", f"{message}, and is not checked")
        else:
            loaded.append(connection)
    responders = Responders(one for one in loaded if isinstance(one, Connection))
    checker = _Checker(responders, profile, assumed)
    checked = [checker.check(one) if isinstance(one, Connection) else one for one in loaded]

    blocking = list(blocking_faults(swanctl.top))
    for check, faults in ((DISCARDED, blocking), ("certificates", site.store.authority_faults)):
        for fault in faults:
            general.error(check, f"{fault}; swanctl --load-all stops there, before any connection")
    if blocking or site.store.authority_faults:
        keeps_times = assumed and not blocking
        checked = [
            replace(one, loads=False, time=one.time if keeps_times else CERTAIN_FAILURE)
            for one in checked
        ]
    problems = [*daemon.problems, *swanctl.problems, *site.store.problems]
    files = [
        Finding(WARNING, "files", p) for p in dict.fromkeys([*problems, *_stale(site, checked)])
    ]
    return checked, files + general.findings

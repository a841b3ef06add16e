"""What will break, and what may."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from pqike.analysis.audit.connection import Connection, read_connection
from pqike.analysis.audit.daemon import Daemon, read_daemon
from pqike.analysis.audit.party import Store
from pqike.analysis.audit.syntax import Configuration
from pqike.analysis.decision import tuning
from pqike.analysis.link.definition import Profile
from pqike.analysis.model.distribution import Distribution
from pqike.analysis.model.prediction import (
    Prediction,
    caveat_lines,
    predict_exchanges,
    too_large,
    unsupported,
    with_cpu_time,
)
from pqike.analysis.report import text
from pqike.analysis.spec.catalogue import Signature
from pqike.analysis.spec.settings import STOCK_MAX_FRAGMENTS, Settings
from pqike.errors import InputError

ERROR, WARNING, NOTE = "error", "warning", "note"

_LITTLE_HEADROOM = 64
_HARMFUL, _NOTICEABLE = 1e-3, 1e-6
# The outage in mid-handshake that strongSwan's defaults survive.
_OUTAGE_MS = tuning.outage_survived_half_open_ms(Settings())
_ENDLESS_S = 10**7
_LIBRESWAN_FRAGMENTS = 32


class Finding(NamedTuple):
    severity: str
    check: str
    message: str


@dataclass(frozen=True)
class Checked:
    connection: Connection
    time: Distribution | None
    findings: list[Finding]


def _key_exchange(connection: Connection) -> Iterator[Finding]:
    proposals = connection.proposals
    if not any(proposal.offers_post_quantum for proposal in proposals):
        ppk = connection.cell.settings.ppk
        message = "no post-quantum key exchange at all; add one such as ke1_mlkem768 to proposals"
        yield Finding(WARNING if ppk else ERROR, "post-quantum", message + " (it has a PPK)" * ppk)
    elif not any(method.nist_level for method in proposals[0].preferred):
        message = "the first choice is classical, so a peer like this one never goes post-quantum"
        yield Finding(ERROR, "post-quantum", message)
    elif not all(proposal.guarantees_post_quantum for proposal in proposals):
        message = (
            "the post-quantum key exchange is optional, so a peer can settle on a classical one"
        )
        yield Finding(WARNING, "post-quantum", message)
    if proposals[0].default_bytes:
        message = "the default proposals depend on the plugins, so IKE_SA_INIT's size is typical"
        yield Finding(NOTE, "proposals", message)
    elif proposals[1:] or any(methods[1:] for methods in proposals[0].exchanges.values()):
        yield Finding(
            NOTE, "proposals", "the figures are for the first choice of the first proposal"
        )


def _sizes(connection: Connection) -> Iterator[Finding]:
    cell = connection.cell
    if excess := too_large(connection.exchanges, cell.settings.max_packet):
        yield Finding(ERROR, "max_packet", f"{excess}, at both ends")
    for step in connection.exchanges:
        pairs = list(zip((step.request, step.response), cell.profile.directions, strict=True))
        remedy = (
            "set fragmentation = yes and fragment_size within the MTU"
            if step.message_id
            else "IKE cannot fragment it, so put a small key exchange such as x25519 first"
        )
        over = [
            (max(m.datagram_bytes), path) for m, path in pairs if max(m.datagram_bytes) > path.mtu
        ]
        if over:
            size, path = over[0]
            lost = any(path.drop_ip_fragments or path.black_hole for _, path in over)
            fate = "this link drops it" if lost else "it needs IP fragments, which many paths drop"
            message = f"{step.name} has a packet of {size:,} bytes, over the MTU of {path.mtu}"
            yield Finding(ERROR if lost else WARNING, "mtu", f"{message}: {fate}; {remedy}")
        fragments = max(step.request.fragments, step.response.fragments)
        if fragments > _LIBRESWAN_FRAGMENTS:
            yield Finding(
                ERROR if fragments > STOCK_MAX_FRAGMENTS else WARNING,
                "fragments",
                f"{step.name} has {fragments} fragments; stock strongSwan takes "
                f"{STOCK_MAX_FRAGMENTS}, and libreswan {_LIBRESWAN_FRAGMENTS}",
            )
    spare = min(
        connection.exchanges[-1].request.headroom, connection.exchanges[-1].response.headroom
    )
    if connection.whole and spare < _LITTLE_HEADROOM:
        message = f"IKE_AUTH takes another fragment if it grows by more than {spare} bytes"
        yield Finding(NOTE, "headroom", message)


def _timers(
    connection: Connection, time: Distribution, unlimited: Distribution
) -> Iterator[Finding]:
    cell, settings = connection.cell, connection.cell.settings
    added, repeats = time.failure - unlimited.failure, settings.send_times_ms()[1:-1]
    late = sum(ms >= settings.half_open_timeout * 1000 for ms in repeats)
    if added >= _NOTICEABLE or (late and settings.half_open_timeout * 1000 < _OUTAGE_MS):
        severity = ERROR if added >= _HARMFUL else WARNING
        useless = f", too short for {late} of {len(repeats)} retransmissions" * bool(late)
        share = text.failure(max(added, 0), time.samples)
        yield Finding(
            severity,
            "half_open_timeout",
            f"the responder's half_open_timeout is {settings.half_open_timeout} s{useless}; "
            f"{share} of handshakes fail for that alone, and "
            f"{max(repeats, default=0) // 1000 + 10} s would let them all count",
        )
    if unlimited.failure >= _HARMFUL:
        message = f"{text.probability(unlimited.failure)} of handshakes run out of retransmissions"
        yield Finding(ERROR if unlimited.failure > 0.5 else WARNING, "retransmit_tries", message)
    slowest_ms = tuning.slowest_exchange_ms(
        connection.exchanges, cell, tuning.assumed_peer_ms(cell)
    )
    first_ms = settings.send_times_ms()[1]
    if first_ms < slowest_ms:
        message = (
            f"an answer can take {slowest_ms:,.0f} ms, but retransmit_timeout is {first_ms:,} ms, "
            "so requests are repeated though nothing was lost"
        )
        yield Finding(WARNING, "retransmit_timeout", message)
    elif first_ms > 3 * max(slowest_ms, tuning.LEAST_TIMEOUT_MS) and time.retransmit > 0.01:
        message = (
            f"{text.probability(time.retransmit)} of handshakes wait {first_ms:,} ms or more for "
            f"an answer that takes {slowest_ms:,.0f} ms; `pqike tune` finds shorter timers"
        )
        yield Finding(NOTE, "retransmit_timeout", message)


class _Checker:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._predictions: dict[object, Prediction] = {}

    def _predict(self, connection: Connection, **changes: int) -> Prediction:
        """Thousands of connections made from one template need one prediction."""
        cell = connection.cell
        cell = replace(cell, settings=cell.settings.model_copy(update=changes))
        sizes = [
            (s.request.datagram_bytes, s.response.datagram_bytes) for s in connection.exchanges
        ]
        key = (*sizes, cell.settings.ipv6, *changes)
        if key not in self._predictions:
            self._predictions[key] = predict_exchanges(cell, connection.exchanges)
        return self._predictions[key]

    def check(self, connection: Connection) -> Checked:
        suite, settings, time = connection.cell.suite, connection.cell.settings, None
        found = [Finding(ERROR, "certificates", error) for error in connection.errors]
        found += [*_key_exchange(connection), *_sizes(connection)]
        if reason := unsupported(suite, settings):
            found.append(Finding(ERROR, "proposals", reason))
        if not self._daemon.accept_private_algs and any(k.private for k in suite.key_exchanges):
            message = "a key exchange has a private ID; set charon.accept_private_algs to yes"
            found.append(Finding(ERROR, "proposals", message))
        if connection.whole:
            time = with_cpu_time(self._predict(connection).time, suite)
            if (
                unlimited := self._predict(connection, half_open_timeout=_ENDLESS_S)
            ).obstacle is None:
                found += _timers(connection, time, unlimited.time)
            elif not any(f.severity == ERROR and f.check in ("mtu", "max_packet") for f in found):
                found.append(Finding(ERROR, "link", unlimited.obstacle))
        else:
            message = "no certificate shows the size of IKE_AUTH; --sig NAME assumes a typical one"
            found.append(Finding(WARNING, "certificates", message))
        found += [Finding(WARNING, "authentication", note) for note in connection.notes]
        found += [Finding(NOTE, "algorithms", note) for note in caveat_lines([(suite, settings)])]
        return Checked(
            connection, time, sorted(found, key=lambda f: (ERROR, WARNING, NOTE).index(f[0]))
        )


def check_configuration(
    swanctl_conf: Path, strongswan_conf: Path | None, profile: Profile, assumed: Signature | None
) -> tuple[list[Checked], list[Finding]]:
    """Each IKEv2 connection, and the findings that concern them all."""
    swanctl, daemon, general = Configuration(swanctl_conf), Daemon(), []
    if strongswan_conf:
        strongswan = Configuration(strongswan_conf)
        daemon = read_daemon(strongswan.top)
        daemon.problems += strongswan.problems
    else:
        message = "strongSwan's default timers and sizes are assumed; --strongswan-conf gives yours"
        general.append(Finding(NOTE, "strongswan.conf", message))
    if daemon.get("retransmit_jitter"):
        message = "retransmit_jitter shortens each wait at random, which the figures leave out"
        general.append(Finding(NOTE, "strongswan.conf", message))
    store, checker = Store(swanctl_conf.parent, swanctl.top, daemon.rsa_pss), _Checker(daemon)
    if not (sections := list(swanctl.top["connections"].sections())):
        raise InputError(f"{swanctl_conf} defines no connection")
    checked = []
    for name, section in sections:
        if section.text("version") == "1":
            message = f"{name} is IKEv1, which has no post-quantum key exchange, and is not checked"
            general.append(Finding(ERROR, "post-quantum", message))
        else:
            connection = read_connection(name, section, store, daemon, profile, assumed)
            checked.append(checker.check(connection))
    problems = dict.fromkeys((*daemon.problems, *swanctl.problems, *store.problems))
    return checked, [*(Finding(WARNING, "files", problem) for problem in problems), *general]

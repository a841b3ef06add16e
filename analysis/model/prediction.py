"""Everything that the model says about one cell."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from pqike.analysis.link.definition import CLEAN, Profile
from pqike.analysis.model import messages
from pqike.analysis.model.certificates import chain_shape
from pqike.analysis.model.distribution import CERTAIN_FAILURE, Distribution
from pqike.analysis.model.payloads import CERTIFICATE_HEADER, MOST_PAYLOAD_BYTES
from pqike.analysis.model.shape import Shape
from pqike.analysis.model.simulation import PACKET_BUDGET
from pqike.analysis.model.timing import has_exact_model, setup_time
from pqike.analysis.parallel import Result, on_all_cores
from pqike.analysis.spec.algorithms import (
    cryptography_of,
    leaf_signatures,
    missing_from_stock,
    objections,
    signers,
)
from pqike.analysis.spec.cell import Cell
from pqike.analysis.spec.chain import SAME
from pqike.analysis.spec.settings import (
    STOCK_FRAGMENT_SIZE,
    STOCK_MAX_FRAGMENTS,
    STOCK_MAX_PACKET,
    Settings,
)
from pqike.analysis.spec.signatures import UNKNOWN
from pqike.analysis.spec.suite import Suite

_MOST_DATAGRAM_BYTES = 65_507
_BASE_CPU_MS = 1.5


@dataclass(frozen=True)
class Prediction:
    exchanges: list[messages.Exchange]
    time: Distribution
    obstacle: str | None
    """Why no handshake can succeed."""


def too_large(exchanges: list[messages.Exchange], max_packet: int) -> str | None:
    size, exchange = max((step.needs_max_packet, step.name) for step in exchanges)
    if size <= max_packet:
        return None
    return (
        f"{exchange} is {size:,} bytes and max_packet is {max_packet}; "
        f"set charon.max_packet to {messages.max_packet_for(size)} or more"
    )


def over_max_packet(suite: Suite, settings: Settings, max_packet: int) -> str | None:
    return too_large(messages.exchanges(suite, settings), max_packet)


def unsupported(suite: Suite, settings: Settings) -> str | None:
    """Why the combination cannot exist at all, if it cannot."""
    first, shape = suite.key_exchanges[0], chain_shape(suite.signature, settings)
    if first.initiator_bytes > _MOST_DATAGRAM_BYTES:
        return (
            f"IKE_SA_INIT is one UDP datagram, and {first.name}'s key of {first.initiator_bytes:,} "
            f"bytes exceeds it; put another key exchange first, as in x25519+{first.name}"
        )
    largest = max((0, *shape.initiator.certificate_bytes, *shape.responder.certificate_bytes))
    if largest + CERTIFICATE_HEADER > MOST_PAYLOAD_BYTES:
        return f"a certificate of {largest:,} bytes exceeds IKEv2's payload of 64 KB"
    if not suite.signature.has_keys and (settings.chain, settings.credentials) != (
        SAME,
        "certificate",
    ):
        return "a pre-shared key has no certificates, so chain and credentials do not apply"
    if settings.certs and settings.chain != SAME:
        return "--certs gives the chain, so the setting chain does not apply"
    return None


def cannot_be_run(suite: Suite, settings: Settings) -> str | None:
    """Why the combination can be predicted, but not measured."""
    reasons = settings.certs.obstacles if settings.certs else ()
    lacking = [f"the daemon lacks {r.title}" for r in signers(suite, settings) if not r.runnable]
    if not reasons and not lacking:
        return None
    return (
        f"{suite.name} cannot be measured: {(reasons or lacking)[0]}; "
        "`pqike predict` and --predict-only still give its sizes"
    )


def is_estimated(suite: Suite, settings: Settings) -> bool:
    """Whether IKE_AUTH's size, and all that follows from it, rests on a guessed signature."""
    return any(row.estimated for row in leaf_signatures(suite, settings))


def _ip_fragmented(exchanges: list[messages.Exchange]) -> str:
    names = (e.name for e in exchanges if e.ip_fragmented)
    return " and ".join(dict.fromkeys(names))


def _link_obstacle(cell: Cell, exchanges: list[messages.Exchange]) -> str:
    links = (cell.profile.uplink, cell.profile.downlink)
    if any(link.drop_ip_fragments for link in links) and (names := _ip_fragmented(exchanges)):
        return f"{names} needs IP fragments, which this link drops"
    for exchange in exchanges:
        for message, link in zip((exchange.request, exchange.response), links, strict=True):
            if link.black_hole and max(message.datagram_bytes) > link.mtu:
                return (
                    f"{exchange.name} has packets over the path's MTU of {link.mtu}, which vanish"
                )
    return "on this link the timers give up before a handshake finishes"


def predict(cell: Cell, packet_budget: int = PACKET_BUDGET) -> Prediction:
    exchanges = messages.exchanges(cell.suite, cell.settings, cell.profile)
    if reason := unsupported(cell.suite, cell.settings):
        return Prediction(exchanges, CERTAIN_FAILURE, f"unsupported: {reason}")
    return predict_exchanges(cell, exchanges, packet_budget)


def predict_exchanges(
    cell: Cell, exchanges: list[messages.Exchange], packet_budget: int = PACKET_BUDGET
) -> Prediction:
    settings = cell.settings
    if settings.max_packet and (obstacle := too_large(exchanges, settings.max_packet)):
        return Prediction(exchanges, CERTAIN_FAILURE, obstacle)
    shapes = [
        Shape(e.request.datagram_bytes, e.response.datagram_bytes, settings.ipv6) for e in exchanges
    ]
    time = setup_time(shapes, cell.profile, settings, packet_budget)
    obstacle = None if len(time.shares) else _link_obstacle(cell, exchanges)
    return Prediction(exchanges, time, obstacle)


def for_each(work: Callable[[Cell], Result], cells: Sequence[Cell]) -> list[Result]:
    """Only simulations take long enough to repay starting other processes."""
    if all(has_exact_model(cell.profile) for cell in cells):
        return list(map(work, cells))
    return on_all_cores(work, cells)


def cpu_ms(suite: Suite) -> float:
    """Roughly, for both ends, on the machine that the catalogue's figures come from."""
    return _BASE_CPU_MS + sum(row.cpu_ms for row in (*suite.key_exchanges, suite.signature))


def with_cpu_time(time: Distribution, suite: Suite) -> Distribution:
    return replace(time, times_ms=time.times_ms + cpu_ms(suite))


def stock_exchanges(suite: Suite, settings: Settings) -> list[messages.Exchange]:
    """The messages of a usual deployment: strongSwan's own fragment size, and a CHILD_SA."""
    stock = settings.model_copy(update={"fragment_size": STOCK_FRAGMENT_SIZE, "child_sa": True})
    return messages.exchanges(suite, stock)


def gateway_needs(suite: Suite, settings: Settings, link: Profile = CLEAN) -> list[str]:
    """What a real gateway must change from strongSwan's defaults to run the suite."""
    if unsupported(suite, settings):
        return []
    needs = [over_max_packet(suite, settings, STOCK_MAX_PACKET)]
    for row in (*suite.key_exchanges, settings.cipher_row):
        if row.private:
            needs.append(f"{row.name} has a private ID; set charon.accept_private_algs to yes")
    if (fragments := messages.most_fragments(suite, settings)) > STOCK_MAX_FRAGMENTS:
        needs.append(
            f"a message has {fragments} fragments, and stock strongSwan takes {STOCK_MAX_FRAGMENTS}"
        )
    if messages.largest_message(suite, settings)[0] > MOST_PAYLOAD_BYTES:
        needs.append("a message exceeds 64 KB, which stock strongSwan cannot send")
    if suite.signature.pss:
        needs.append("set charon.rsa_pss to yes")
    if names := _ip_fragmented(messages.exchanges(suite, settings, link)):
        needs.append(f"{names} exceeds the MTU, so the path must let IP fragments through")
    return [need for need in needs if need]


def _caveats(suite: Suite, settings: Settings) -> Iterator[tuple[str, str]]:
    for name in missing_from_stock(suite, settings):
        yield name, "not in stock strongSwan 6.1.0"
    for row in cryptography_of(suite, settings):
        yield from ((row.name, objection) for objection in objections(row))
        if row.standing == UNKNOWN:
            yield row.name, "not a known algorithm, so it counts as having no NIST level"
    for row in leaf_signatures(suite, settings):
        if row.estimated:
            guess = f"its signature is taken to be {row.signature_bytes:,} bytes"
            yield row.name, f"{guess}, so IKE_AUTH's size and the times are estimates"
    if own := settings.certs:
        if own.responder_signature:
            yield own.label, f"the responder signs with {own.signer(suite.signature, False).name}"
        yield from ((own.label, f"cannot be measured: {reason}") for reason in own.obstacles)
    else:
        unrunnable = (row for row in signers(suite, settings) if not row.runnable)
        yield from ((row.name, "can be predicted, but not measured") for row in unrunnable)


def caveat_lines(cells: Iterable[tuple[Suite, Settings]]) -> list[str]:
    """What keeps algorithms from being deployed as measured; those that share it share a line."""
    names: dict[str, dict[str, None]] = defaultdict(dict)
    for suite, settings in cells:
        for name, caveat in _caveats(suite, settings):
            names[caveat][name] = None
    return [f"{', '.join(group)}: {caveat}" for caveat, group in names.items()]

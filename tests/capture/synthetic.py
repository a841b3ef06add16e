"""Builds IKEv2 conversations from the RFCs' layouts, sharing no code with the analyser."""

import struct
from dataclasses import dataclass, replace

SA_INIT, AUTH, CREATE_CHILD_SA, INFORMATIONAL, INTERMEDIATE, FOLLOWUP_KE = 34, 35, 36, 37, 43, 44
NO_PROPOSAL_CHOSEN, INVALID_KE, COOKIE, FRAGMENTATION_SUPPORTED = 14, 17, 16390, 16430
AES_CBC_SHA256 = ((1, 12), (3, 12), (2, 5))
AES_GCM = ((1, 20), (2, 5))
# The types of payload that an encrypted message can start with.
EMPTY, SA, KE, ID_I, ID_R, AUTH_PAYLOAD, NOTIFY, DELETE, VENDOR_ID, EAP = (
    0,
    33,
    34,
    35,
    36,
    39,
    41,
    42,
    43,
    48,
)
_USUAL_FIRST = {AUTH: (ID_I, ID_R), CREATE_CHILD_SA: (SA, SA), INFORMATIONAL: (EMPTY, EMPTY)}
EPOCH_NS = 1_700_000_000 * 10**9


@dataclass(frozen=True)
class Sent:
    """One UDP payload."""

    time_ns: int
    from_initiator: bool
    payload: bytes
    floated: bool = False  # on port 4500

    def later(self, ms):
        return replace(self, time_ns=self.time_ns + round(ms * 1e6))


def notify(kind, data=b""):
    return 41, struct.pack(">HH", 0, kind) + data


def security_association(*proposals):
    body = b""
    for number, transforms in enumerate(proposals, 1):
        listed = b"".join(
            struct.pack(">BxHBxH", 3 * (place < len(transforms)), 8, kind, identifier)
            for place, (kind, identifier) in enumerate(transforms, 1)
        )
        more = 2 * (number < len(proposals))
        body += struct.pack(">BxHBBBB", more, 8 + len(listed), number, 1, 0, len(transforms))
        body += listed
    return 33, body


def sa_init_payloads(group=31, share=32, additional=(), fragmentation=True, proposals=None):
    rounds = [(4, group), *((6 + place, one) for place, one in enumerate(additional))]
    return [
        security_association(*(proposals or [(*AES_CBC_SHA256, *rounds)])),
        (34, struct.pack(">H2x", group) + b"k" * share),
        (40, b"n" * 32),
        notify(16388, b"s" * 20),
        notify(16389, b"d" * 20),
        *([notify(FRAGMENTATION_SUPPORTED)] if fragmentation else []),
        notify(16431, b"\0\2\0\3\0\4\0\5"),
        notify(16406),
    ]


class Conversation:
    """One IKE SA. Each method sends after `wait` milliseconds and returns what it sent."""

    def __init__(self, spi=0x1122334455667788, start_ms=0):
        self.spi, self.sent = spi, []
        self._now = EPOCH_NS + round(start_ms * 1e6)

    def clear(self, payloads, *, response=False, exchange=SA_INIT, message_id=0, wait=10):
        message = self._message(exchange, message_id, not response, response, payloads)
        return self._send([message], not response, exchange != SA_INIT, wait)

    def encrypted(
        self,
        exchange,
        message_id,
        sizes,
        *,
        response=False,
        by_responder=False,
        lose=(),
        wait=10,
        first=None,
    ):
        """One IKE packet of each length in `sizes`; several make a fragmented message."""
        from_initiator, messages = response == by_responder, []
        if first is None:
            first = _USUAL_FIRST.get(exchange, (KE, KE))[response]
        for number, size in enumerate(sizes, 1):
            kind, head = (53, struct.pack(">HH", number, len(sizes))) if sizes[1:] else (46, b"")
            payloads = [(kind, head.ljust(size - 32, b"e"))]
            if number not in lose:
                inner = first if number == 1 else EMPTY
                messages.append(
                    self._message(exchange, message_id, from_initiator, response, payloads, inner)
                )
        return self._send(messages, from_initiator, True, wait)

    def sa_init(self, **options):
        self.clear(sa_init_payloads(**options), wait=0)
        self.clear(sa_init_payloads(**options), response=True)
        return self

    def exchange(self, exchange, message_id, request, response, **options):
        self.encrypted(exchange, message_id, request, **options)
        self.encrypted(exchange, message_id, response, response=True, **options)
        return self

    def _message(self, exchange, message_id, from_initiator, response, payloads, inner=EMPTY):
        kinds = [kind for kind, _ in payloads] + [inner]
        body = b"".join(
            struct.pack(">BxH", following, 4 + len(data)) + data
            for following, (_, data) in zip(kinds[1:], payloads, strict=True)
        )
        responder_spi = 0 if exchange == SA_INIT and not response else 0xABCDEF
        flags = 0x08 * from_initiator | 0x20 * response
        fields = (kinds[0], 0x20, exchange, flags, message_id, 28 + len(body))
        return struct.pack(">QQBBBBII", self.spi, responder_spi, *fields) + body

    def _send(self, messages, from_initiator, floated, wait):
        """The packets of one message leave 10 microseconds apart."""
        self._now += round(wait * 1e6)
        burst = [
            Sent(self._now + 10_000 * place, from_initiator, b"\0" * 4 * floated + one, floated)
            for place, one in enumerate(messages)
        ]
        self.sent += burst
        return burst


def hybrid(spi=0x1122334455667788, start_ms=0):
    """Fragments 1/1, 2/2 and 4/3, with nothing lost."""
    talk = Conversation(spi, start_ms).sa_init(additional=[37])
    talk.exchange(INTERMEDIATE, 1, [1400, 260], [1400, 260])
    return talk.exchange(AUTH, 2, [1400, 1400, 1400, 500], [1400, 1400, 900])


def eventful():
    """Overlapping handshakes with a cookie, IP fragments, losses, repeats and a stall."""
    cookie = Conversation(0xA1, start_ms=3)
    cookie.clear(sa_init_payloads(37, 1568), wait=0)
    cookie.clear([notify(COOKIE, b"c" * 24)], response=True)
    cookie.clear([notify(COOKIE, b"c" * 24), *sa_init_payloads(37, 1568)])
    cookie.clear(sa_init_payloads(37, 1568), response=True)
    cookie.exchange(AUTH, 1, [3100], [2000])
    lossy = Conversation(0xB2, start_ms=5).sa_init()
    lossy.encrypted(AUTH, 1, [1400, 1400, 300])
    lossy.encrypted(AUTH, 1, [1400, 1400, 200], response=True, lose=[2])
    lossy.encrypted(AUTH, 1, [1400, 1400, 300], wait=4000)
    lossy.encrypted(AUTH, 1, [1400, 1400, 200], response=True, lose=[3])
    lossy.exchange(INFORMATIONAL, 0, [80], [80], by_responder=True)
    stalled = Conversation(0xC3, start_ms=7).sa_init()
    for wait in (10, 4000, 7200):
        stalled.encrypted(AUTH, 1, [1400, 1400, 300], lose=[2], wait=wait)
    sent = hybrid().sent + cookie.sent + lossy.sent + stalled.sent
    return sorted(sent, key=lambda one: one.time_ns)

"""What a captured handshake would cost on another link, by the model."""

from dataclasses import dataclass
from functools import cache

from pqike.analysis.capture.records import Course, Kind, Message
from pqike.analysis.link.definition import MTU, Profile
from pqike.analysis.model.distribution import Distribution
from pqike.analysis.model.shape import Shape
from pqike.analysis.model.timing import setup_time
from pqike.analysis.spec.settings import Settings


@dataclass(frozen=True, eq=False)
class Forecast:
    packets: str = ""  # request/response for each round trip, such as `1/1 2/2 10/9`
    time: Distribution | None = None
    obstacle: str | None = None  # why there is no `time`


_NOT_WHOLE = Forecast(obstacle="the capture does not hold the whole set-up")
_REFUSED = Forecast(obstacle="the set-up was refused")
_OVER_TCP = Forecast(obstacle="the model does not cover IKE over TCP")
_HEADERS = 32  # IPv4, UDP and the non-ESP marker
_SMALL_PACKET = 300


def _datagram_bytes(message: Message) -> tuple[int, ...]:
    """Senders fill each fragment but the last."""
    total = (message.ike_bytes or 0) + _HEADERS * message.fragments
    if message.ip_fragmented:
        return (total // message.fragments,) * message.fragments
    full = (message.largest_packet,) * (message.fragments - 1)
    return (*full, min(total - sum(full), message.largest_packet))


class Forecaster:
    """Assumes strongSwan's default timers, and a max_packet that fits the messages."""

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self._of_shapes = cache(self._compute)

    def forecast(self, course: Course) -> Forecast:
        setup = course.setup
        if course.over_tcp:
            return _OVER_TCP
        if course.outcome.kind is Kind.REFUSED:
            return _REFUSED
        if not setup or course.stalled or setup[-1].exchange != "IKE_AUTH":
            return _NOT_WHOLE
        if [one.message_id for one in setup] != list(range(len(setup))):
            return _NOT_WHOLE
        shapes = []
        for exchange in setup:
            request, response = exchange.request, exchange.response
            if not (request and request.whole and response and response.whole):
                return _NOT_WHOLE
            shapes.append(Shape(_datagram_bytes(request), _datagram_bytes(response)))

        # A cookie or INVALID_KE round is one more round trip with a one-packet answer. The model
        # wants the exchange that makes the responder's SA first; the order alters no time, though
        # it makes the half-open timer run during these rounds too.
        negotiation = course.negotiation
        extra = [
            Shape((_SMALL_PACKET + MTU * (packets - 1),), (_SMALL_PACKET,))
            for packets in negotiation.earlier_request_packets
        ]
        unseen = negotiation.cookie_rounds + negotiation.invalid_ke_rounds - len(extra)
        extra += [Shape(shapes[0].request, (_SMALL_PACKET,))] * unseen
        return self._of_shapes((shapes[0], *extra, *shapes[1:]))

    def _compute(self, shapes: tuple[Shape, ...]) -> Forecast:
        mtus = list(enumerate(path.sender_mtu for path in self.profile.directions))
        packets = " ".join(
            "/".join(str(sum(map(len, shape.packets(*way)))) for way in mtus) for shape in shapes
        )
        return Forecast(packets, setup_time(shapes, self.profile, Settings()))

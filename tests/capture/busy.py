"""Writes a large capture: overlapping handshakes of several sizes on a lossy link."""

import heapq
import random
from itertools import count, islice

from tests.capture.synthetic import AUTH, INTERMEDIATE, Conversation
from tests.capture.wire import FileForm, Wire

_LOSS = 0.02
_AUTH_FRAGMENTS = ((1, 1), (2, 2), (4, 4), (5, 5), (7, 7), (10, 9))


def _until_answered(talk, rng, exchange, message_id, request, response):
    """As the initiator's side sees it: every request, and the responses that survive."""
    awaited = [set(range(1, len(sizes) + 1)) for sizes in (request, response)]
    for attempt in count():
        talk.encrypted(exchange, message_id, request, wait=4000 if attempt else 1)
        awaited[0] = {number for number in awaited[0] if rng.random() < _LOSS}
        if not awaited[0]:
            lost = {number for number in range(1, len(response) + 1) if rng.random() < _LOSS}
            talk.encrypted(exchange, message_id, response, response=True, lose=lost, wait=100)
            awaited[1] &= lost
            if not awaited[1]:
                return


def _packets_in_time_order(rng):
    waiting, tie_break = [], count()
    for index in count():
        is_hybrid = rng.random() < 0.5
        talk = Conversation(rng.getrandbits(64), index * 5).sa_init(additional=[37] * is_hybrid)
        if is_hybrid:
            _until_answered(talk, rng, INTERMEDIATE, 1, [1448, 260], [1448, 260])
        sizes = [
            [1448] * (fragments - 1) + [900 + 16 * rng.randrange(2)]
            for fragments in rng.choice(_AUTH_FRAGMENTS)
        ]
        _until_answered(talk, rng, AUTH, 1 + is_hybrid, *sizes)
        for sent in talk.sent:
            heapq.heappush(waiting, (sent.time_ns, next(tie_break), sent))
        while waiting[0][0] < talk.sent[0].time_ns:
            yield heapq.heappop(waiting)[2]


def write_busy_capture(path, packets, form=FileForm()):  # noqa: B008
    wire = Wire()
    with path.open("wb") as file:
        file.write(form.header())
        for ip_id, sent in enumerate(islice(_packets_in_time_order(random.Random(1)), packets)):
            file.writelines(map(form.record, wire.wrap(sent, ip_id)))

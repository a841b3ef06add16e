"""What the analyser makes of each way that a handshake can go."""

from dataclasses import replace

import pytest

from pqike.analysis.capture.names import key_exchanges_text, offers_text
from pqike.analysis.capture.wording import status
from tests.capture.helpers import counts, only_handshake, read_files, read_frames, read_sent
from tests.capture.synthetic import (
    AES_CBC_SHA256,
    AUTH,
    COOKIE,
    CREATE_CHILD_SA,
    EPOCH_NS,
    FOLLOWUP_KE,
    INFORMATIONAL,
    INVALID_KE,
    NO_PROPOSAL_CHOSEN,
    Conversation,
    eventful,
    hybrid,
    notify,
    sa_init_payloads,
)
from tests.capture.wire import FileForm, Wire


def test_a_clean_handshake():
    handshake = only_handshake(hybrid(spi=0xAB))
    assert (handshake.spi, handshake.complete, handshake.stalled) == ("0" * 14 + "ab", True, None)
    assert handshake.endpoints == ("192.0.2.1:500", "192.0.2.2:500")
    assert handshake.started == EPOCH_NS / 1e9
    assert handshake.wire_ms == 50.02
    assert handshake.exchange_ms() == [10, 10.01, 10.02]
    assert [
        (one.exchange, one.message_id, *((m.fragments, m.ike_bytes) for _, m in one.messages()))
        for one in handshake.exchanges
    ] == [
        ("IKE_SA_INIT", 0, (1, 244), (1, 244)),
        ("IKE_INTERMEDIATE", 1, (2, 1660), (2, 1660)),
        ("IKE_AUTH", 2, (4, 4700), (3, 3700)),
    ]


def test_overlapping_handshakes_with_every_kind_of_trouble():
    clean, cookie, lossy, stalled = read_sent(eventful()).handshakes
    assert (clean.retransmits, clean.cookie_rounds) == (0, 0)
    assert (cookie.retransmits, cookie.cookie_rounds, cookie.wire_ms) == (0, 1, 50)
    assert [
        (m.fragments, m.packets, m.ip_fragmented) for _, m in cookie.exchanges[1].messages()
    ] == [
        (1, 3, True),
        (1, 2, True),
    ]
    # Neither copy of the response is whole, but together they are.
    assert (lossy.complete, lossy.retransmits, lossy.wire_ms) == (True, 1, 4040.01)
    assert (lossy.exchanges[1].response.ike_bytes, lossy.exchanges[1].response.copies) == (3000, 2)
    assert (stalled.complete, stalled.retransmits, stalled.wire_ms) == (False, 2, None)
    request = stalled.stalled.request
    assert (request.fragments, request.missing, request.ike_bytes) == (3, [2], None)
    assert status(stalled.course).endswith("request fragment 2 of 3 never seen")


def test_a_late_repeat_of_the_response_does_not_lengthen_the_handshake():
    talk = hybrid()
    talk.encrypted(AUTH, 2, [1400, 1400, 900], response=True, wait=4000)
    assert only_handshake(talk).wire_ms == 50.02


def test_retransmissions_are_counted_within_each_cookie_round():
    talk = Conversation()
    for cookie in ([], [notify(COOKIE, b"a" * 24)], [notify(COOKIE, b"b" * 24)]):
        talk.clear([*cookie, *sa_init_payloads()])
        talk.clear([*cookie, *sa_init_payloads()], wait=4000)
    handshake = only_handshake(talk)
    assert (handshake.cookie_rounds, handshake.retransmits) == (2, 3)


@pytest.mark.parametrize("snap_length", [262144, 96])
def test_an_invalid_ke_round_of_the_same_size_is_no_retransmission(snap_length):
    talk = Conversation()
    talk.clear(sa_init_payloads(group=19, share=64))
    talk.clear([notify(INVALID_KE, b"\0\x1c")], response=True)
    talk.clear(sa_init_payloads(group=28, share=64))
    talk.clear(sa_init_payloads(group=28, share=64), response=True)
    content = FileForm(snap_length=snap_length).encode(Wire().frames(talk.sent))
    (handshake,) = read_files(content).handshakes
    assert (handshake.course.negotiation.invalid_ke_rounds, handshake.retransmits) == (1, 0)
    assert handshake.exchanges[0].response.ike_bytes == 268


def test_a_demand_for_a_cookie_is_not_the_answer():
    talk = Conversation()
    talk.clear(sa_init_payloads())
    talk.clear([notify(COOKIE, b"a" * 24)], response=True)
    handshake = only_handshake(talk)
    assert (handshake.cookie_rounds, handshake.stalled.response) == (1, None)


def test_a_refusal_is_named():
    talk = Conversation()
    talk.clear(sa_init_payloads())
    talk.clear([notify(NO_PROPOSAL_CHOSEN)], response=True)
    assert status(only_handshake(talk).course) == "refused at IKE_SA_INIT with NO_PROPOSAL_CHOSEN"


def test_an_unprotected_error_does_not_complete_ike_auth():
    talk = Conversation().sa_init()
    talk.encrypted(AUTH, 1, [300])
    talk.clear([notify(4)], response=True, exchange=AUTH, message_id=1)
    handshake = only_handshake(talk)
    assert (handshake.complete, handshake.stalled.refusal) == (False, "INVALID_IKE_SPI")


def test_key_exchanges_offered_and_chosen():
    talk = Conversation()
    hybrids = (*AES_CBC_SHA256, (4, 31), (4, 19), (6, 36), (6, 0), (7, 1080), (7, 4000))
    talk.clear(sa_init_payloads(proposals=[hybrids, (*AES_CBC_SHA256, (4, 99))]))
    talk.clear(sa_init_payloads(additional=[36, 0]), response=True)
    negotiation = only_handshake(talk).course.negotiation
    assert offers_text(negotiation.offered) == [
        "x25519|ecp256+mlkem768|none+kyber512 (private ID 1080)|private ID 4000",
        "ID 99",
    ]
    assert key_exchanges_text(negotiation.chosen) == "x25519+mlkem768"


def test_eap_rounds_all_count_towards_the_time():
    talk = Conversation().sa_init()
    for message_id in (1, 2, 3):
        talk.exchange(AUTH, message_id, [200], [200])
    assert only_handshake(talk).wire_ms == 70
    talk.encrypted(AUTH, 4, [200])
    handshake = only_handshake(talk)
    assert (handshake.complete, handshake.stalled.message_id, handshake.wire_ms) == (False, 4, None)


def test_later_exchanges_are_numbered_by_each_peer_and_are_no_stall():
    talk = hybrid().exchange(CREATE_CHILD_SA, 3, [300], [300])
    talk.exchange(FOLLOWUP_KE, 4, [1400, 260], [1200]).exchange(INFORMATIONAL, 5, [80], [80])
    talk.encrypted(INFORMATIONAL, 5, [80], by_responder=True)
    handshake = only_handshake(talk)
    assert [(one.exchange, one.by_responder, one.answered) for one in handshake.exchanges[3:]] == [
        ("CREATE_CHILD_SA", False, True),
        ("IKE_FOLLOWUP_KE", False, True),
        ("INFORMATIONAL", False, True),
        ("INFORMATIONAL", True, False),
    ]
    assert (handshake.stalled, handshake.retransmits, handshake.wire_ms) == (None, 0, 50.02)


def test_a_message_split_anew_is_a_retransmission_with_the_new_total():
    talk = Conversation().sa_init()
    talk.encrypted(AUTH, 1, [1400, 700])
    talk.encrypted(AUTH, 1, [550] * 4, wait=4000)
    auth = only_handshake(talk).exchanges[1]
    assert (auth.request.fragments, auth.request.ike_bytes, auth.retransmits) == (4, 2200, 1)


def test_a_payload_in_the_clear_may_precede_the_first_fragment():
    talk = Conversation().sa_init()
    talk.clear([notify(16400), (53, b"\0\1\0\2" + b"e" * 60)], exchange=AUTH, message_id=1)
    talk.encrypted(AUTH, 1, [100, 100], lose=[1])
    request = only_handshake(talk).exchanges[1].request
    assert (request.fragments, request.missing) == (2, [])


def test_a_capture_that_begins_mid_handshake_has_no_time():
    (handshake,) = read_sent(hybrid().sent[-3:]).handshakes
    assert (handshake.complete, handshake.wire_ms) == (True, None)
    assert handshake.exchanges[0].request is None
    assert handshake.endpoints == ("192.0.2.1:4500", "192.0.2.2:4500")


def test_a_capture_that_ends_mid_handshake():
    (handshake,) = read_sent(hybrid().sent[:-1]).handshakes
    assert (handshake.complete, handshake.stalled.response.missing) == (False, [3])


@pytest.mark.parametrize("ipv6", [False, True])
def test_a_response_that_lacks_an_ip_fragment_is_not_whole(ipv6):
    frames = Wire(ipv6=ipv6).frames(Conversation().sa_init().exchange(AUTH, 1, [200], [4000]).sent)
    for lost in (-1, -2):
        capture = read_frames([frame for frame in frames if frame is not frames[lost]])
        response = capture.handshakes[0].stalled.response
        assert (response.ip_fragmented, response.missing, response.ike_bytes) == (True, [1], 4000)
    capture = read_frames(frames[:-3] + frames[-2:])
    assert capture.handshakes[0].stalled.response is None
    assert "lack their first fragment" in capture.warnings[0]


def test_an_ip_fragmented_exchange_lasts_from_its_first_packet_to_its_last():
    frames = Wire().frames(Conversation().sa_init(group=37, share=1568).sent)
    spread = [one._replace(time_ns=one.time_ns + at * 10**6) for at, one in enumerate(frames)]
    assert read_frames(spread).handshakes[0].exchange_ms() == [13]


def repeated_after(ms):
    talk = Conversation().sa_init()
    talk.encrypted(AUTH, 1, [1400, 200])
    talk.encrypted(AUTH, 1, [1400, 200], wait=ms)
    return talk


@pytest.mark.parametrize(
    ("wire", "ms"),
    [
        (Wire(), 0.1),
        (Wire(ipv6=True), 20),
        (Wire(constant_ip_id=0), 20),
        (Wire(constant_ip_id=1), 500),
        (Wire(ipv6=True, mtu=1280), 20),
    ],
)
def test_quick_retransmissions_are_not_taken_for_duplicates(wire, ms):
    assert only_handshake(repeated_after(ms), wire).retransmits == 1


def test_a_response_sent_twice_at_once_is_real_where_nothing_else_is_doubled():
    talk, wire = repeated_after(20), Wire(ipv6=True)
    for wait in (5, 0.5):
        talk.encrypted(AUTH, 1, [1400, 200], response=True, wait=wait)
    assert only_handshake(talk, wire).exchanges[1].response.copies == 2


def test_a_single_tap_has_no_duplicates_however_close():
    talk, wire = repeated_after(0.1), Wire(ipv6=True)
    assert only_handshake(talk, wire).retransmits == 0
    assert only_handshake(talk, wire, single_tap=True).retransmits == 1


@pytest.mark.parametrize("near", [Wire(), Wire(ipv6=True), Wire(constant_ip_id=1)])
@pytest.mark.parametrize("delay_ms", [0.005, 300, 700])
def test_two_taps_with_a_nat_and_a_long_link_between_them(near, delay_ms):
    far = replace(near, ttl=60, initiator_ports=(1024, 1025))
    sent = eventful()
    capture = read_frames(near.frames(sent) + far.frames([one.later(delay_ms) for one in sent]))
    assert counts(capture) == counts(read_sent(sent))


def test_a_router_that_fragments_shows_the_packet_once_as_fragmented():
    sent = hybrid().sent
    capture = read_frames(Wire().frames(sent) + Wire(ttl=63, mtu=1000).frames(sent))
    request = capture.handshakes[0].exchanges[2].request
    assert (request.copies, request.fragments, request.packets) == (1, 4, 7)


@pytest.mark.parametrize("ipv6", [False, True])
def test_a_retransmission_by_another_route_still_counts(ipv6):
    sent, wire = repeated_after(4000).sent, Wire(ipv6=ipv6)
    frames = wire.frames(sent)[:-2] + replace(wire, ttl=50).frames(sent)[-2:]
    assert read_frames(frames).handshakes[0].retransmits == 1

"""Success, refusal, or an honest "unknown", from what encryption leaves in view."""

import struct

import pytest

from pqike.analysis.capture.findings import find
from tests.capture.helpers import ETHERNET, read_files, read_frames, read_sent
from tests.capture.synthetic import (
    AES_CBC_SHA256,
    AES_GCM,
    AUTH,
    AUTH_PAYLOAD,
    COOKIE,
    CREATE_CHILD_SA,
    DELETE,
    EAP,
    EMPTY,
    ID_I,
    ID_R,
    INFORMATIONAL,
    INTERMEDIATE,
    NOTIFY,
    VENDOR_ID,
    Conversation,
    Sent,
    notify,
    sa_init_payloads,
)
from tests.capture.wire import FileForm, Frame, Wire

# The transforms, and the size of a message that holds one notification under them.
LONE_NOTIFICATIONS = {
    "aes-gcm16": (AES_GCM, 65),
    "aes-gcm8": (((1, 18), (2, 5)), 57),
    "chacha20": (((1, 28), (2, 5)), 65),
    "aes-ctr-sha256": (((1, 13), (3, 12), (2, 5)), 65),
    "aes-cbc-sha1": (((1, 12), (3, 2), (2, 2)), 76),
    "aes-cbc-sha256": (AES_CBC_SHA256, 80),
    "aes-cbc-sha512": (((1, 12), (3, 14), (2, 7)), 96),
    "3des-md5": (((1, 3), (3, 1), (2, 1)), 68),
}


def started(transforms=AES_GCM, **options):
    return Conversation(**options).sa_init(proposals=[(*transforms, (4, 31))])


def answered(size=900, first=ID_R, *, request=1000, talk=None):
    talk = talk or started()
    talk.encrypted(AUTH, 1, [request])
    talk.encrypted(AUTH, 1, [size], response=True, first=first)
    return talk


def round_trip(talk, message_id, request, response, exchange=AUTH, wait=10):
    """Each message is its first payload and its size."""
    talk.encrypted(exchange, message_id, [request[1]], first=request[0], wait=wait)
    talk.encrypted(exchange, message_id, [response[1]], first=response[0], response=True)
    return talk


def informed(talk, first, size, wait=10, message_id=2):
    return round_trip(talk, message_id, (first, size), (EMPTY, 57), INFORMATIONAL, wait)


def kinds(capture):
    return [handshake.outcome.kind for handshake in capture.handshakes]


def outcome(talk):
    (kind,) = kinds(read_sent(talk.sent))
    return kind


def findings(talk):
    return {finding.code: finding.text for finding in find(read_sent(talk.sent))}


@pytest.mark.parametrize("first", [NOTIFY, ID_R])
@pytest.mark.parametrize("cipher", LONE_NOTIFICATIONS)
def test_a_first_response_with_room_only_for_an_error_is_a_refusal(cipher, first):
    transforms, size = LONE_NOTIFICATIONS[cipher]
    talk = answered(size, first, talk=started(transforms))
    assert (outcome(talk), list(findings(talk))) == ("refused", ["refused-by-responder"])


@pytest.mark.parametrize("size", [65, 80])
def test_a_refusal_shows_without_the_cipher(size):
    sent = answered(size, NOTIFY).sent
    assert kinds(read_sent(sent[2:])) == ["refused"]
    assert kinds(read_files(FileForm(snap_length=96).encode(ETHERNET.frames(sent)))) == ["refused"]


@pytest.mark.parametrize(
    ("size", "first", "request_size", "expected"),
    [
        (57 + 12 + 40, ID_R, 200, "complete"),  # an address and a shared key, and no CHILD_SA
        (900, VENDOR_ID, 1000, "complete"),
        (900, NOTIFY, 1000, "unknown"),  # libreswan's acceptance, or a long refusal
        (240, NOTIFY, 1000, "unknown"),  # a refusal may be padded
        (57 + 12 + 9, ID_R, 200, "unknown"),  # EAP without a signature
        (1109, ID_R, 175, "unknown"),  # a certificate, but none from the initiator
    ],
)
def test_a_first_response_with_nothing_after_it(size, first, request_size, expected):
    assert outcome(answered(size, first, request=request_size)) == expected


def test_a_refusal_after_two_cookies_names_the_likely_cause():
    talk = Conversation()
    for cookie in (b"a" * 24, b"b" * 24):
        talk.clear([notify(COOKIE, cookie)], response=True)
        talk.clear([notify(COOKIE, cookie), *sa_init_payloads()])
    talk.clear(sa_init_payloads(), response=True)
    assert (
        "two different cookies" in findings(answered(80, NOTIFY, talk=talk))["refused-by-responder"]
    )
    assert "cookies" not in findings(answered(65, NOTIFY))["refused-by-responder"]


@pytest.mark.parametrize(("asked_with", "expected"), [(34, "refused"), (NOTIFY, "stalled")])
def test_a_notification_in_place_of_a_key_share(asked_with, expected):
    talk = round_trip(started(), 1, (asked_with, 1200), (NOTIFY, 65), INTERMEDIATE)
    assert outcome(talk) == expected


def in_eap():
    """The last response is EAP's success or failure, which look the same."""
    return round_trip(answered(1109, request=175), 2, (EAP, 83), (EAP, 65))


def test_eap_is_complete_only_after_its_last_round():
    assert outcome(in_eap()) == "stalled"
    assert outcome(round_trip(in_eap(), 3, (AUTH_PAYLOAD, 97), (AUTH_PAYLOAD, 97))) == "complete"
    assert outcome(round_trip(in_eap(), 3, (AUTH_PAYLOAD, 97), (NOTIFY, 65))) == "refused"
    assert outcome(round_trip(in_eap(), 3, (EAP, 97), (NOTIFY, 65))) == "refused"


@pytest.mark.parametrize("first", [NOTIFY, DELETE])
def test_an_initiator_that_gives_up_eap(first):
    talk = informed(in_eap(), first, 65, wait=5000, message_id=3)
    assert (outcome(talk), list(findings(talk))) == ("refused", ["eap-failed"])


def test_a_second_authentication_may_be_accepted_with_a_lone_notification():
    assert outcome(round_trip(answered(), 2, (ID_I, 900), (NOTIFY, 65))) == "unknown"


def test_a_client_that_stops_where_others_go_on_to_eap():
    def client(spi, size):
        return answered(size, request=1400, talk=started(spi=spi, start_ms=spi * 1000))

    finished = round_trip(client(1, 1300), 2, (EAP, 83), (EAP, 65))
    round_trip(finished, 3, (AUTH_PAYLOAD, 97), (AUTH_PAYLOAD, 300))
    sent = finished.sent + client(2, 1301).sent + client(3, 1420).sent
    assert kinds(read_sent(sent)) == ["complete", "unknown", "complete"]


@pytest.mark.parametrize(
    ("first", "size", "wait", "expected"),
    [
        (NOTIFY, 65, 10, "refused"),
        (NOTIFY, 65, 110, "unknown"),  # NO_ADDITIONAL_ADDRESSES, or a slow revocation check
        (NOTIFY, 69, 110, "complete"),  # ADDITIONAL_IP4_ADDRESS
        (NOTIFY, 200, 10, "unknown"),
        (NOTIFY, 65, 70_000, "complete"),
        (DELETE, 65, 10, "complete"),
        (EMPTY, 57, 10, "complete"),
    ],
)
def test_the_initiators_next_request(first, size, wait, expected):
    assert outcome(informed(answered(), first, size, wait)) == expected


def test_an_initiators_refusal_as_a_gateway_sees_it_over_a_long_path():
    talk = started()
    round_trip(talk, 1, (ID_I, 1000), (ID_R, 900), wait=600)
    assert list(findings(informed(talk, NOTIFY, 65, wait=610))) == ["refused-by-initiator"]


def test_a_notification_was_no_refusal_if_the_sa_lives_on():
    talk = informed(informed(answered(), NOTIFY, 65), DELETE, 65, wait=500, message_id=3)
    assert (outcome(talk), findings(talk)) == ("complete", {})


def test_only_a_delete_that_comes_at_once_is_remarked_on():
    assert list(findings(informed(answered(), DELETE, 65))) == ["deleted-at-once"]
    assert findings(informed(answered(), DELETE, 65, wait=500)) == {}


def test_a_refusal_stands_against_an_unanswered_request():
    talk = answered(65, NOTIFY)
    talk.encrypted(INFORMATIONAL, 2, [57])
    assert outcome(talk) == "refused"


def test_a_capture_of_one_direction_cannot_rule_out_the_initiators_refusal():
    sent = informed(answered(), NOTIFY, 65).sent
    assert kinds(read_sent([one for one in sent if not one.from_initiator])) == ["unknown"]


@pytest.mark.parametrize("by_responder", [False, True])
@pytest.mark.parametrize("exchange", [INFORMATIONAL, CREATE_CHILD_SA])
def test_a_later_answer_settles_every_doubt(exchange, by_responder):
    missed = started()
    missed.encrypted(AUTH, 1, [1000])
    for talk in (answered(first=NOTIFY), answered(1109, request=175), repeated(5), missed):
        talk.exchange(exchange, 2, [57], [57], by_responder=by_responder)
        assert (outcome(talk), findings(talk)) == ("complete", {})


def repeated(times, size=900, wait=4000, **options):
    talk = answered(size, talk=started(**options))
    for _ in range(times):
        round_trip(talk, 1, (ID_I, 1000), (ID_R, size), wait=wait)
    return talk


def test_a_response_that_never_arrives():
    assert (outcome(repeated(1)), findings(repeated(1))) == ("complete", {})
    assert outcome(repeated(2)) == "unknown"
    assert "sent 6 times" in findings(repeated(5))["response-not-arriving"]
    assert "filter on IP fragments" in findings(repeated(5, 2900))["response-not-arriving"]
    assert kinds(read_sent(repeated(1).sent[:-1])) == ["unknown"]


def test_an_ike_sa_init_response_that_never_arrives():
    talk = Conversation().sa_init()
    for _ in range(3):
        talk.clear(sa_init_payloads(), wait=4000)
        talk.clear(sa_init_payloads(), response=True)
    assert (outcome(talk), list(findings(talk))) == ("stalled", ["response-not-arriving"])


def test_repeats_that_cross_the_response_on_a_long_path_are_harmless():
    talk = round_trip(started(), 1, (ID_I, 1000), (ID_R, 900), wait=700)
    for _ in range(3):
        round_trip(talk, 1, (ID_I, 1000), (ID_R, 900), wait=200)
    assert outcome(talk) == "complete"


def esp(after, sequence=1, from_initiator=True, spi=0xC0FFEE, ms=500):
    payload = struct.pack(">II", spi, sequence) + b"e" * 100
    return Sent(after.time_ns, from_initiator, payload, floated=True).later(ms)


@pytest.mark.parametrize("wire", [Wire(), Wire(ipv6=True)])
def test_new_esp_from_the_initiator_settles_a_doubt(wire):
    sent = repeated(5).sent
    packet = esp(sent[-1])
    assert kinds(read_sent([*sent, packet], wire)) == ["complete"]
    (bare,) = wire.ip(packet.payload, True, 99, protocol=50)
    frames = [*wire.frames(sent), Frame(packet.time_ns, wire.link_header(bare) + bare)]
    assert kinds(read_frames(frames)) == ["complete"]


def test_esp_that_may_be_another_sas_proves_nothing():
    sent = repeated(5, start_ms=10_000).sent
    last, idle = sent[-1], answered(talk=started(spi=7)).sent
    for others in (
        [esp(last, from_initiator=False)],
        [esp(last, sequence=700)],
        [esp(sent[3])],  # while the request was still being repeated
        [esp(sent[0], ms=-1), esp(last, sequence=2)],
        [*idle, esp(last)],
        [*answered(talk=started(spi=7, start_ms=30_200)).sent, esp(last)],
    ):
        by_spi = {one.spi: one.outcome.kind for one in read_sent(sent + others).handshakes}
        assert by_spi["1122334455667788"] == "unknown"
    other_port = Wire(initiator_ports=(500, 1234)).wrap(esp(last), 99)
    assert kinds(read_frames(ETHERNET.frames(sent) + other_port)) == ["unknown"]


def test_esp_does_not_overrule_the_responders_refusal():
    sent = answered(65, NOTIFY).sent
    assert kinds(read_sent([*sent, esp(sent[-1])])) == ["refused"]


def test_a_port_filter_is_no_stall():
    def filtered(talk):
        frames = ETHERNET.frames(talk.sent)
        return read_frames([one for one in frames if not int.from_bytes(one.data[20:22]) & 0x1FFF])

    talk = answered(1900, request=3400)
    capture = filtered(talk)
    assert (kinds(capture), "port filter" in capture.warnings[0]) == (["unknown"], True)
    assert capture.handshakes[0].exchanges[1].request.ip_fragments == 3
    assert kinds(filtered(informed(talk, EMPTY, 57, wait=30_000))) == ["complete"]


def test_an_unfamiliar_exchange_proves_nothing():
    group_auth = 39
    assert outcome(round_trip(started(), 1, (ID_I, 900), (NOTIFY, 65), group_auth)) == "unknown"


@pytest.mark.parametrize("first", [NOTIFY, DELETE])
def test_a_responders_farewell_does_not_undo_a_failure(first):
    for talk, expected in ((answered(65, NOTIFY), "refused"), (in_eap(), "stalled")):
        talk.encrypted(INFORMATIONAL, 0, [65], first=first, by_responder=True)
        talk.encrypted(INFORMATIONAL, 0, [57], first=EMPTY, by_responder=True, response=True)
        assert outcome(talk) == expected


@pytest.mark.parametrize(("talk", "message_id"), [(answered(65, NOTIFY), 2), (in_eap(), 3)])
def test_a_notification_and_then_a_delete_do_not_undo_a_failure(talk, message_id):
    informed(talk, NOTIFY, 65, message_id=message_id)
    assert outcome(informed(talk, DELETE, 65, message_id=message_id + 1)) == "refused"

import pytest

from pqike.analysis.capture.findings import MAX_PACKET, find
from pqike.analysis.spec.settings import STOCK_MAX_PACKET
from tests.capture.helpers import read_files, read_sent
from tests.capture.synthetic import AUTH, INTERMEDIATE, Conversation, hybrid, sa_init_payloads
from tests.capture.wire import FileForm, Wire


def findings(*talks):
    found = find(read_sent([sent for talk in talks for sent in talk.sent]))
    return {finding.code: finding.text for finding in found}


def unanswered(talk, sizes, times=3, message_id=1, lose=()):
    for _ in range(times):
        talk.encrypted(AUTH, message_id, sizes, wait=4000, lose=lose)
    return talk


def test_a_healthy_handshake_has_none():
    assert findings(hybrid()) == {}


def test_ip_fragmentation_advice_fits_the_exchange():
    assert "RFC 9370" in findings(Conversation().sa_init(share=1568))["ip-fragmentation"]
    whole, split = (
        Conversation().sa_init().exchange(AUTH, 1, s, [99]) for s in ([3000], [1600] * 2)
    )
    assert "takes 3 IP fragments" in findings(whole)["ip-fragmentation"]
    assert "lower the fragment size" in findings(split)["ip-fragmentation"]


@pytest.mark.parametrize(("announces", "blamed"), [(False, "initiator"), (True, "responder")])
def test_only_the_peer_that_could_have_announced_fragmentation_is_named(announces, blamed):
    talk = Conversation()
    talk.clear(sa_init_payloads(fragmentation=announces))
    talk.clear(sa_init_payloads(fragmentation=False), response=True)
    (finding,) = find(read_sent(talk.sent))
    assert finding.text.startswith(f"The {blamed} did not announce")


def test_an_announcement_beyond_the_snap_length_is_not_called_absent():
    assert find(read_files(FileForm(snap_length=128).encode(Wire().frames(hybrid().sent)))) == []


def test_the_worst_of_many_fragments_is_reported_with_every_handshake_affected():
    talks = [
        Conversation(n).sa_init().exchange(AUTH, 1, [100] * n, [100] * n) for n in (32, 33, 40)
    ]
    (finding,) = find(read_sent([sent for talk in talks for sent in talk.sent]))
    assert "has 40 fragments" in finding.text
    assert [int(handshake.spi, 16) for handshake in finding.handshakes] == [33, 40]


@pytest.mark.parametrize(
    ("last", "verdict"), [(900, None), (916, "may be over"), (1028, "is over")]
)
def test_max_packet_is_held_against_the_content_without_fragment_overhead(last, verdict):
    # With AES-CBC and SHA-256, fragments of 1,444 bytes carry 1,375 at most, and 900 carry 831.
    talk = Conversation().sa_init().exchange(AUTH, 1, [1444] * 6 + [988, last], [99])
    text = findings(talk).get("over-max-packet")
    assert verdict in text if verdict else text is None


def test_the_default_max_packet_is_the_one_that_the_bench_assumes():
    # The analyser keeps its own copy because importing the settings takes a tenth of a second.
    assert MAX_PACKET == STOCK_MAX_PACKET


def test_large_requests_unanswered():
    assert (
        "sent 3 times"
        in findings(unanswered(Conversation().sa_init(), [1400, 200]))["large-packets-unanswered"]
    )


def test_only_the_small_last_fragment_arrives():
    talk = unanswered(Conversation().sa_init(), [1400, 1400, 200], lose=[1, 2])
    assert "never fragments 1-2 of 3" in findings(talk)["large-packets-unanswered"]


def test_a_large_ike_sa_init_is_compared_with_other_handshakes():
    large = Conversation(1)
    for _ in range(3):
        large.clear(sa_init_payloads(share=1568), wait=4000)
    assert "large-packets-unanswered" not in findings(large)
    assert "large-packets-unanswered" in findings(large, hybrid(2))
    assert "large-packets-unanswered" not in findings(large, Conversation(3).sa_init(share=1568))


def test_size_is_not_blamed_without_evidence():
    passed = Conversation().sa_init().exchange(INTERMEDIATE, 1, [1400, 200], [1400, 200])
    assert findings(unanswered(passed, [1400, 1400, 200], message_id=2)) == {}
    assert findings(unanswered(Conversation().sa_init(), [400])) == {}
    assert findings(unanswered(Conversation().sa_init(), [1400, 200], times=1)) == {}

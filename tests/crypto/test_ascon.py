import ascon

from tests.crypto.conftest import run_c_program

# From the designers' known answers for Ascon-128a v1.2, by their Count.
PUBLISHED = {
    1: "7A834E6F09210957067B10FD831F0078",
    2: "AF3031B07B129EC84153373DDCABA528",
    1057: "6E490CFED5B3546767350CD83C4ACFBD4CFB4BD07ABF5BC24D4B104645717C1E"
    "513ABFD1335ACFD296C49A35E0D54B73",
    1089: "A55236AC020DBDA74CE6CCD10C68C4D8514450A382BC87C68946D86A921DD88E"
    "2ADDDFBBE77D4112830E01960B9D38D5",
}


def test_the_published_vectors_and_the_designers_implementation(sanitized, tmp_path):
    ours = list(map(bytes.fromhex, run_c_program(sanitized, "ascon_vectors.c", tmp_path).split()))
    assert {count: ours[count - 1].hex().upper() for count in PUBLISHED} == PUBLISHED
    counting = bytes(range(32))
    assert ours == [
        ascon.encrypt(counting[:16], counting[:16], counting[:data], counting[:plain], "Ascon-128a")
        for plain in range(33)
        for data in range(33)
    ]


def test_a_handshake_with_a_child_sa(peers):
    outcome, log = peers.handshake("x25519/mldsa44", settings=["cipher=ascon128a", "child_sa=yes"])
    assert outcome == "established"
    assert "ESP:ASCON_128A" in log

import ascon

from tests.crypto.conftest import run_c_program

# From the designers' known answers for Ascon-128a v1.2, by their Count.
PUBLISHED = {
    1: "7A834E6F09210957067B10FD831F0078",
    1065: "6686DFE5FD5E2B4D68CE132A1C61186201CAC6659F3F4C75CAFDAA7F22A7CE3D"
    "B7E03F4959961A3F13B58455AE608BDA",
    1073: "7A09F04AEBDC014A42B84FFCD10A2D6C402DA1A9E0D55FA133799A4B5EB2059B"
    "3DFC06709F16B249C7B158F3275141EB",
    1089: "33477A840A0C62581919859D4D19A3B742DD9E1034D6D33C96F0AD6107F6A751"
    "5B2000741123A53BF6A9EEF6EA9C9B8D",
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

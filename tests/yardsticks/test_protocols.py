"""The reference protocols' cryptography."""

import contextlib

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, mldsa
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

from pqike.analysis.spec import der
from pqike.harness.node.classify import Classifier
from pqike.harness.yardsticks import PORT, Refused, algorithms, tcp_cert
from pqike.harness.yardsticks.agent import make_handshake
from pqike.harness.yardsticks.circuit import Layer
from pqike.harness.yardsticks.serving import Account
from tests.certificates import issue

HYBRID = [("dh", 0), ("liboqs", "ML-KEM-768")]
HANDSHAKES = {
    "hybrid": ("signed", HYBRID, ("liboqs", "ML-DSA-44")),
    "falcon": ("signed", HYBRID[1:], ("liboqs", "Falcon-padded-512")),
    "ecdh": ("signed", [("dh", 256)], ("ecdsa", 256)),
    "resumed": ("resumed", HYBRID, ("ed25519", 256)),
    "rsa": ("static", [("rsa", 2048)], None),
    "pq-ntor": ("static", [("liboqs", "Kyber512")], None),
    "ntor": ("ntor", [], None),
}


def flips(message):
    """About 100 copies, each with one bit changed; and a shorter and a longer one."""
    for at in {*range(0, len(message), 1 + len(message) // 100), len(message) - 1}:
        yield message[:at] + bytes([message[at] ^ 1]) + message[at + 1 :]
    yield from (message[:-1], message + b"\0", b"")


@pytest.fixture(params=HANDSHAKES)
def ends(request, prefix):
    client, server = (make_handshake(prefix, *HANDSHAKES[request.param]) for _ in range(2))
    identity = server.identity()
    hello, finish = client.hello(identity[0])
    finish(server.answer(identity, hello)[0])
    return client, server, identity


def test_both_ends_derive_the_same_new_key(ends):
    client, server, identity = ends
    keys = set()
    for _ in range(3):
        hello, finish = client.hello(identity[0])
        reply, key = server.answer(identity, hello)
        assert finish(reply) == key and len(key) == 32
        keys.add(key)
    assert len(keys) == 3


def test_a_tampered_message_fails(ends):
    client, server, identity = ends
    hello, finish = client.hello(identity[0])
    for altered in flips(hello):
        with pytest.raises(Refused):
            finish(server.answer(identity, altered)[0])
    for altered in flips(server.answer(identity, hello)[0]):
        with pytest.raises(Refused):
            finish(altered)


@pytest.mark.parametrize("name", HANDSHAKES)
def test_a_server_without_the_secret_key_fails(prefix, ends_of, name):
    client, impostor, public = ends_of(name)
    hello, finish = client.hello(public)
    with pytest.raises(Refused):
        finish(impostor.answer((public, impostor.identity()[1]), hello)[0])


@pytest.fixture
def ends_of(prefix):
    def make(name):
        client, server = (make_handshake(prefix, *HANDSHAKES[name]) for _ in range(2))
        return client, server, server.identity()[0]

    return make


def test_a_resumption_is_small_and_needs_the_session(prefix, ends_of):
    client, server, _ = ends_of("resumed")
    identity = server.identity()
    full, finish = client.hello(identity[0])
    finish(server.answer(identity, full)[0])
    resumed, _ = client.hello(identity[0])
    assert len(resumed) < 150 < 1184 < len(full)
    with pytest.raises(Refused, match="unknown"):
        ends_of("resumed")[1].answer(identity, resumed)


def test_pq_ntor_has_the_papers_sizes(ends_of):
    client, server, _ = ends_of("pq-ntor")
    identity = server.identity()
    hello, _ = client.hello(identity[0])
    assert (len(hello), len(server.answer(identity, hello)[0])) == (768 + 32, 32 + 32)


def test_an_altered_or_repeated_cell_fails():
    client, relay = Layer(bytes(32), at_client=True), Layer(bytes(32), at_client=False)
    cell = client.seal(b"GET /")
    assert relay.open(cell) == b"GET /"
    for wrong in (cell, *flips(cell)):
        with pytest.raises(Refused):
            (relay if wrong == cell else Layer(bytes(32), at_client=False)).open(wrong)


@pytest.mark.parametrize(
    ("scheme", "new_key"),
    [
        (("liboqs", "ML-DSA-44"), mldsa.MLDSA44PrivateKey.generate),
        (("ecdsa", 256), lambda: ec.generate_private_key(ec.SECP256R1())),
    ],
)
def test_tcp_cert_takes_only_the_right_certificate(prefix, monkeypatch, scheme, new_key):
    root = issue("root", new_key())
    leaf, other = (issue(name, new_key(), root) for name in ("responder", "other"))
    forged = issue("responder", new_key(), issue("root", new_key()))
    protocol = tcp_cert.TcpCert(algorithms.signer(prefix, *scheme), 0, leaf.der, root.der)
    monkeypatch.setattr(tcp_cert, "serve_tcp", lambda *_: 0)
    trust = protocol.serve(Account(), contextlib.ExitStack())
    assert trust["subject"] == der.subject(leaf.der)
    protocol.verify(leaf.der, **trust)
    for wrong in (other.der, forged.der, *flips(leaf.der)):
        with pytest.raises(Refused):
            protocol.verify(wrong, **trust)


def test_two_trials_from_one_port_have_the_link_to_themselves():
    def flow(exchange, direction):
        ports = (
            {"sport": 40000, "dport": PORT} if direction == 0 else {"sport": PORT, "dport": 40000}
        )
        frame = (
            Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
            / IP(src="192.0.2.1")
            / UDP(**ports)
            / (exchange * 8 + bytes(20))
        )
        return classifier.classify(direction, bytes(frame)).handshake

    classifier = Classifier()
    assert flow(b"a", 0) == flow(b"a", 1) != flow(b"b", 0)

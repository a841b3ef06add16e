"""Spoiled input must fail for every algorithm. The daemons run under ASan and UBSan."""

from dataclasses import replace

import pytest

from pqike.analysis.spec.catalogue import KEY_EXCHANGES, SIGNATURES
from tests.crypto.conftest import run_c_program

ROLES = ["initiator", "responder"]
SIGNING = [name for name, row in SIGNATURES.items() if row.has_keys]


def tampering(sender, mode):
    def edit(role, files):
        if role == sender:
            conf = files["strongswan.conf"].replace("sa-trace!", "sa-trace! tamper!")
            section = f"plugins {{\n tamper {{\n mode = {mode}\n }}"
            files["strongswan.conf"] = conf.replace("plugins {", section)

    return edit


def hybrid(name):
    return f"{'mlkem512' if name == 'x25519' else 'x25519'}+{name}/ed25519"


@pytest.mark.parametrize(
    "suite", [*(f"x25519/{name}" for name in SIGNATURES), *map(hybrid, KEY_EXCHANGES)]
)
def test_untouched_it_establishes(peers, suite):
    assert peers.handshake(suite, tampering("initiator", "none"))[0] == "established"


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_flipped_bit_in_the_auth_signature(peers, name):
    for sender in ROLES:
        outcome, log = peers.handshake(f"x25519/{name}", tampering(sender, "signature"))
        assert outcome == "authentication-failed"
        assert ("MAC mismatched" if name == "psk" else "signature validation failed") in log


def with_peer(credentials, role, **changes):
    changed = replace(credentials.peers[role], **changes)
    return replace(credentials, peers={**credentials.peers, role: changed})


@pytest.mark.parametrize("name", SIGNING)
def test_a_flipped_bit_in_the_certificate_signature(peers, name):
    chain = peers.chain(SIGNATURES[name])
    leaf = bytearray(chain.peers["initiator"].leaf)
    leaf[-SIGNATURES[name].signature_bytes // 4] ^= 1
    spoiled = with_peer(chain, "initiator", leaf=bytes(leaf))
    outcome, log = peers.handshake(f"x25519/{name}", credentials=spoiled)
    assert outcome == "authentication-failed"
    assert "no trusted" in log


@pytest.mark.parametrize("name", SIGNING)
def test_a_wrong_ca_of_the_same_name(peers, name):
    other = peers.chain(SIGNATURES[name], 1).peers["initiator"]
    spoiled = with_peer(peers.chain(SIGNATURES[name]), "initiator", leaf=other.leaf, key=other.key)
    outcome, log = peers.handshake(f"x25519/{name}", credentials=spoiled)
    assert outcome == "authentication-failed"
    assert "no trusted" in log


@pytest.mark.parametrize(
    ("suite", "settings"), [("x25519/psk", []), ("x25519/ed25519", ["ppk=yes"])]
)
def test_a_wrong_shared_secret(peers, suite, settings):
    def change_secret(role, files):
        if role == "responder":
            files["secrets.conf"] = files["secrets.conf"].replace("secret = 0x", "secret = 0x00")

    assert peers.handshake(suite, settings=settings)[0] == "established"
    assert peers.handshake(suite, change_secret, settings=settings)[0] == "authentication-failed"


@pytest.mark.parametrize("name", KEY_EXCHANGES)
def test_a_truncated_share(peers, name):
    row = KEY_EXCHANGES[name]
    for sender, size in zip(ROLES, (row.initiator_bytes, row.responder_bytes), strict=True):
        outcome, log = peers.handshake(hybrid(name), tampering(sender, "share"))
        assert outcome.startswith("rejected")
        assert (f"is {size - 1} bytes, but must be {size}" if row.liboqs else "invalid") in log


@pytest.mark.parametrize("name", [name for name, row in SIGNATURES.items() if row.liboqs])
def test_the_parsers_survive_mutated_keys(sanitized, name, tmp_path):
    assert run_c_program(sanitized, "mutate_keys.c", tmp_path, name) == ""


def test_the_plugin_is_built_with_both_sanitizers(sanitized):
    plugin = (sanitized / "lib/ipsec/plugins/libstrongswan-oqs.so").read_bytes()
    assert b"__asan_report" in plugin
    assert b"__ubsan_handle" in plugin

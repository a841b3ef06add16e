"""Spoiled input must fail for every algorithm. The daemons run under ASan and UBSan."""

import base64
import os
import subprocess
from pathlib import Path

import pytest

from pqike.analysis.spec.catalogue import KEY_EXCHANGES, SIGNATURES

ROLES = ["initiator", "responder"]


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
        assert "signature validation failed" in log


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_flipped_bit_in_the_certificate_signature(peers, name):
    chain = dict(peers.chain(SIGNATURES[name]))
    begin, *body, end = chain["initiator.pem"].splitlines()
    der = bytearray(base64.b64decode("".join(body)))
    der[-SIGNATURES[name].signature_bytes // 2] ^= 1
    chain["initiator.pem"] = f"{begin}\n{base64.encodebytes(der).decode()}{end}\n"
    outcome, log = peers.handshake(f"x25519/{name}", credentials=chain)
    assert outcome == "authentication-failed"
    assert "no trusted" in log


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_wrong_ca_of_the_same_name(peers, name):
    chain, other = peers.chain(SIGNATURES[name]), peers.chain(SIGNATURES[name], 1)
    leaf = {file: other[file] for file in ("responder.pem", "responder.key")}
    outcome, log = peers.handshake(f"x25519/{name}", credentials={**chain, **leaf})
    assert outcome == "authentication-failed"
    assert "no trusted" in log


@pytest.mark.parametrize("name", KEY_EXCHANGES)
def test_a_truncated_share(peers, name):
    row = KEY_EXCHANGES[name]
    for sender, size in zip(ROLES, (row.initiator_bytes, row.responder_bytes), strict=True):
        outcome, log = peers.handshake(hybrid(name), tampering(sender, "share"))
        assert outcome.startswith("rejected")
        assert (f"is {size - 1} bytes, but must be {size}" if row.liboqs else "invalid") in log


@pytest.fixture(scope="module")
def mutate_keys(sanitized, tmp_path_factory):
    program = tmp_path_factory.mktemp("native") / "mutate_keys"
    source = Path(__file__).with_name("mutate_keys.c")
    subprocess.run([sanitized / "bin/strongswan-cc", source, "-o", program], check=True)
    return program


@pytest.mark.parametrize("name", [name for name, row in SIGNATURES.items() if row.liboqs])
def test_the_parsers_survive_mutated_keys(mutate_keys, name, tmp_path):
    (tmp_path / "conf").touch()
    env = {**os.environ, "STRONGSWAN_CONF": tmp_path / "conf"}
    done = subprocess.run([mutate_keys, name], capture_output=True, text=True, env=env)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_plugin_is_built_with_both_sanitizers(sanitized):
    plugin = (sanitized / "lib/ipsec/plugins/libstrongswan-oqs.so").read_bytes()
    assert b"__asan_report" in plugin
    assert b"__ubsan_handle" in plugin

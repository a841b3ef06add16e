"""Folders of certificates as users bring them."""

import contextlib

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, mldsa
from hypothesis import given
from hypothesis import strategies as st

from pqike.analysis.spec.experiment import Selection, resolve_experiment
from pqike.analysis.spec.own_chain import load_own_chain
from pqike.errors import InputError
from tests.certificates import PEM, issue

new_key = ed25519.Ed25519PrivateKey.generate

ROOT = issue("root", mldsa.MLDSA44PrivateKey.generate())
CA = issue("ca", ec.generate_private_key(ec.SECP256R1()), ROOT, ca=True)
GATEWAY, TERMINAL = issue("gateway", new_key(), CA), issue("terminal", new_key(), CA)
CLEAN = {"root.pem": ROOT.pem, "ca.pem": CA.pem, "a.pem": GATEWAY.pem, "b.pem": TERMINAL.pem}
KEYS = {"x.key": GATEWAY.key_pem, "y.key": TERMINAL.key_der}
ENCRYPTED = GATEWAY.key.private_bytes(
    PEM, serialization.PrivateFormat.PKCS8, serialization.BestAvailableEncryption(b"secret")
)


def load(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        if content is not None:
            (folder / name).write_bytes(content)
    return load_own_chain(folder)


@pytest.mark.parametrize(
    "files",
    [
        CLEAN,
        {"1.der": ROOT.der, "2.cer": CA.der, "3": GATEWAY.der, "4.crt": TERMINAL.der},
        {"all.pem": b"\xef\xbb\xbfnotes\n" + b"".join(CLEAN.values()).replace(b"\n", b"\r\n")},
        {
            "x509ca/r.pem": ROOT.pem,
            "x509/a.pem": GATEWAY.pem + CA.pem,
            "x509/b.pem": TERMINAL.pem + CA.pem,
        },
        CLEAN
        | {
            "README.txt": b"hello",
            "other.pem": issue("other", new_key()).pem,
            "x.key": GATEWAY.key_pem,
        },
    ],
    ids=["pem", "der", "bundle", "swanctl", "extras"],
)
def test_forms_give_the_same_chain(tmp_path, files):
    chain = load(tmp_path, files)
    assert [c.encoded for c in chain.paths["initiator"]] == [TERMINAL.der, CA.der, ROOT.der]
    assert chain.shape().responder.certificate_bytes == (len(GATEWAY.der), len(CA.der))
    assert (chain.signature.name, chain.keys) == ("ed25519", {})


def test_keys_are_matched_by_their_content(tmp_path):
    keys = load(tmp_path, CLEAN | KEYS).keys
    assert (keys["initiator"].file, keys["responder"].file) == ("y.key", "x.key")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"a.pem": issue("old", new_key(), CA, days=(-9, -2)).pem},
            r"a.pem \('CN=old'\) expired on",
        ),
        ({"a.pem": issue("new", new_key(), CA, days=(2, 9)).pem}, "is not valid until"),
        ({"x.key": issue("other", new_key()).key_pem}, "key in x.key does not match"),
        ({"ca.pem": None}, "'CN=ca', is missing; add that intermediate or root"),
        ({"root.pem": None}, "'CN=root', is missing"),
        (
            {"ca.pem": issue("ca", ec.generate_private_key(ec.SECP256R1()), ROOT, ca=True).pem},
            "not signed by the key of ca.pem",
        ),
        ({"ca.pem": issue("ca", CA.key, ROOT).pem}, "is not marked as a CA"),
        ({"c.pem": issue("third", new_key(), CA).pem}, "one or two leaf.*a.pem, b.pem, c.pem"),
        ({"a.pem": issue("gateway", CA.key, CA).pem}, "a suite has one signature scheme"),
        ({"a.pem": GATEWAY.pem[:-80]}, "a.pem is neither"),
        (dict.fromkeys(CLEAN), "found none"),
    ],
)
def test_faults_are_named(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, CLEAN | changes)


def test_the_leaves_decide_the_signature(tmp_path):
    load(tmp_path, CLEAN)
    cells = resolve_experiment(None, Selection(certs=str(tmp_path))).cells
    assert [cell.suite.name.partition("/")[2] for cell in cells] == ["ed25519"] * 4
    with pytest.raises(InputError, match=r"signature is mldsa44, but the leaves.*ed25519"):
        resolve_experiment(None, Selection(certs=str(tmp_path), suites="x25519/mldsa44"))


@given(
    st.sampled_from(["a.der", "y.key"]), st.floats(0, 0.999), st.binary(max_size=3), st.booleans()
)
def test_a_damaged_file_never_gives_a_traceback(tmp_path_factory, name, where, junk, cut):
    files = CLEAN | {"a.pem": None, "a.der": GATEWAY.der} | KEYS
    at = int(where * len(files[name]))
    files[name] = files[name][:at] + junk + (b"" if cut else files[name][at + len(junk) :])
    with contextlib.suppress(InputError):
        assert load(tmp_path_factory.mktemp("certs"), files).signature.name == "ed25519"

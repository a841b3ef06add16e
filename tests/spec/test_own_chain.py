"""Folders of certificates as users bring them."""

import contextlib

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, mldsa
from cryptography.hazmat.primitives.serialization import pkcs7, pkcs12
from cryptography.x509.oid import ExtendedKeyUsageOID
from hypothesis import given
from hypothesis import strategies as st

from pqike.analysis.spec.certificate_folder import PASSWORD_VARIABLE
from pqike.analysis.spec.experiment import Selection, resolve_experiment
from pqike.analysis.spec.own_chain import load_own_chain
from pqike.errors import InputError
from tests.certificates import DER, PEM, issue, write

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
    return load_own_chain(write(folder, files))


def as_pkcs7(encoding, *members):
    return pkcs7.serialize_certificates([member.certificate for member in members], encoding)


def as_pkcs12(leaf, password=None):
    protection = serialization.NoEncryption()
    if password:
        builder = serialization.PrivateFormat.PKCS12.encryption_builder()
        protection = builder.kdf_rounds(10).build(password)
    cas = [CA.certificate, ROOT.certificate]
    return pkcs12.serialize_key_and_certificates(None, leaf.key, leaf.certificate, cas, protection)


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
        {"chain.p7b": as_pkcs7(DER, CA, ROOT), "a.pem": GATEWAY.pem, "b.pem": TERMINAL.pem},
        {"all.p7b": as_pkcs7(PEM, ROOT, GATEWAY, CA, TERMINAL)},
        {"all.cer": as_pkcs7(PEM, ROOT, GATEWAY, CA, TERMINAL).replace(b"PKCS7", b"CERTIFICATE")},
        {"a.pfx": as_pkcs12(GATEWAY), "b.der": TERMINAL.der + b"\n"},
        CLEAN | {"x.key": ENCRYPTED, "spare.p12": as_pkcs12(GATEWAY, b"secret")},
    ],
    ids=["pem", "der", "bundle", "swanctl", "extras", "p7", "p7-pem", "p7-windows", "p12", "shut"],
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
        ({"x.key": issue("other", new_key()).key_pem}, "key in x.key does not match"),
        ({"ca.pem": None}, "'CN=ca', is missing; add that intermediate or root"),
        ({"root.pem": None}, "'CN=root', is missing"),
        (
            {"ca.pem": issue("ca", ec.generate_private_key(ec.SECP256R1()), ROOT, ca=True).pem},
            "not signed by the key of ca.pem",
        ),
        ({"ca.pem": issue("ca", CA.key, ROOT).pem}, "is not marked as a CA"),
        ({"c.pem": issue("third", new_key(), CA).pem}, "one or two leaf.*a.pem, b.pem, c.pem"),
        ({"a.pem": CA.pem + GATEWAY.pem[:-80]}, "a.pem holds a certificate that is cut short"),
        ({"a.pem": GATEWAY.pem.decode().encode("utf-16")}, "a.pem is UTF-16"),
        ({"a.pem": as_pkcs7(DER, GATEWAY)[:-9]}, "a.pem is PKCS#7, but cannot be read"),
        ({"a.pem": as_pkcs12(GATEWAY, b"secret")}, f"a.pem is PKCS#12.*{PASSWORD_VARIABLE}"),
        ({"a.pem": GATEWAY.pem[:-80]}, "a.pem is neither"),
        (dict.fromkeys(CLEAN), "found none"),
    ],
)
def test_faults_are_named(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, CLEAN | changes)


@pytest.mark.parametrize(
    ("days", "message"), [((-9, -2), "a.pem ('CN=x') expired on"), ((2, 9), "is not valid until")]
)
def test_a_certificate_out_of_its_dates_is_sized_but_cannot_run(tmp_path, days, message):
    leaf = issue("x", new_key(), CA, days=days)
    shape = load(tmp_path, CLEAN | {"a.pem": leaf.pem}).shape()
    assert shape.responder.certificate_bytes[0] == len(leaf.der)
    assert message in shape.obstacles[0]


def test_the_password_of_pkcs12_comes_from_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv(PASSWORD_VARIABLE, "sëcret")
    files = {"a.p12": as_pkcs12(GATEWAY, "sëcret".encode()), "b.p12": as_pkcs12(TERMINAL)}
    keys = load(tmp_path, files).keys
    assert (keys["initiator"].file, keys["responder"].file) == ("b.p12", "a.p12")


CLIENT, SERVER = ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH


@pytest.mark.parametrize(
    ("initiator", "responder"),
    [
        (("vessel", [CLIENT]), ("hub", [SERVER])),
        (("vessel", [CLIENT]), ("hub", [SERVER, CLIENT])),
        (("vessel", []), ("hub", [SERVER])),
        (("ship-gateway", [CLIENT]), ("hub", [SERVER])),
        (("z-initiator", [SERVER]), ("hub", [CLIENT])),
        (("z-client", [SERVER, CLIENT]), ("hub", [SERVER, CLIENT])),
    ],
)
def test_roles(tmp_path, initiator, responder):
    leaves = {f"{n}.pem": issue(n, new_key(), CA, usages=u).pem for n, u in (initiator, responder)}
    chain = load(tmp_path, {"cas.pem": CA.pem + ROOT.pem} | leaves)
    assert chain.paths["initiator"][0].file == f"{initiator[0]}.pem"


@pytest.mark.parametrize("marked_as_ca", [(False, False), (True, True), (False, True)])
def test_self_signed_leaves_are_sent(tmp_path, marked_as_ca):
    a, b = (issue("site", new_key(), ca=marked) for marked in marked_as_ca)
    chain = load(tmp_path, {"a.pem": a.pem, "b.pem": b.pem})
    assert [[c.encoded for c in path] for path in chain.paths.values()] == [[a.der], [b.der]]
    assert chain.shape().responder.certificate_bytes == (len(b.der),)


def test_an_ordinary_chain_keeps_the_json_that_its_cells_are_named_by(tmp_path):
    shape = load(tmp_path, CLEAN).shape().model_dump()
    assert list(shape) == ["initiator", "responder", "label", "fingerprint", "ca_schemes"]
    assert list(shape["initiator"]) == ["identity", "identity_bytes", "certificate_bytes"]


def test_the_leaves_decide_the_signature(tmp_path):
    load(tmp_path, CLEAN)
    cells = resolve_experiment(None, Selection(certs=str(tmp_path))).cells
    assert [cell.suite.name.partition("/")[2] for cell in cells] == ["ed25519"] * 4
    with pytest.raises(InputError, match=r"signature is mldsa44, but the leaves.*ed25519"):
        resolve_experiment(None, Selection(certs=str(tmp_path), suites="x25519/mldsa44"))


BINARY = {"a.der": GATEWAY.der, "c.p7b": as_pkcs7(DER, CA, ROOT), "d.p12": as_pkcs12(TERMINAL)}


@given(
    st.sampled_from([*BINARY, "y.key"]), st.floats(0, 0.999), st.binary(max_size=3), st.booleans()
)
def test_a_damaged_file_never_gives_a_traceback(tmp_path_factory, name, where, junk, cut):
    files = CLEAN | {"a.pem": None} | BINARY | KEYS
    at = int(where * len(files[name]))
    files[name] = files[name][:at] + junk + (b"" if cut else files[name][at + len(junk) :])
    with contextlib.suppress(InputError):
        assert load(tmp_path_factory.mktemp("certs"), files).shape().initiator.certificate_bytes


def test_a_leaf_with_the_name_of_its_ca_is_not_self_signed(tmp_path):
    root = issue("same", ec.generate_private_key(ec.SECP256R1()))
    leaf = issue("same", mldsa.MLDSA44PrivateKey.generate(), root)
    with pytest.raises(InputError, match="is missing"):
        load(tmp_path, {"leaf.pem": leaf.pem})
    shape = load(tmp_path, {"root.pem": root.pem}).shape()
    assert (shape.ca_schemes, shape.initiator.self_signed) == (("ecdsa256", "ecdsa256"), False)

"""Certificates are sized from their bytes, whatever their algorithm and their encoding."""

import csv
import hashlib
import io
import json
import warnings

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, mldsa, padding, rsa

from pqike.analysis.decision import search
from pqike.analysis.model.payloads import auth
from pqike.analysis.spec import der
from pqike.analysis.spec.certificate_files import Certificate, as_certificate
from pqike.analysis.spec.experiment import Selection, resolve_experiment
from pqike.analysis.spec.private_keys import PrivateKey
from pqike.analysis.spec.signatures import signature_named
from tests.certificates import bits, edited, foreign, issue, sequence, write
from tests.support import pqike

ROOT = issue("root", ed25519.Ed25519PrivateKey.generate())
LEAF = issue("leaf", ed25519.Ed25519PrivateKey.generate(), ROOT)
NIST, UNKNOWN = "2.16.840.1.101.3.4.3", "1.3.6.1.4.1.32473.1"


@pytest.mark.parametrize(
    ("oid", "key_bytes", "name", "signature_bytes", "level"),
    [
        (f"{NIST}.20", 32, "slhdsa-sha2-128s", 7856, 1),
        (f"{NIST}.31", 64, "slhdsa-shake-256f", 49856, 5),
        (f"{NIST}.33", 1952, "hash-mldsa65", 3309, 3),
        (f"{NIST}.43", 48, "hash-slhdsa-shake-192s", 16224, 3),
        ("1.3.6.1.5.5.7.6.37", 1580, "mldsa44-rsa2048pss", 2420 + 256, 2),
        ("1.3.6.1.5.5.7.6.48", 1984, "mldsa65-ed25519", 3309 + 64, 3),
        ("1.3.6.1.5.5.7.6.54", 2725, "mldsa87-ecdsa521", 4627 + 139, 5),
    ],
)
def test_known_schemes_that_cannot_run(oid, key_bytes, name, signature_bytes, level):
    row = Certificate("x", foreign(LEAF.der, oid, key_bytes, "1.3.101.112", 64)).algorithm
    assert (row.name, row.signature_bytes, row.nist_level) == (name, signature_bytes, level)
    assert (row.runnable, row.estimated, row.stock) == (False, False, False)


@pytest.mark.parametrize(("issuer_oid", "guess"), [(UNKNOWN, 777), ("1.3.101.112", 3309)])
def test_an_unknown_scheme_goes_by_its_issuer_or_else_its_keys_size(issuer_oid, guess):
    row = Certificate("x", foreign(LEAF.der, UNKNOWN, 1952, issuer_oid, 777)).algorithm
    assert (row.signature_bytes, row.estimated, row.nist_level) == (guess, True, 0)


@pytest.mark.parametrize(
    ("key", "name", "signature_bytes"),
    [
        (lambda: rsa.generate_private_key(3, 2048), "rsa2048", 256),
        (lambda: rsa.generate_private_key(3, 1025), "rsa1025", 129),
        (lambda: ec.generate_private_key(ec.BrainpoolP384R1()), "ecdsa384bp", 104),
        (lambda: ec.generate_private_key(ec.SECP256K1()), "ecdsa256k1", 72),
        (lambda: ec.generate_private_key(ec.SECP192R1()), "ecdsa192-other", 56),
    ],
)
def test_classical_keys(key, name, signature_bytes):
    row = Certificate("x", issue("leaf", key(), ROOT).der).algorithm
    assert (row.name, row.signature_bytes, row.stock) == (name, signature_bytes, True)
    assert signature_named(name) == row
    assert bool(row.flaw) == (name in ("rsa1025", "ecdsa192-other"))


def name_of(tag, text, oid="2.5.4.3"):
    attribute = sequence(der.content(der.algorithm_identifier(oid)), der.encode(tag, text))
    return sequence(der.encode(der.SET, attribute))


def extensions(change):
    return lambda field: der.encode(0xA3, sequence(*change(der.children(der.content(field)))))


def not_critical(extension):
    oid, *_, value = der.children(extension)
    return sequence(oid, b"\x01\x01\x00", value)


@pytest.mark.parametrize(
    ("position", "change"),
    [
        (1, lambda _: b"\x02\x01\x00"),
        (1, lambda _: b"\x02\x03\x00\x00\x01"),
        (2, lambda scheme: sequence(der.content(scheme), b"\x05\x00")),
        (4, lambda _: sequence(*[der.encode(0x17, t) for t in (b"2001010000Z", b"4901010000Z")])),
        (5, lambda _: name_of(0x13, b"under_score")),
        (5, lambda _: name_of(0x14, b"M\xfcller")),
        (5, lambda _: name_of(0x13, b"Germany", "2.5.4.6")),
        (7, extensions(lambda found: map(not_critical, found))),
        (7, extensions(lambda found: found * 2)),
    ],
)
def test_what_cryptography_is_strict_about_is_read_without_a_warning(position, change):
    encoded = edited(ROOT.der, position, change)
    with warnings.catch_warnings(action="error"):
        certificate = as_certificate("x", encoded)
        hosts = certificate.extension(x509.SubjectAlternativeName).get_values_for_type(x509.DNSName)
        assert (hosts, certificate.is_ca) == (["root.pqike.test"], True)
        assert "x (" in str(certificate)
    assert (certificate.encoded, certificate.algorithm.name) == (encoded, "ed25519")


def test_every_form_of_an_ml_dsa_key_finds_its_certificate():
    own, other = (issue("leaf", mldsa.MLDSA44PrivateKey.generate(), ROOT) for _ in range(2))
    seed, public = own.key.private_bytes_raw(), own.key.public_key().public_bytes_raw()
    # Of an expanded key, only the place of the public key's hash matters here.
    expanded = (public[:32] + bytes(32) + hashlib.shake_256(public).digest(64)).ljust(2560, b"\1")
    seed_string, expanded_string = (der.encode(der.OCTET_STRING, s) for s in (seed, expanded))
    version, algorithm, _ = der.children(own.key_der)
    for form in (
        der.encode(0x80, seed),
        expanded_string,
        sequence(seed_string, expanded_string),
        seed,
        seed_string,
        expanded,
        der.encode(der.OCTET_STRING, expanded + public),
    ):
        key = PrivateKey("k", sequence(version, algorithm, der.encode(der.OCTET_STRING, form)))
        assert [key.belongs_to(Certificate("x", c.der)) for c in (own, other)] == [True, False]


def test_the_payloads_of_a_lone_slh_dsa_certificate(tmp_path):
    encoded = foreign(ROOT.der, f"{NIST}.20", 32, f"{NIST}.20", 7856)
    selection = Selection(certs=str(write(tmp_path, {"ta.der": encoded})), kems="x25519")
    (cell,) = resolve_experiment(None, selection).cells
    payloads = auth(cell.suite, cell.settings, True)
    assert payloads["certificates"] == 5 + len(encoded)
    assert payloads["signature"] == 8 + 1 + 13 + 7856


@pytest.fixture
def unknown(tmp_path):
    certificate = foreign(ROOT.der, UNKNOWN, 500, UNKNOWN, 3000)
    return ["--certs", write(tmp_path / "certs", {"ta.der": certificate}), "--kem=x25519+mlkem768"]


def test_an_estimate_is_marked_in_every_format(unknown):
    assert f"oid-{UNKNOWN} (estimate)" in pqike("predict", *unknown).stdout
    (document,) = json.loads(pqike("predict", *unknown, "--format=json").stdout)
    assert (document["estimated"], document["exchanges"][-1]["request_fragments"]) == (True, 5)
    rows = csv.DictReader(io.StringIO(pqike("predict", *unknown, "--format=csv").stdout))
    assert {row["estimated"] for row in rows} == {"True"}


def test_a_dsa_key_has_a_short_signature_and_a_flaw():
    row = Certificate("x", foreign(LEAF.der, "1.2.840.10040.4.1", 132, "1.3.101.112", 64)).algorithm
    assert (row.signature_bytes, "DSA" in row.flaw) == (72, True)
    assert signature_named(row.name).flaw == row.flaw


@pytest.mark.parametrize(
    ("file", "last_arc", "broken"), [("leaf", 4, "MD5"), ("leaf", 5, "SHA-1"), ("root", 5, None)]
)
def test_a_chain_signed_with_a_broken_hash_is_not_recommended(tmp_path, file, last_arc, broken):
    root = issue("root", rsa.generate_private_key(65537, 2048))
    files = {"root": root.der, "leaf": issue("leaf", LEAF.key, root).der}
    scheme = sequence(
        der.content(der.algorithm_identifier(f"1.2.840.113549.1.1.{last_arc}")), b"\x05\x00"
    )
    to_be_signed = der.children(edited(files[file], 2, lambda _: scheme))[0]
    hasher = hashes.MD5() if broken == "MD5" else hashes.SHA1()
    signature = root.key.sign(to_be_signed, padding.PKCS1v15(), hasher)
    files[file] = sequence(to_be_signed, scheme, bits(signature))
    selection = Selection(certs=str(write(tmp_path, files)), kems="x25519+mlkem768")
    cells = resolve_experiment(None, selection).cells
    if broken:
        with pytest.raises(search.NothingAdmitted, match=f"signed with {broken}"):
            search.admitted(cells, [])
    else:
        assert search.admitted(cells, [])


def test_recommend_marks_an_estimate(unknown, tmp_path):
    done = pqike("recommend", *unknown, "--predict-only", "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    assert "taken to be 3,000 bytes" in done.stdout


def test_a_measurement_is_refused_before_it_starts(unknown, tmp_path):
    done = pqike("bench", *unknown, "--out", tmp_path / "out")
    assert done.returncode == 2
    assert "cannot be measured: the daemon lacks" in done.stderr and "ta.der" in done.stderr
    assert not (tmp_path / "out").exists()

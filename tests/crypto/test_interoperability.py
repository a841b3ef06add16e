"""Our algorithms against other implementations: cryptography, OpenSSL and stock strongSwan."""

import datetime
import subprocess

import pytest
from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import mldsa

from pqike.analysis.model.certificates import leaf_bytes
from pqike.analysis.spec.catalogue import SIGNATURES
from pqike.analysis.spec.chain import default_chain
from pqike.harness.build.host import host_build
from pqike.harness.lane.netns import NamespaceRuntime
from tests.crypto.conftest import Peers

ML_DSA = {
    "mldsa44": mldsa.MLDSA44PrivateKey,
    "mldsa65": mldsa.MLDSA65PrivateKey,
    "mldsa87": mldsa.MLDSA87PrivateKey,
}
PEM = serialization.Encoding.PEM


def certificate(chain, name):
    return x509.load_pem_x509_certificate(chain[f"{name}.pem"].encode())


@pytest.mark.parametrize("name", ML_DSA)
def test_cryptography_accepts_our_certificates_and_keys(peers, name):
    chain, other = peers.chain(SIGNATURES[name]), peers.chain(SIGNATURES[name], 1)
    for member in ("root", "initiator", "responder"):
        ours = certificate(chain, member)
        certificate(chain, "root").public_key().verify(ours.signature, ours.tbs_certificate_bytes)
        key = serialization.load_pem_private_key(chain[f"{member}.key"].encode(), None)
        assert isinstance(key, ML_DSA[name])
        assert key.public_key().public_bytes_raw() == ours.public_key().public_bytes_raw()
    with pytest.raises(InvalidSignature):
        certificate(other, "root").public_key().verify(ours.signature, ours.tbs_certificate_bytes)


@pytest.mark.parametrize("name", ML_DSA)
def test_our_daemon_accepts_a_chain_made_by_cryptography(peers, name):
    def subject(member):
        return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, member)])

    keys = {member: ML_DSA[name].generate() for member in ("root", "initiator", "responder")}
    now, day, chain = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1), {}
    for serial, (member, key) in enumerate(keys.items(), 1):
        made = (
            x509.CertificateBuilder(subject("root"), subject(member), key.public_key(), serial)
            .not_valid_before(now - day)
            .not_valid_after(now + day)
            .add_extension(x509.BasicConstraints(member == "root", None), critical=True)
            .add_extension(
                x509.SubjectAlternativeName([x509.DNSName(f"{member}.pqike.test")]), False
            )
            .sign(keys["root"], None)
        )
        chain[f"{member}.pem"] = made.public_bytes(PEM).decode()
        form = serialization.PrivateFormat.PKCS8
        chain[f"{member}.key"] = key.private_bytes(PEM, form, serialization.NoEncryption()).decode()
    assert peers.handshake(f"x25519/{name}", credentials=chain)[0] == "established"


def test_our_daemon_reads_keys_with_seed_and_expanded_key_from_openssl(peers, image):
    script = """
        cd /tmp
        for name in root initiator responder; do
            openssl req -x509 -newkey ML-DSA-65 -noenc -keyout $name.key -out $name.pem \
                -subj /CN=$name -addext subjectAltName=DNS:$name.pqike.test \
                $([ $name = root ] || echo -CA root.pem -CAkey root.key \
                    -addext basicConstraints=CA:FALSE)
            for file in $name.key $name.pem; do printf '%s\\0' $file "$(cat $file)"; done
        done
    """
    command = ["docker", "run", "--rm", "--network=none", image, "sh", "-ec", script]
    parts = subprocess.check_output(command, text=True).split("\0")
    chain = {name: text + "\n" for name, text in zip(parts[0::2], parts[1::2], strict=False)}
    assert len(chain["initiator.key"]) > 4032
    assert peers.handshake("x25519/mldsa65", credentials=chain)[0] == "established"


@pytest.mark.parametrize("name", SIGNATURES)
def test_certificates_have_the_predicted_size(peers, name):
    der = certificate(peers.chain(SIGNATURES[name]), "initiator").public_bytes(
        serialization.Encoding.DER
    )
    assert len(der) == leaf_bytes(default_chain().initiator, default_chain().root, SIGNATURES[name])


@pytest.mark.parametrize("stock_role", ["initiator", "responder"])
def test_ml_kem_works_with_stock_strongswan(sanitized, peers, stock_role):
    def use_ml_plugin(role, files):
        if role == stock_role:
            files["strongswan.conf"] = files["strongswan.conf"].replace("oqs!", "ml!")

    runtime = NamespaceRuntime(sanitized)
    runtime.prefixes[stock_role] = host_build("stock")
    assert not list(runtime.prefixes[stock_role].rglob("*oqs*"))
    mixed = Peers(runtime)
    try:
        credentials = peers.chain(SIGNATURES["ed25519"])
        for size in (512, 768, 1024):
            outcome, log = mixed.handshake(
                f"x25519+mlkem{size}/ed25519", use_ml_plugin, credentials
            )
            assert outcome == "established"
            assert f"KE1_ML_KEM_{size}" in log
    finally:
        mixed.close()

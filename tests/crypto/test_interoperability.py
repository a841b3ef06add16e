"""Our algorithms against other implementations: cryptography and stock strongSwan."""

import pytest
from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import mldsa

from pqike.analysis.spec.catalogue import SIGNATURES
from pqike.analysis.spec.chain import PEERS
from pqike.harness.build.host import host_build
from pqike.harness.lane.credentials import Credentials, Identity
from pqike.harness.lane.netns import NamespaceRuntime
from tests.certificates import issue
from tests.crypto.conftest import Peers

ML_DSA = {
    "mldsa44": mldsa.MLDSA44PrivateKey,
    "mldsa65": mldsa.MLDSA65PrivateKey,
    "mldsa87": mldsa.MLDSA87PrivateKey,
}


@pytest.mark.parametrize("name", ML_DSA)
def test_cryptography_accepts_our_certificates_and_keys(peers, name):
    chain, other = peers.chain(SIGNATURES[name]), peers.chain(SIGNATURES[name], 1)
    for identity in chain.peers.values():
        root, leaf = map(x509.load_der_x509_certificate, (identity.root, identity.leaf))
        for ours in (root, leaf):
            root.public_key().verify(ours.signature, ours.tbs_certificate_bytes)
        key = serialization.load_der_private_key(identity.key, None)
        assert isinstance(key, ML_DSA[name])
        assert key.public_key().public_bytes_raw() == leaf.public_key().public_bytes_raw()
    wrong_root = x509.load_der_x509_certificate(other.peers["initiator"].root)
    with pytest.raises(InvalidSignature):
        wrong_root.public_key().verify(leaf.signature, leaf.tbs_certificate_bytes)


@pytest.mark.parametrize("name", ML_DSA)
def test_our_daemon_accepts_a_chain_made_by_cryptography(peers, name):
    root = issue("root", ML_DSA[name].generate())
    leaves = {role: issue(role, ML_DSA[name].generate(), root) for role in PEERS}
    chain = Credentials(
        {r: Identity(leaf.key_der, leaf.der, (), root.der) for r, leaf in leaves.items()}
    )
    assert peers.handshake(f"x25519/{name}", credentials=chain)[0] == "established"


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

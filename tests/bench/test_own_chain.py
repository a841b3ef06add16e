"""`--certs` on real daemons."""

import io
import json
import subprocess
import tarfile

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from pqike.analysis.results.folder import Results
from pqike.analysis.spec.own_chain import load_own_chain
from tests.bench.test_sizes import check_sizes
from tests.certificates import issue, write
from tests.support import bench, pqike

MAKE = """
cd /tmp
make() {
    name=$1 algorithm=$2 issuer=$3; shift 3
    openssl genpkey -algorithm $algorithm -out $name.key 2>/dev/null
    openssl req -x509 -key $name.key -out $name.pem \
        -subj "/O=Example/CN=$name" ${issuer:+-CA $issuer.pem -CAkey $issuer.key} "$@" 2>/dev/null
}
leaf() {
    make "$@" -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:$1.example.test
}
"""
THREE_LEVELS = """
make root ML-DSA-87 ""
make issuing "RSA -pkeyopt bits:3072" root
leaf terminal ML-DSA-65 issuing
leaf gateway ML-DSA-65 issuing
"""


def from_openssl(folder, image, script):
    """The image has OpenSSL 3.5, which knows ML-DSA and SLH-DSA."""
    command = ["docker", "run", "--rm", "--network=none", image, "sh", "-ec"]
    made = subprocess.check_output([*command, f"{MAKE}{script}\ntar -c *.*"])
    with tarfile.open(fileobj=io.BytesIO(made)) as archive:
        return write(folder, {m.name: archive.extractfile(m).read() for m in archive})


def check_exit(done):
    """A busy machine spoils the times, but not the sizes."""
    busy = done.returncode == 1 and "NOT VALID (scheduling-lag)" in done.stdout
    assert done.returncode == 0 or busy, done.stdout + done.stderr


def measure(certs, out, report=False):
    selection = ["--certs", certs, "--kem=x25519+mlkem768", "--set=cipher=aes256gcm16"]
    options = ["--profile=ground-0pct", "-n", 3, "--runtime=netns", "--out", out]
    done = pqike("bench", *selection, *options, *([] if report else ["--no-report"]))
    check_exit(done)
    results = Results(out)
    check_sizes(results, 1)
    assert not [path for path in out.rglob("*.*") if b"PRIVATE" in path.read_bytes()]
    (predicted,) = json.loads(pqike("predict", *selection, "--format=json").stdout)
    auth = results.fragments[results.cells[0]["cell_id"]][-1]
    assert predicted["exchanges"][-1]["request_fragments"] == auth["request_fragments"]
    return done.stderr, auth["request_bytes"], auth["response_bytes"]


def test_a_three_level_mixed_chain_from_openssl_with_and_without_keys(tmp_path, prefix, image):
    certs = from_openssl(tmp_path / "certs", image, THREE_LEVELS)
    # OpenSSL writes ML-DSA keys with both the seed and the expanded key.
    assert (certs / "gateway.key").stat().st_size > 4032

    said, *sizes = measure(certs, tmp_path / "with-keys", report=True)
    assert "initiator terminal.pem < issuing.pem < root.pem" in said
    assert "with their keys" in said
    # The leaf's key, the signature on the intermediate, and the AUTH signature are all there.
    assert min(sizes) > 1952 + 4627 + 3309

    for key in certs.glob("*.key"):
        key.unlink()
    said, *reissued_sizes = measure(certs, tmp_path / "without-keys")
    assert "reissued" in said
    assert reissued_sizes == sizes


@pytest.mark.parametrize("name", ['x"\n}\ninclude /etc/*', "plain"])
def test_one_leaf_without_a_dns_name_serves_both_ends(tmp_path, prefix, name):
    root = issue("root", ec.generate_private_key(ec.SECP384R1()))
    leaf = issue(name, rsa.generate_private_key(65537, 2048), root, san=False)
    (certs := tmp_path / "certs").mkdir()
    (certs / "chain.pem").write_bytes(leaf.pem + root.pem)
    _, request_bytes, _ = measure(certs, tmp_path / "out")
    assert request_bytes > len(leaf.der) + 256


def test_ml_dsa_keys_without_a_tagged_seed_are_used(tmp_path, prefix, image):
    script = """
        make root ED25519 ""
        leaf terminal "ML-DSA-44 -provparam ml-dsa.output_formats=priv-only" root
        leaf gateway "ML-DSA-44 -provparam ml-dsa.output_formats=bare-seed" root
    """
    said, *_ = measure(from_openssl(tmp_path / "certs", image, script), tmp_path / "out")
    assert "with their keys" in said


def test_unusual_classical_keys_are_reissued_at_their_sizes(tmp_path, prefix, image):
    script = """
        make root "EC -pkeyopt group:brainpoolP384r1" ""
        make policy "EC -pkeyopt group:P-256 -pkeyopt point-format:compressed" root
        make issuing "RSA -pkeyopt bits:2047 -pkeyopt e:3" policy
        leaf terminal "RSA-PSS -pkeyopt bits:2112 -pkeyopt e:17" issuing
        rm *.key
    """
    certs = from_openssl(tmp_path / "certs", image, script)
    assert load_own_chain(certs).signature.name == "rsa2112pss"
    assert "reissued" in measure(certs, tmp_path / "out", report=True)[0]


def test_pkcs12_with_keys_that_cryptography_refuses(tmp_path, image, monkeypatch):
    script = """
        make root ML-DSA-44 ""
        leaf terminal ML-DSA-44 root
        leaf gateway SLH-DSA-SHA2-128f root
        for end in terminal gateway; do
            openssl pkcs12 -export -in $end.pem -inkey $end.key -certfile root.pem \
                -passout pass:trial -out $end.pfx
        done
        rm *.pem *.key
    """
    monkeypatch.setenv("PQIKE_PKCS12_PASSWORD", "trial")
    chain = load_own_chain(from_openssl(tmp_path, image, script))
    assert [[c.algorithm.name for c in path] for path in chain.paths.values()] == [
        ["mldsa44", "mldsa44"],
        ["slhdsa-sha2-128f", "mldsa44"],
    ]


@pytest.mark.parametrize("both", [True, False])
def test_self_signed_leaves(tmp_path, prefix, both):
    root = issue("root", ed25519.Ed25519PrivateKey.generate())
    terminal = issue("terminal", ed25519.Ed25519PrivateKey.generate(), ca=False)
    gateway = issue("gateway", ed25519.Ed25519PrivateKey.generate(), None if both else root)
    files = {"a.pem": terminal.pem, "b.pem": gateway.pem, "root.pem": None if both else root.pem}
    _, *sizes = measure(write(tmp_path / "certs", files), tmp_path / "out")
    assert min(sizes) > len(gateway.der) + 64


def test_leaves_of_two_schemes(tmp_path, prefix):
    root = issue("root", ed25519.Ed25519PrivateKey.generate())
    terminal = issue("terminal", rsa.generate_private_key(65537, 2048), root)
    gateway = issue("gateway", ec.generate_private_key(ec.BrainpoolP256R1()), root)
    certs = write(tmp_path / "certs", {"all.pem": root.pem + terminal.pem + gateway.pem})
    options = ["--kem=x25519", "--set=cipher=aes256gcm16", "--profile=ground-0pct", "-n", 20]
    done = pqike("bench", "--certs", certs, *options, "--runtime=netns", "--out", tmp_path / "out")
    check_exit(done)
    (cell,) = Results(tmp_path / "out").cells
    assert (cell["established"], cell["model_check"]) == (20, "agrees")


def test_brainpool_and_other_curves_in_the_benchs_own_chain(tmp_path):
    suites = [f"ecp{bits}bp+mlkem768/ecdsa{bits}bp" for bits in (256, 384, 512)]
    suites += ["x25519/ecdsa256k1", "x25519/ecdsa224", "x25519/rsa2560"]
    check_sizes(bench(tmp_path, suites, settings=["cipher=aes256gcm16"], n=5), len(suites))

"""`--certs` on real daemons."""

import io
import json
import subprocess
import tarfile

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from pqike.analysis.results.folder import Results
from tests.bench.test_sizes import check_sizes
from tests.certificates import issue
from tests.support import pqike

OPENSSL = """
cd /tmp
make() {
    name=$1 algorithm=$2 issuer=$3; shift 3
    openssl req -x509 -newkey $algorithm -noenc -keyout $name.key -out $name.pem \
        -subj "/O=Example/CN=$name" ${issuer:+-CA $issuer.pem -CAkey $issuer.key} "$@" 2>/dev/null
}
make root ML-DSA-87 ""
make issuing rsa:3072 root
for leaf in terminal gateway; do
    make $leaf ML-DSA-65 issuing -addext basicConstraints=CA:FALSE \
        -addext subjectAltName=DNS:$leaf.example.test
done
tar -c *.pem *.key
"""


def measure(certs, out):
    selection = ["--certs", certs, "--kem=x25519+mlkem768", "--set=cipher=aes256gcm16"]
    options = ["--profile=ground-0pct", "-n", 3, "--runtime=netns", "--out", out]
    done = pqike("bench", *selection, *options, *["--no-report"] * (out.name != "with-keys"))
    assert done.returncode == 0, done.stdout + done.stderr
    results = Results(out)
    check_sizes(results, 1)
    assert not [path for path in out.rglob("*.*") if b"PRIVATE" in path.read_bytes()]
    (predicted,) = json.loads(pqike("predict", *selection, "--format=json").stdout)
    auth = results.fragments[results.cells[0]["cell_id"]][-1]
    assert predicted["exchanges"][-1]["request_fragments"] == auth["request_fragments"]
    return done.stderr, auth["request_bytes"], auth["response_bytes"]


def test_a_three_level_mixed_chain_from_openssl_with_and_without_keys(tmp_path, prefix, image):
    command = ["docker", "run", "--rm", "--network=none", image, "sh", "-ec", OPENSSL]
    certs = tmp_path / "certs"
    certs.mkdir()
    with tarfile.open(fileobj=io.BytesIO(subprocess.check_output(command))) as archive:
        for member in archive:
            (certs / member.name).write_bytes(archive.extractfile(member).read())
    # OpenSSL writes ML-DSA keys with both the seed and the expanded key.
    assert (certs / "gateway.key").stat().st_size > 4032

    said, *sizes = measure(certs, tmp_path / "with-keys")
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

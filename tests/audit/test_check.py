"""`pqike check` on configurations as people write them."""

import json
import os
import re

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from pqike.harness.build.host import host_build
from tests.certificates import issue
from tests.daemons import connect
from tests.support import pqike

SECRET = "correct-horse"
SWANCTL = f"""
# Shared by all sites
base {{
    version = 2
    proposals = aes192-aes256-sha512-sha256-modp2048-x25519-ke1_mlkem768, aes128gcm12-prfsha256-x25519-ke1_mlkem768
    local {{ certs = own.pem }}
}}
include conf.d/*.conf
secrets {{ ike-old {{ secret = "{SECRET}" }} }}
"""  # noqa: E501
SITE = """
connections {{
    site : base {{
        {address}
        local {{ id = {own}.pqike.test }}  # the name in the certificate
        remote {{ id = "@{other}.pqike.test" }}
        children {{ net {{
            local_ts = {subnets[0]}
            remote_ts = {subnets[1]}
            esp_proposals = aes256gcm16-x25519, aes128-sha256
            start_action = {action}
        }} }}
    }}
}}
"""


@pytest.fixture(scope="module")
def chain():
    keys = [rsa.generate_private_key(65537, 2048) for _ in range(5)]
    root = issue("root", keys[0])
    leaves = {
        role: issue(role, key, root)
        for role, key in zip(("initiator", "responder"), keys[1:], strict=False)
    }
    return root, issue("another", keys[3]), leaves


@pytest.fixture
def sites(tmp_path, chain):
    root, another_root, leaves = chain
    subnets = ["10.1.0.0/16, 10.3.0.0/16", "10.2.0.0/16"]
    for own, other in (("initiator", "responder"), ("responder", "initiator")):
        starts = own == "initiator"
        site = SITE.format(
            own=own,
            other=other,
            address="remote_addrs = 198.18.2.2" * starts,
            subnets=subnets if starts else subnets[::-1],
            action="start" if starts else "none",
        )
        for name, content in {
            "swanctl.conf": SWANCTL.encode(),
            "strongswan.conf": b"charon {\n fragment_size = 900\n}\n",
            "conf.d/site.conf": site.replace("\n", "\r\n").encode(),
            "x509/own.pem": leaves[own].pem,
            "private/own.pem": leaves[own].key_pem,
            "x509ca/root.pem": root.pem,
            "x509ca/another.der": another_root.der,
        }.items():
            (tmp_path / own / name).parent.mkdir(exist_ok=True, parents=True)
            (tmp_path / own / name).write_bytes(content)
    return tmp_path


def check(folder, *options):
    files = [folder / "swanctl.conf", "--strongswan-conf", folder / "strongswan.conf"]
    done = pqike("check", *files, *options, "--format=json", timeout=60)
    assert SECRET not in done.stdout + done.stderr
    return done.returncode, json.loads(done.stdout)


def test_sizes_are_those_of_stock_strongswan_to_the_byte(sites):
    _, handshake = connect(host_build("stock"), sites)
    measured = [
        (e.request.ike_bytes, e.response.ike_bytes, e.request.fragments, e.response.fragments)
        for e in handshake.exchanges[:3]
    ]
    names = ("request_bytes", "response_bytes", "request_fragments", "response_fragments")
    for role in ("initiator", "responder"):
        status, found = check(sites / role)
        (connection,) = found["connections"]
        assert (status, connection["role"]) == (0, role)
        assert [tuple(e[name] for name in names) for e in connection["exchanges"]] == measured


def test_no_private_key_is_opened(sites):
    """Opening a pipe without a writer would never return."""
    key = sites / "initiator/private/own.pem"
    key.unlink()
    os.mkfifo(key)
    assert check(sites / "initiator")[0] == 0


@pytest.mark.parametrize(
    ("file", "old", "new", "options", "severity", "message"),
    [
        ("swanctl", "-ke1_mlkem768", "", [], "error", "no post-quantum key exchange at all"),
        ("swanctl", "-ke1_mlkem768,", ",", [], "error", "the first choice is classical"),
        ("swanctl", "version = 2", "send_certreq = no", [], "error", "no certificate is sent"),
        ("swanctl", "768,", "768-ke1_none,", [], "warning", "is optional"),
        ("swanctl", "modp2048", "mlkem1024", [], "warning", "IKE_SA_INIT .* over the MTU of 1500"),
        ("swanctl", "modp2048", "mlkem1024", ["--profile=no-ip-fragments"], "error", "drops it"),
        ("swanctl", "own.pem", "gone.pem", ["--sig=mldsa87"], "error", "max_packet is 10000"),
        ("swanctl", "own.pem", "gone.pem", [], "error", "gone.pem: No such file"),
        (
            "swanctl",
            "version = 2",
            "fragmentation = no",
            ["--profile=mtu-1280"],
            "warning",
            "fragmentation = yes",
        ),
        ("strongswan", "}", "half_open_timeout = 3}", [], "error", "half_open_timeout is 3 s"),
        ("strongswan", "}", "retransmit_timeout = 500ms}", [], "warning", "ignores it and takes 4"),
        ("strongswan", "}", "retransmit_timeout = 0.05}", [], "warning", "though nothing was lost"),
        ("strongswan", "900", "1400", ["--profile=mtu-1280-black-hole"], "error", "MTU of 1280"),
    ],
)
def test_findings(sites, file, old, new, options, severity, message):
    def matching(found):
        return [f["severity"] for f in found["findings"] if re.search(message, f["message"])]

    path = sites / "initiator" / f"{file}.conf"
    assert not matching(check(path.parent, *options)[1])
    path.write_text(path.read_text().replace(old, new))
    status, found = check(path.parent, *options)
    assert (matching(found)[0], status) == (severity, severity == "error")

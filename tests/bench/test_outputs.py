"""The report, the session keys and the comparison with the paper, from real runs."""

import json
import os
import re

from pqike.analysis.paper.comparison import table_one
from pqike.analysis.results.folder import Results
from tests.support import bench, pqike, tshark


def test_users_text_stays_text(tmp_path):
    profile = tmp_path / "=1+1 <b>$x^$.yaml"
    profile.write_text("delay: 1ms")
    results = bench(tmp_path, "x25519/ed25519", profiles=[profile], n=3)
    assert pqike("report", results.path).returncode == 0
    page = (results.path / "report.html").read_text()
    assert "&lt;b&gt;" in page and "<b>" not in page
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}
    assert r"=1+1 \<b\>\$x^\$" in (results.path / "summary.md").read_text()
    assert ",'=1+1 <b>" in (results.path / "handshakes.csv").read_text()
    figures = results.path / "figures"
    drawn = {"against-delay", "against-loss", "auth-bytes", "setup-time-1"}
    for suffix in ("png", "pdf"):
        assert {path.stem for path in figures.glob(f"*.{suffix}")} == drawn
    assert {path.stem for path in figures.glob("*.svg")} == {*drawn, "ladder"}
    assert "&lt;b&gt;$x^$" in (figures / "setup-time-1.svg").read_text()


def test_saved_keys_let_wireshark_decrypt_ike_auth(tmp_path):
    results = bench(tmp_path, "x25519+mlkem768/mldsa44", n=3, save_keys=True)
    table = results.path / "captures" / "ikev2_decryption_table"
    assert table.stat().st_mode & 0o777 == 0o600
    (capture,) = table.parent.glob("*.pcap")

    def identities(folder):
        env = {**os.environ, "WIRESHARK_CONFIG_DIR": str(folder)}
        return [name for (name,) in tshark(capture, "isakmp.id.data.fqdn", env=env) if name]

    assert identities(tmp_path) == []
    assert identities(table.parent).count("responder.pqike.test") == 3


def test_table_one_matches_apart_from_the_two_boundary_requests(tmp_path, prefix):
    links = ["--netem", "delay 0ms loss 0%", "--netem", "delay 100ms loss 0%"]
    assert (
        pqike("bench", "paper", *links, "-n", 5, "--runtime=netns", "--out", tmp_path).returncode
        == 0
    )
    rows = table_one(Results(tmp_path))
    assert len(rows) == 11
    differing = {r["algorithm"]: r for r in rows if r["measured"] != r["published"]}
    assert {name: row["measured"] for name, row in differing.items()} == {
        "rsa2048": "1/1",
        "dilithium5": "9/9",
    }
    assert all(int(row["headroom"].partition("/")[0]) < 150 for row in differing.values())

    _, ratios, _ = json.loads(pqike("paper", tmp_path, "--format", "json").stdout).values()
    assert [row["predicted"] for row in ratios if row["delay each way"] == "100 ms"] == ["1.50"] * 2
    assert len(list(tmp_path.glob("figures/paper-figure-*.png"))) == 6
    assert "Table II" in (tmp_path / "paper.html").read_text()


def test_the_record_names_the_plugin_behind_each_key_that_was_loaded(tmp_path):
    settings = ["chain=ecdsa256+falcon512", "credentials=certificate,raw-key"]
    results = bench(tmp_path, ["x25519/rsa2048pss", "x25519/mldsa44"], settings=settings)
    cas = {"ecdsa256": "openssl", "falcon512": "oqs"}
    for cell in results.cells:
        leaf = {"mldsa44": "oqs"} if "mldsa" in cell["suite"] else {"rsa2048pss": "openssl"}
        loaded = leaf | cas if cell["credentials"] == "certificate" else leaf
        assert results.run["cells"][cell["cell_id"]]["providers"] == {"x25519": "openssl"} | loaded
    shared = bench(tmp_path / "psk", "x25519/psk").run["cells"]
    assert [details["providers"] for details in shared.values()] == [{"x25519": "openssl"}]

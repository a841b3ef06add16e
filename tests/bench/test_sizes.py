"""Predicted message sizes against real daemons, to the byte."""

import csv
from pathlib import Path

from pqike.analysis.model.messages import exchanges, largest_message
from pqike.analysis.report.tables import settings_of
from pqike.analysis.results.folder import Results
from pqike.analysis.spec.catalogue import CIPHERS, KEY_EXCHANGES, SIGNATURES
from pqike.analysis.spec.suite import parse_suite
from tests.support import bench, experiment, pqike

EVERY_ROW = [
    *(f"x25519/{name}" for name in SIGNATURES),
    *(f"x25519+{name}/ed25519" for name in KEY_EXCHANGES if name != "x25519"),
]


def check_sizes(results, cells):
    assert len(results.cells) == cells
    for cell in results.cells:
        assert (cell["established"], cell["model_check"]) == (cell["n"], "agrees"), cell["cell_id"]
        assert cell["verdict"] != "wrong-suite", cell["verdict_detail"]
        predicted = exchanges(
            parse_suite(cell["suite"]), settings_of(cell), results.profile_of(cell)
        )
        for measured, exchange in zip(results.fragments[cell["cell_id"]], predicted, strict=True):
            expected = exchange.describe()
            names = [name for name in expected if name.endswith(("fragments", "packets"))]
            names += [] if "ecdsa" in cell["suite"] else ["request_bytes", "response_bytes"]
            assert [measured[n] for n in names] == [expected[n] for n in names], cell["cell_id"]


GRID = ["fragment_size=576,1280,1480", "ipv6=no,yes", "cipher=aes256-sha256,aes256gcm16"]


def test_every_row_of_the_catalogue(tmp_path):
    check_sizes(bench(tmp_path, EVERY_ROW, settings=["cipher=aes256gcm16"]), len(EVERY_ROW))


def test_three_sizes_on_both_families_with_cbc_and_gcm(tmp_path):
    """`make acceptance` does this for every row."""
    suites = ["x25519/ed25519", "x25519+mlkem512/rsa2048", "x25519+mlkem768/falcon512"]
    check_sizes(bench(tmp_path, [*suites, "x25519+mlkem1024/mldsa87"], settings=GRID), 4 * 12)


def test_every_option_that_changes_a_message(tmp_path):
    options = [f"{name}=no,yes" for name in ("ipv6", "mobike", "virtual_ip", "child_sa")]
    settings = [*options, "cipher=aes128gcm16", "cert_cache=no"]
    check_sizes(bench(tmp_path, "x25519+mlkem768/falcon512", settings=settings, n=3), 16)


def test_every_cipher_with_a_child_sa(tmp_path):
    settings = [f"cipher={','.join(CIPHERS)}", "child_sa=yes"]
    check_sizes(bench(tmp_path, "x25519/mldsa44", settings=settings), len(CIPHERS))


def test_ip_fragmentation_and_seven_intermediates(tmp_path):
    suite = "frodo640aes+x25519+mlkem512+kyber1024+hqc128+bikel1+sntrup761+ecp256/mldsa65"
    check_sizes(bench(tmp_path, suite, settings=["fragment_size=1480,4000", "ipv6=no,yes"]), 4)


def test_headroom_is_exact(tmp_path):
    """With GCM, a fragment size that is smaller by the headroom just fits."""
    (cell,) = experiment("x25519+mlkem768/ed25519", settings=["cipher=aes256gcm16"]).cells
    fits = 1480 - exchanges(cell.suite, cell.settings)[1].request.headroom
    settings = ["cipher=aes256gcm16", f"fragment_size={fits},{fits - 1}"]
    results = bench(tmp_path, cell.suite.name, settings=settings)
    assert [results.fragments[c["cell_id"]][1]["request_fragments"] for c in results.cells] == [
        1,
        2,
    ]


def test_the_least_max_packet_is_exact(tmp_path):
    (cell,) = experiment("x25519/mldsa87").cells
    least, _ = largest_message(cell.suite, cell.settings)
    results = bench(tmp_path, cell.suite.name, settings=[f"max_packet={least},{least - 1}"])
    assert [cell["established"] for cell in results.cells] == [1, 0]


def test_chains_and_ways_to_authenticate(tmp_path):
    settings = [
        "cipher=aes256gcm16",
        "chain=same,same+same,sphincs128f+rsa3072pss+falcon512",
        "credentials=certificate,preinstalled,raw-key",
        "ppk=no,yes",
    ]
    check_sizes(
        bench(tmp_path, ["x25519/mldsa44", "x25519/rsa2048"], settings=settings), 2 * 3 * 3 * 2
    )


def test_mceliece_with_the_socket_buffer_of_an_ordinary_host(tmp_path):
    results = bench(
        tmp_path, "x25519+mceliece8192128/ed25519", settings=["receive_buffer=212992"], n=3
    )
    check_sizes(results, 1)
    assert results.fragments[results.cells[0]["cell_id"]][1]["request_fragments"] == 988
    assert results.cells[0]["retransmitted"] == 0
    assert "socket-drops" not in [repeat["fault"] for repeat in results.run["repeats"]]


def test_the_patch_for_large_payloads_changes_no_other_message(tmp_path):
    """The fixture was measured with a daemon that lacked the patch."""
    results = bench(tmp_path, "default", settings=["cipher=aes256-sha256,aes256gcm16"])
    with Path(__file__).with_name("sizes_without_large_payloads.csv").open() as stream:
        before = list(csv.DictReader(stream))
    now = {
        (cell["suite"], cell["cipher"], row["exchange"]): row
        for cell in results.cells
        for row in results.fragments[cell["cell_id"]]
    }
    assert len(before) == len(now) == 74
    for row in before:
        # ECDSA's own signatures vary by a few bytes.
        slack = 16 * ("ecdsa" in row["suite"] and row["exchange"] == "IKE_AUTH")
        for size in ("request_bytes", "response_bytes"):
            assert (
                abs(now[row["suite"], row["cipher"], row["exchange"]][size] - int(row[size]))
                <= slack
            )


def test_an_impossible_cell_is_unsupported_and_the_run_goes_on(tmp_path, prefix):
    suites = ["--suite=mceliece348864/ed25519", "--suite=x25519/psk", "--profile=ground-0pct"]
    done = pqike("bench", *suites, "-n", 3, "--runtime=netns", "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    assert [(c["verdict"], c["n"]) for c in Results(tmp_path).cells] == [
        ("unsupported", 0),
        ("valid", 3),
    ]
    assert "is unsupported: IKE_SA_INIT is one UDP datagram" in done.stdout
    assert pqike("bench", suites[0], "--out", tmp_path / "alone").returncode == 2

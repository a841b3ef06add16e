"""Predicted message sizes against real daemons, to the byte."""

from pqike.analysis.model.messages import exchanges, largest_message
from pqike.analysis.report.tables import settings_of
from pqike.analysis.spec.catalogue import CIPHERS, KEY_EXCHANGES, SIGNATURES
from pqike.analysis.spec.suite import parse_suite
from tests.support import bench, experiment

EVERY_ROW = [
    *(f"x25519/{name}" for name in SIGNATURES),
    *(f"x25519+{name}/ed25519" for name in KEY_EXCHANGES if name != "x25519"),
]


def check_sizes(results, cells):
    assert len(results.cells) == cells
    for cell in results.cells:
        assert (cell["established"], cell["model_check"]) == (cell["n"], "agrees"), cell["cell_id"]
        assert cell["verdict"] != "wrong-suite", cell["verdict_detail"]
        predicted = exchanges(parse_suite(cell["suite"]), settings_of(cell))
        for measured, exchange in zip(results.fragments[cell["cell_id"]], predicted, strict=True):
            expected = exchange.describe()
            names = [name for name in expected if name.endswith(("fragments", "packets"))]
            names += [] if "ecdsa" in cell["suite"] else ["request_bytes", "response_bytes"]
            assert [measured[n] for n in names] == [expected[n] for n in names], cell["cell_id"]


def test_every_algorithm_at_three_sizes_on_both_families_with_cbc_and_gcm(tmp_path):
    settings = ["fragment_size=576,1280,1480", "ipv6=no,yes", "cipher=aes256-sha256,aes256gcm16"]
    check_sizes(bench(tmp_path, EVERY_ROW, settings=settings), len(EVERY_ROW) * 12)


def test_every_option_that_changes_a_message(tmp_path):
    options = [f"{name}=no,yes" for name in ("ipv6", "mobike", "virtual_ip", "child_sa")]
    settings = [*options, "cipher=aes128gcm16", "cert_cache=no"]
    check_sizes(bench(tmp_path, "x25519+mlkem768/falcon512", settings=settings, n=3), 16)


def test_every_cipher_with_a_child_sa(tmp_path):
    settings = [f"cipher={','.join(CIPHERS)}", "child_sa=yes"]
    check_sizes(bench(tmp_path, "x25519/mldsa44", settings=settings), len(CIPHERS))


def test_ip_fragmentation_and_several_intermediates(tmp_path):
    suite = "mlkem1024+x25519+mlkem512+kyber1024/mldsa65"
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

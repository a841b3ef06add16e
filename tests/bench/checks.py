"""Checks of a run of the default suites, shared by the quick and the full-size tests."""

from scipy import stats

from pqike.analysis.spec.suite import expand_suites
from tests.support import fragment_counts, tshark

_IKE_AUTH = {
    "ed25519": "1/1",
    "ecdsa384": "1/1",
    "rsa2048": "1/1",
    "falcon512": "2/2",
    "falcon1024": "4/4",
    "mldsa44": "5/5",
    "mldsa65": "7/7",
    "mldsa87": "9/9",
}
_IKE_INTERMEDIATE = {
    name: {"IKE_INTERMEDIATE": counts}
    for name, counts in {"mlkem512": "1/1", "mlkem768": "1/1", "mlkem1024": "2/2"}.items()
}
_EXCHANGE_TYPES = {"34": "IKE_SA_INIT", "35": "IKE_AUTH", "43": "IKE_INTERMEDIATE"}

DEFAULT_COUNTS = {
    suite.name: {
        "IKE_SA_INIT": "1/1",
        **_IKE_INTERMEDIATE.get(suite.key_exchanges[-1].name, {}),
        "IKE_AUTH": _IKE_AUTH[suite.signature.name],
    }
    for suite in expand_suites("default")
}


def check_against_tshark(results):
    ours = fragment_counts(results)
    fields = ("ispi", "exchangetype", "flag_r", "frag.total")
    for cell in results.cells:
        capture = results.path / "captures" / f"{cell['cell_id']}.pcap"
        packets = tshark(capture, *(f"isakmp.{field}" for field in fields))
        assert len({spi for spi, *_ in packets}) == cell["n"]
        theirs = {
            (_EXCHANGE_TYPES[kind], reply in ("1", "True"), total or "1")
            for _, kind, reply, total in packets
        }
        assert theirs == {
            (exchange, bool(side), total)
            for exchange, pair in ours[cell["suite"]].items()
            for side, total in enumerate(pair.split("/"))
        }


def check_retransmit_share(results, loss):
    """Raises a false alarm in fewer than 1 of 50,000 runs of 15 cells."""
    counts = fragment_counts(results)
    for cell in results.cells:
        packets = sum(int(n) for pair in counts[cell["suite"]].values() for n in pair.split("/"))
        test = stats.binomtest(cell["retransmitted"], cell["n"], 1 - (1 - loss) ** packets)
        assert test.pvalue > 1e-6, cell["suite"]

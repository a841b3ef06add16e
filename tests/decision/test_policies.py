"""What each policy admits, and how the rest is marked."""

import pytest

from pqike.analysis.decision import search
from pqike.analysis.decision.security import POLICIES, parse_policies, security_of
from pqike.analysis.model.prediction import caveat_lines
from pqike.analysis.report import answer
from tests.support import experiment

LARGE = "x25519+mlkem1024/mldsa87"
UNSOUND = [
    ("x25519+mlkem768/mayo2", [], "mayo2: broken"),
    ("x25519+mlkem1024/mayo5", [], "mayo5: superseded"),
    ("x25519+hqc256/mldsa87", [], "CVE-2025-52473"),
    ("x25519+bikel5/mldsa87", [], "bikel5: claims IND-CPA only"),
    ("x25519+mceliece6688128/mldsa87", [], "heuristic estimate"),
    ("x25519+kyber768+mlkem768/mldsa65", [], "kyber768: superseded"),
    ("x25519+mlkem768/rsa1024", [], "too short"),
    (LARGE, ["chain=dilithium5+same"], "dilithium5: superseded"),
    (LARGE, ["cipher=ascon128a"], "ascon128a: version 1.2"),
]


def admits(policies, suite, *settings):
    try:
        cells = experiment(suite, settings=settings).cells
        return bool(search.admitted(cells, parse_policies([policies])))
    except search.NothingAdmitted:
        return False


@pytest.mark.parametrize(("suite", "settings", "mark"), UNSOUND)
def test_what_is_broken_or_outdated_is_marked_and_never_admitted(suite, settings, mark):
    (cell,) = experiment(suite, settings=settings).cells
    assert mark in "\n".join(caveat_lines([(cell.suite, cell.settings)]))
    for policy in POLICIES:
        assert not admits(policy, suite, *settings)
        assert not admits(f"any,{policy}", suite, *settings)


@pytest.mark.parametrize(
    ("cipher", "level"),
    [("aes128gcm16", 1), ("aes128-sha256", 1), ("aes256-sha256", 5), ("chacha20poly1305", 5)],
)
def test_the_cipher_counts_towards_a_level(cipher, level):
    (cell,) = experiment(LARGE, settings=[f"cipher={cipher}"]).cells
    assert security_of(cell.suite, cell.settings).label == f"level {level}"
    for kind in ("nist", "kem"):
        met = [n for n in range(1, 6) if admits(f"{kind}-l{n}", LARGE, f"cipher={cipher}")]
        assert met == list(range(1, level + 1))


@pytest.mark.parametrize(
    ("suite", "settings", "expected"),
    [
        ("ecp384+mlkem1024/mldsa87", ["cipher=aes256gcm16"], True),
        ("modp4096+mlkem1024/mldsa87", ["cipher=aes256gcm16", "chain=mldsa87+same"], True),
        ("mlkem1024/mldsa87", ["cipher=aes256gcm16"], False),
        ("mlkem1024+ecp384/mldsa87", ["cipher=aes256gcm16"], False),
        ("ecp384bp+mlkem1024/mldsa87", ["cipher=aes256gcm16"], False),
        ("ecp384+mlkem1024/mldsa87", ["cipher=aes256-sha384"], False),
        ("ecp384+mlkem1024/mldsa87", ["cipher=aes256gcm16", "chain=mldsa65"], False),
    ],
)
def test_cnsa2(suite, settings, expected):
    assert admits("cnsa2", suite, *settings) == expected


@pytest.mark.parametrize(
    ("suite", "expected"),
    [
        ("ecp384bp+mlkem768/slhdsa-sha2-192s", True),
        ("x25519+mlkem768/falcon512", False),
        ("x25519+frodo976aes/mldsa65", False),
        ("x25519+frodo640aes/mldsa44", False),
        ("x25519+sntrup761/mldsa44", False),
    ],
)
def test_standardised(suite, expected):
    assert admits("sound", suite)
    assert admits("standardised", suite) == expected


def test_what_no_standard_selected_is_marked():
    (cell,) = experiment("x25519+sntrup761/mldsa44").cells
    assert "sntrup761: not selected" in "\n".join(caveat_lines([(cell.suite, cell.settings)]))


def test_a_report_does_not_lead_with_a_broken_suite():
    def entry(suite, mean_ms):
        means = {f"{name}_ms": mean_ms for name in ("mean", "mean_low", "mean_high", "p99")}
        counts = {"failed": 0, "n": 9, "failure_share_low": 0, "failure_share_high": 0.3}
        return answer.Entry({"suite": suite, "mean_ip_bytes": mean_ms, **means, **counts}, suite)

    entries = [entry("x25519+mlkem512/mayo2", 200), entry("x25519+mlkem512/falcon512", 300)]
    assert "falcon512 leads" in answer.headline({"link": entries})
    assert {row["suite"]: row["security"] for row in answer.front_rows(entries)} == {
        "x25519+mlkem512/mayo2": "flawed or outdated",
        "x25519+mlkem512/falcon512": "level 1",
    }

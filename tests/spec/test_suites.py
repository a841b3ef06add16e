import contextlib
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqike.analysis.spec.catalogue import KEY_EXCHANGES, SIGNATURES
from pqike.analysis.spec.der import algorithm_identifier, encoded_size
from pqike.analysis.spec.suite import expand_suites, parse_suite
from pqike.errors import InputError
from tests.support import experiment


@pytest.mark.parametrize(
    "spelling",
    [
        "x25519+mlkem768/mldsa65",
        "X25519+ML-KEM-768/ML-DSA-65",
        "x25519-ke1_mlkem768/mldsa65",
        "curve25519 + ML_KEM_768 / ml-dsa-65",
        "X25519MLKEM768/MLDSA65",
        "x25519-mlkem768/mldsa65",
    ],
)
def test_spellings_mean_one_suite(spelling):
    assert parse_suite(spelling).name == "x25519+mlkem768/mldsa65"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x25519+mlkem769/mldsa65", "key exchange 'mlkem769'.*nearest valid one is 'mlkem768'"),
        ("x25519/mldsa88", "signature 'mldsa88'.*'mldsa87'"),
        ("defualt", "suite 'defualt'.*'default'"),
        ("x25519+x25519/ed25519", "twice"),
        ("x25519-ke2_mlkem512-ke1_mlkem768/ed25519", "must ascend"),
        ("x25519-ke1_mlkem512-ke1_mlkem768/ed25519", "one method for each"),
        ("x25519" + "+mlkem512" * 8 + "/ed25519", "8 additional.*allows 7"),
        ("x" * 5000, "limit"),
    ],
)
def test_bad_suites_name_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        expand_suites(text)


def test_the_sizes_of_the_sets():
    assert len(set(expand_suites("default"))) == 15
    by_level = Counter(c.suite.key_exchanges[1].nist_level for c in experiment("pqc-mav").cells)
    assert by_level == {1: 27, 3: 18, 5: 27}
    assert {c.settings.cipher for c in experiment("cnsa2").cells} == {"aes256gcm16"}
    assert len(experiment(["pqc-mav", "x25519/psk"], settings=["cipher=ascon128a"]).cells) == 25
    for level in (1, 3, 5):
        rows = {
            row
            for s in expand_suites(f"nist-l{level}")
            for row in (s.key_exchanges[1], s.signature)
        }
        assert {row.nist_level for row in rows} <= {level, level + 1}
        assert len(rows) >= 7


@given(
    st.lists(st.sampled_from(list(KEY_EXCHANGES.values())), min_size=1, max_size=8, unique=True),
    st.sampled_from(list(SIGNATURES.values())),
    st.sampled_from(["name", "title"]),
)
def test_names_and_titles_round_trip(exchanges, signature, field):
    text = "+".join(getattr(row, field) for row in exchanges) + "/" + getattr(signature, field)
    suite = parse_suite(text)
    assert (suite.key_exchanges, suite.signature) == (tuple(exchanges), signature)
    assert parse_suite(suite.name) == suite


@given(
    st.text(max_size=40)
    | st.from_regex(r"(x25519|ke1_|mlkem768|[-+/ ]|ed25519){0,8}", fullmatch=True)
)
def test_any_text_is_a_suite_or_a_clear_error(text):
    with contextlib.suppress(InputError):
        suite = parse_suite(text)
        assert parse_suite(suite.name) == suite


def test_der_matches_rfc_9881():
    assert algorithm_identifier(SIGNATURES["mldsa44"].oid).hex() == "300b0609608648016503040311"
    assert [encoded_size(n) for n in (0, 127, 128, 255, 256, 65536)] == [
        2,
        129,
        131,
        258,
        260,
        65541,
    ]

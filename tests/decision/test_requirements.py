"""Reading requirements, and deciding them."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqike.analysis.decision import gate
from pqike.analysis.spec.requirement import parse_requirement
from pqike.errors import InputError
from tests.decision.samples import sampled_cell


@pytest.mark.parametrize(
    ("text", "figure", "limit", "level"),
    [
        ("p99<5s", "percentile", 5000, 0.99),
        (" P99.9 <= 1,5 s ", "percentile", 1500, 0.999),
        ("median≤300ms", "percentile", 300, 0.5),
        ("Failure rate < 0.1 %", "failure", 0.001, 0),
        ("bytes<30kB", "bytes", 30_000, 0),
        ("mean<2s", "mean", 2000, 0),
    ],
)
def test_spellings(text, figure, limit, level):
    found = parse_requirement(text)
    assert (found.figure, found.limit, found.level) == (figure, limit, pytest.approx(level))
    assert parse_requirement(found.text) == found


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("p99", "in quotes"),
        ("p99>5s", "upper limit"),
        ("p99<5", "needs a unit"),
        ("failure<0.1", "ambiguous"),
        ("failure<0%", "no sample can show"),
        ("p100<1s", "unknown figure"),
        ("p0<1s", "unknown figure"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        parse_requirement(text)


@given(
    st.from_regex(
        r"(p\d{0,3}|mean|failure|bytes|.{0,4})(<|<=|.)[-\d.,e]{0,6}(s|%|kB|.?)", fullmatch=True
    )
)
def test_any_text_is_read_or_refused(text):
    try:
        found = parse_requirement(text)
    except InputError as error:
        assert str(error).startswith("requirement")
    else:
        assert found.limit > 0 and 0 <= found.level < 1


def judged(text, times):
    cell, sample = sampled_cell(np.asarray(times, float))
    results = SimpleNamespace(samples={cell["cell_id"]: sample})
    return gate.judge(parse_requirement(text), results, cell)


def test_a_share_of_one_in_a_thousand_takes_2995():
    assert gate.sample_for_share(0.001, 0) == 2995
    assert judged("failure<0.1%", [300] * 2995).outcome == gate.MET
    assert judged("failure<0.1%", [300] * 2994).outcome == gate.UNDECIDED
    assert "-n 2995" in judged("failure<0.1%", [300] * 500).detail


def test_a_failure_counts_against_a_percentile():
    assert judged("p99<5s", [300] * 500).outcome == gate.MET
    assert judged("p99<5s", [300] * 480 + [np.inf] * 20).outcome == gate.NOT_MET


@pytest.mark.parametrize("text", ["p99<5s", "mean<397ms"])
def test_a_figure_at_its_limit_seldom_passes(text):
    rng = np.random.default_rng(1)
    samples = (np.where(rng.random(1000) < 0.01, 10_000, 300) for _ in range(300))
    assert sum(judged(text, times).outcome == gate.MET for times in samples) <= 0.05 * 300


def test_the_sample_that_is_asked_for_does_decide():
    n, rng = gate.sample_for_share(0.01, 0.005), np.random.default_rng(2)
    samples = (np.where(rng.random(n) < 0.005, 10_000, 300) for _ in range(100))
    assert sum(judged("p99<5s", times).outcome == gate.MET for times in samples) >= 85

"""The computed distribution against closed forms and a packet-by-packet simulation."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pqike.analysis.link.definition import Direction, Profile
from pqike.analysis.model import simulation
from pqike.analysis.model.shape import Shape
from pqike.analysis.model.timing import setup_time
from pqike.analysis.paper.comparison import agreeing_cells
from pqike.analysis.spec.settings import Settings


def shapes(*counts):
    return [Shape((1000,) * sent, (1000,) * received) for sent, received in counts]


def link(delay_ms, up_pct, down_pct):
    return Profile("", Direction.plain(delay_ms, up_pct), Direction.plain(delay_ms, down_pct))


@pytest.mark.parametrize(
    ("exchanges", "profile", "settings"),
    [
        (shapes((1, 1), (2, 2), (9, 9)), link(50, 15, 15), Settings()),
        (shapes((1, 1), (3, 5)), link(300, 5, 60), Settings(half_open_timeout=5)),
        (
            [Shape((2000,), (2000,)), Shape((2000, 500), (500,)), Shape((500,), (3500, 3500))],
            link(400, 20, 10),
            Settings(retransmit_timeout=0.5, retransmit_tries=4, half_open_timeout=4),
        ),
    ],
)
def test_the_whole_distribution_matches_a_simulation(exchanges, profile, settings):
    model = setup_time(exchanges, profile, settings)
    simulated = simulation.simulate(exchanges, profile, settings, packet_budget=10**7)
    assert (model.method, simulated.method) == ("exact", "simulated, 20,000 handshakes")

    def shares(of):
        times = dict(zip(of.times_ms, of.shares, strict=True))
        return Counter(times | {"failure": of.failure, "retransmit": of.retransmit})

    assert set(shares(simulated)) <= set(shares(model))
    for what, share in shares(model).items():
        count = round(shares(simulated)[what] * simulated.samples)
        assert stats.binomtest(count, simulated.samples, share).pvalue > 1e-5, what


def test_a_tiny_failure_rate_is_exact():
    model = setup_time(shapes((1, 1), (1, 1)), link(50, 0.1, 0), Settings(half_open_timeout=999))
    assert model.failure == pytest.approx(2 * 0.001**6, rel=1e-9, abs=0)


def test_the_half_open_timer_takes_the_last_two_attempts():
    model = setup_time(shapes((1, 1), (1, 1)), link(0, 1, 0), Settings())
    assert model.failure == pytest.approx(0.01**4 + 0.01**6, rel=1e-6, abs=0)


def test_a_round_trip_longer_than_the_timer_always_retransmits():
    model = setup_time(shapes((1, 1), (1, 1)), link(2500, 0, 0), Settings())
    assert (model.retransmit, model.failure, model.mean_ms) == (1, 0, 10_000)


@given(
    st.lists(st.tuples(st.integers(1, 40), st.integers(1, 40)), min_size=1, max_size=4),
    st.builds(link, st.floats(0, 5000), st.floats(0, 100), st.floats(0, 100)),
    st.integers(0, 7),
    st.integers(1, 60),
)
def test_probabilities_add_up(counts, profile, tries, half_open):
    settings = Settings(retransmit_tries=tries, half_open_timeout=half_open)
    model = setup_time(shapes((1, 1), *counts), profile, settings)
    assert model.shares.sum() + model.failure == pytest.approx(1, abs=1e-9)
    assert 0 <= model.retransmit <= 1
    assert model.quantile_ms(0.5) <= model.quantile_ms(0.99)


def test_the_model_explains_the_published_retransmission_counts():
    inside, cells = agreeing_cells(their_fragments=True)
    assert cells == 144
    assert inside >= 0.85 * cells
    assert agreeing_cells(their_fragments=True, loss_factor=2)[0] < 0.2 * cells

"""The computed distribution against closed forms and a packet-by-packet simulation."""

import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pqike.analysis.model.timing import Shape, setup_time
from pqike.analysis.paper.comparison import agreeing_cells
from pqike.analysis.spec.profile import Direction, Profile
from pqike.analysis.spec.settings import Settings


def shapes(*counts):
    return [Shape([1] * sent, [1] * received) for sent, received in counts]


def link(delay_ms, up_pct, down_pct):
    return Profile("", Direction(delay_ms, 0, up_pct), Direction(delay_ms, 0, down_pct))


def simulate(rng, exchanges, profile, settings):
    """One handshake's set-up time, or None."""

    def arriving(fragments, direction):
        return {
            number
            for number, packets in enumerate(fragments)
            if all(rng.random() >= direction.loss_pct / 100 for _ in range(packets))
        }

    *sends, give_up = settings.send_times_ms()
    round_trip = profile.uplink.delay_ms + profile.downlink.delay_ms
    now, expires = 0, None
    for shape in exchanges:
        request, response, answered = set(), set(), False
        for sent in (now + offset for offset in sends if offset + round_trip < give_up):
            arrived = arriving(shape.request, profile.uplink)
            if shape is exchanges[0]:
                answers = bool(arrived)
                if arrived and (expires is None or sent >= expires):
                    expires = sent + settings.half_open_timeout * 1000
            elif sent >= expires and not (answered and shape is exchanges[-1]):
                answers = False
            elif answered:
                answers = 0 in arrived
            else:
                request |= arrived
                answers = answered = len(request) == len(shape.request)
            if answers:
                response |= arriving(shape.response, profile.downlink)
            if len(response) == len(shape.response):
                now = sent + round_trip
                break
        else:
            return None
    return now


@pytest.mark.parametrize(
    ("exchanges", "profile", "settings"),
    [
        (shapes((1, 1), (2, 2), (9, 9)), link(50, 15, 15), Settings()),
        (shapes((1, 1), (3, 5)), link(300, 5, 60), Settings(half_open_timeout=5)),
        (
            [Shape([2], [2]), Shape([2, 1], [1]), Shape([1], [3, 3])],
            link(400, 20, 10),
            Settings(retransmit_timeout=0.5, retransmit_tries=4, half_open_timeout=4),
        ),
    ],
)
def test_the_whole_distribution_matches_a_simulation(exchanges, profile, settings):
    rng, n = random.Random(1), 30_000
    model = setup_time(exchanges, profile, settings)
    expected = dict(zip(model.times_ms, model.shares, strict=True)) | {None: model.failure}
    observed = Counter(simulate(rng, exchanges, profile, settings) for _ in range(n))
    assert set(observed) <= set(expected)
    for time, share in expected.items():
        assert stats.binomtest(observed[time], n, share).pvalue > 1e-5, time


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

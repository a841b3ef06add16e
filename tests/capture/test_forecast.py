import pytest

from pqike.analysis.capture.forecast import Forecaster
from pqike.analysis.link.definition import Direction, Profile
from pqike.analysis.spec.profile import load_profile
from tests.capture.helpers import only_handshake, read_sent
from tests.capture.synthetic import AUTH, Conversation, eventful, hybrid
from tests.capture.wire import Wire

LEO = Forecaster(load_profile("leo-2pct"))


def test_every_ip_packet_of_the_set_up_can_be_lost_and_a_cookie_costs_a_round_trip():
    clean, cookie, lossy, _ = (LEO.forecast(one.course) for one in read_sent(eventful()).handshakes)
    assert [one.packets for one in (clean, cookie, lossy)] == [
        "1/1 2/2 4/3",
        "2/2 2/1 3/2",
        "1/1 3/3",
    ]
    for forecast, packets, median_ms in ((clean, 13, 300), (cookie, 12, 300), (lossy, 8, 200)):
        assert forecast.time.retransmit == pytest.approx(1 - 0.98**packets)
        assert forecast.time.quantile_ms(0.5) == median_ms


def test_a_link_that_drops_ip_fragments_fails_only_those_that_need_them():
    link = Direction(drop_ip_fragments=True)
    forecaster = Forecaster(Profile("filtered", link, link))
    clean, fragmented, *_ = read_sent(eventful()).handshakes
    assert forecaster.forecast(clean.course).time.failure == 0
    assert forecaster.forecast(fragmented.course).time.failure == 1


@pytest.mark.parametrize(
    "absent", [slice(0, 1), slice(0, 2), slice(2, 6), slice(7, 8), slice(-1, None)]
)
def test_no_prediction_from_part_of_a_handshake(absent):
    talk = hybrid()
    del talk.sent[absent]
    forecast = LEO.forecast(only_handshake(talk).course)
    assert (forecast.time, "whole set-up" in forecast.obstacle) == (None, True)


def test_packets_from_a_jumbo_link_are_split_for_the_profile():
    talk = Conversation().sa_init().exchange(AUTH, 1, [3000], [3000])
    assert LEO.forecast(only_handshake(talk, Wire(mtu=9000)).course).packets == "1/1 3/3"

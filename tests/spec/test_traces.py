import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqike.analysis.link.definition import Timeline
from pqike.analysis.spec.profile import load_profile
from pqike.errors import InputError

EXPECTED = Timeline(3, (0, 1, 2), (25, 40.5, 30), (0, 2.5, 100))


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("traces") / "link.csv"

    def load_text(text):
        path.write_bytes(text.encode())
        return load_profile(str(path)).downlink.hops[0].timeline

    return load_text


@pytest.mark.parametrize(
    "text",
    [
        "time_s,delay_ms,loss_pct\n0,25,0\n1,40.5,2.5\n2,30,100\n",
        "\ufeffMy link\r\n\r\nTime (s);Delay (ms);Loss [%]\r\n"
        "10;25;0\r\n11;40,5;2,5\r\n;;\r\n12;30;100",
        "loss\tnote\tdelay\ttime\n0%\ta\t25 ms\t0s\n2.5 %\tb\t0.0405s\t1000ms\n100%\tc\t30ms\t2s",
        'timestamp,delay_ms,loss %\n2026-03-01T10:00:00Z,25,0\n2026-03-01T10:00:01Z,"40,5",2.5%\n'
        "2026-03-01T10:00:02Z,3E+01,100",
    ],
)
def test_traces_as_people_save_them(load, text):
    assert load(text) == EXPECTED


def test_a_round_trip_is_shared_between_the_directions(load):
    steps = load("time_s,rtt_ms,loss_pct\n0,50,19\n1,80,0")
    assert steps.delays_ms == (25, 40)
    assert steps.losses_pct == pytest.approx((10, 0))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time_s,delay_ms,loss\n0,25,0.02\n1,25,0", "line 2: loss is 0.02, which is ambiguous"),
        ("time,delay,loss\n0,25,0\n1,25,0", "delay is 25, but it needs a unit.*in the header"),
        ("time_s,delay_ms,loss_pct\n0,25,5,1\n1,25,0", "more fields.*decimal comma"),
        ("time_s,delay_ms,loss_pct\n1,25,0\n1,25,0", "line 3: its time is not later"),
        ("time_s,delay_ms,loss_pct\n0,,50\n1,25,0", "line 2: delay is empty, but only a row with"),
        ("time_s,delay_ms,rtt_ms,loss_pct\n", "two columns for one quantity"),
        ("time_s,delay_ms\n0,1\n1,1", "no column loss"),
        ("time_s,delay_ms,loss_pct\n0,25,0", "at least two rows"),
        ("time_s;delay_ms;loss_pct\n0;2,5;0\n1;1.200;0", "1.200, which is ambiguous"),
        ("time_s,delay_ms,loss_pct\n#N/A,25,0\n1,25,0\n2,25,0", "time is #N/A"),
        ("0,25,0\n1,25,0", "needs a header"),
    ],
)
def test_bad_traces_name_the_cause(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


@given(st.from_regex(r'([0-9]{1,2}|[,;\n\n."-]|ms|%|e9|2026-01-0){0,30}', fullmatch=True))
def test_any_rows_give_a_sound_timeline_or_a_clear_error(load, rows):
    with contextlib.suppress(InputError):
        steps = load("time_s,delay_ms,loss_pct\n0,1,1\n" + rows)
        assert steps.period_s > steps.starts_s[-1]
        assert 0 <= steps.at(12.3)[1] <= 100

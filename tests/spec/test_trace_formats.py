"""Other programs' output as traces. Each sample is built in the layout of the real program."""

import contextlib
import gzip
import json
import random
from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqike.analysis.model.shape import Shape
from pqike.analysis.model.timing import setup_time
from pqike.analysis.spec import trace
from pqike.analysis.spec.profile import load_profile
from pqike.analysis.spec.settings import Settings
from pqike.errors import InputError

# Probes are lost at the start, in the middle and at the end.
RTTS = [None, 40, 60, None, 50, 44, None, None, 48, None]
DELAYS = (20, 20, 30, 30, 25, 22, 22, 22, 24, 24)
LOSSES = (100, 0, 0, 100, 0, 0, 100, 100, 0, 100)

LINUX = "PING 192.0.2.1 (192.0.2.1) 56(84) bytes of data."
BSD = "PING 192.0.2.1 (192.0.2.1): 56 data bytes"
REPLY = "64 bytes from 192.0.2.1: icmp_seq={n} ttl=57 time={rtt} ms"
TITLE = "\n--- 192.0.2.1 ping statistics ---\n"
LINUX_TOTALS = TITLE + "{sent} packets transmitted, {got} received, 50% packet loss, time {ms}ms"
BSD_TOTALS = TITLE + "{sent} packets transmitted, {got} packets received, 50.0% packet loss"
WINDOWS = "\nPinging 192.0.2.1 with 32 bytes of data:"
WINDOWS_REPLY = "Reply from 192.0.2.1: bytes=32 time={rtt}ms TTL=57"
WINDOWS_TOTALS = (
    "\nPing statistics for 192.0.2.1:\n    Packets: Sent = 10, Received = 5, Lost = 5 (50% loss),\n"
    "Approximate round trip times in milli-seconds:\n"
    "    Minimum = 40ms, Maximum = 60ms, Average = 48ms\nControl-C\n^C"
)
DISH = "datetimestamp_utc,pop_ping_drop_rate,pop_ping_latency_ms,downlink_throughput_bps"
IRTT = "[Connecting] connecting to 192.0.2.1\n[192.0.2.1:2112] [Connected] connection established"
IRTT_TOTALS = (
    "                duration: {ms}ms (wait 0s)\n   packets sent/received: {sent}/{got} (50% loss)"
)


def output(head, reply, lost="", tail="", first=1, rtts=RTTS, each_s=1):
    lines = [head]
    for count, rtt in enumerate(rtts):
        values = {
            "n": (first + count) % 65536,
            "count": count,
            "rtt": rtt,
            "unix": f"{1790000000 + count * each_s + (rtt or 0) / 1000:.6f}",
            "date": datetime(2026, 3, 1, 23, 59, 55) + timedelta(seconds=count * each_s),
        }
        values["received"] = values["date"] + timedelta(milliseconds=rtt or 0)
        lines.append((lost if rtt is None else reply).format(**values))
    got, ms = sum(rtt is not None for rtt in rtts), round((len(rtts) - 1) * each_s * 1000)
    return "\n".join([*filter(None, lines), tail.format(sent=len(rtts), got=got, ms=ms)])


def irtt_json(trips, interval_s=1):
    """Each trip is the delays up and down, or irtt's word for a loss."""

    def trip(number, fate):
        if isinstance(fate, str):
            return {"seqno": number, "lost": fate, "delay": {}}
        up, down = (round(ms * 1e6) for ms in fate)
        delay = {"receive": down, "rtt": up + down, "send": up}
        return {"seqno": number, "lost": "false", "delay": delay}

    document = {
        "version": {"irtt": "0.9.0", "protocol": 1, "json_format": 1},
        "config": {"params": {"interval": round(interval_s * 1e9)}},
        "round_trips": [trip(*pair) for pair in enumerate(trips)],
    }
    return json.dumps(document, indent=4)


DATE = "{date:%Y-%m-%dT%H:%M:%S}"
SAMPLES = {
    "linux": output(LINUX, REPLY, tail=LINUX_TOTALS),
    "linux -D -O": output(LINUX, "[{unix}] " + REPLY, "[{unix}] no answer yet for icmp_seq={n}"),
    "unreachable": output(LINUX, REPLY, "From 192.0.2.9 icmp_seq={n} Destination Host Unreachable"),
    "duplicates": output(LINUX, REPLY + "\n" + REPLY + " (DUP!)", tail=LINUX_TOTALS),
    "without its header": output("", REPLY, tail=LINUX_TOTALS),
    "ipv6": output(
        "PING 2001:db8::1(2001:db8::1) 56 data bytes",
        "64 bytes from 2001:db8:10:20:30::1: icmp_seq={n} ttl=57 time={rtt}.0 ms",
        tail=LINUX_TOTALS,
    ),
    "german": output(
        "PING 192.0.2.1 (192.0.2.1) 56(84) Bytes an Daten.",
        "64 Bytes von 192.0.2.1: icmp_seq={n} ttl=57 Zeit={rtt},0 ms",
        tail=TITLE + "{sent} Pakete übertragen, {got} empfangen, 50% Paketverlust, Zeit {ms}ms",
    ),
    "macos": output(BSD, "{received:%T.%f} " + REPLY, "Request timeout for icmp_seq {n}", first=0),
    "ping6": output(
        "PING6(56=40+8+8 bytes) 2001:db8::2 --> 2001:db8::1",
        "16 bytes from 2001:db8::1, icmp_seq={n} hlim=57 time={rtt}.000 ms",
        tail=BSD_TOTALS,
        first=0,
    ),
    "busybox": output(BSD, REPLY.replace("icmp_", ""), tail=BSD_TOTALS, first=0),
    "windows": output(
        WINDOWS,
        WINDOWS_REPLY,
        "Reply from 192.0.2.9: Destination host unreachable.",
        WINDOWS_TOTALS,
    ),
    "windows ipv6": output(WINDOWS, "Reply from 2001:db8::1: time={rtt}ms ", "General failure."),
    "windows with times": output(WINDOWS, "{date} - " + WINDOWS_REPLY, "{date} - General failure."),
    "french windows": output(
        "Envoi d'une requête 'Ping'  192.0.2.1 avec 32 octets de données\xa0:",
        "Réponse de 192.0.2.1\xa0: octets=32 temps={rtt} ms TTL=57",
        "Réponse de 192.0.2.9\xa0: Impossible de joindre l'hôte de destination.",
    ),
    "dish": output(DISH, DATE + ",0.0,{rtt},81000.0", DATE + ",1.0,,0.0"),
    "dish without a header": output(
        "", DATE + ",0.0,{rtt},1.0,2.0,,,,45.5", DATE + ",1.0,,0,0,,,,9"
    ),
    "dish with spare headings": output(
        DISH.replace("utc,", "utc,samples,end_counter,"), DATE + ",0,{rtt},1", DATE + ",1,,0"
    ),
    "dish status": output(
        "datetimestamp_utc,state,pop_ping_drop_rate,uplink_throughput_bps,pop_ping_latency_ms",
        DATE + ",CONNECTED,0.0,5.0,{rtt}",
        DATE + ",OBSTRUCTED,1.0,5.0,-1.0",
    ),
    "dish from a spreadsheet": output(
        DISH.replace(",", ";"), "{date};0;{rtt},0;81000", "{date};1;;0"
    ),
    "irtt": irtt_json(["true" if rtt is None else (rtt / 2, rtt / 2) for rtt in RTTS]),
    "irtt text": output(IRTT, "seq={n} rtt={rtt}ms ipdv=n/a", tail=IRTT_TOTALS, first=0),
    "no rtt": output("time_s,rtt_ms,loss_pct", "{count},{rtt},0", "{count},,100"),
    "no time either": output("time_s,rtt_ms,loss_pct", "{count},{rtt},0", ",,100"),
    "no loss column": output("time_s,rtt_ms", "{count},{rtt}", "{count},NaN"),
}


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("traces")

    def load_content(content, name="link.txt", profile=""):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        (folder / "link.yaml").write_text(f"trace: {name}\n{profile}")
        return load_profile(str(folder / ("link.yaml" if profile else name)))

    return load_content


def steps(profile, direction=0):
    return profile.directions[direction].hops[0].timeline


@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_gives_the_same_link(load, name):
    text = SAMPLES[name]
    from_windows = text.replace("\n", "\r\n").encode("cp850")
    for profile in (
        load(text),
        load(from_windows),
        load(gzip.compress(text.encode()), "link.a.gz"),
    ):
        assert (profile.name, profile.uplink) == ("link", profile.downlink)
        assert vars(steps(profile)) == {
            "period_s": 10,
            "starts_s": tuple(range(10)),
            "delays_ms": DELAYS,
            "losses_pct": LOSSES,
        }


@pytest.mark.parametrize(
    ("text", "profile"),
    [
        (output(LINUX, REPLY, tail=LINUX_TOTALS, each_s=0.2), ""),
        (output(LINUX, "[{unix}] " + REPLY, "no answer yet for icmp_seq={n}", each_s=0.2), ""),
        (output(IRTT, "seq={n} rtt={rtt}ms", tail=IRTT_TOTALS, first=0, each_s=0.2), ""),
        (SAMPLES["busybox"], "interval: 200ms"),
    ],
)
def test_the_time_between_probes(load, text, profile):
    assert steps(load(text, profile=profile)).period_s == 2


def test_a_late_reply_is_a_delay_and_no_loss(load):
    replies = [REPLY.format(n=n, rtt=rtt) for n, rtt in ((1, 40), (3, 40), (2, 1500))]
    late = steps(load("\n".join([LINUX, replies[0], "no answer yet for icmp_seq=2", *replies[1:]])))
    assert (late.delays_ms, late.losses_pct) == ((20, 750, 20), (0, 0, 0))


def test_a_reply_after_minutes_is_a_loss(load):
    assert steps(load(output(BSD, REPLY, first=0, rtts=[40, 300_000]))).losses_pct == (0, 100)


def test_sequence_numbers_wrap_around(load):
    wrapped = steps(load(output("", REPLY, first=65532)))
    assert wrapped.losses_pct == LOSSES[1:-1]


@pytest.mark.parametrize(
    ("lost", "stamp"), [(40_000, ""), (65_000, "[{unix}] "), (70_000, "[{unix}] ")]
)
def test_an_outage_over_many_sequence_numbers(load, lost, stamp):
    rtts = [40] * 1000 + [None] * lost + [40] * 1000
    long = steps(load(output(LINUX, stamp + REPLY, rtts=rtts, each_s=0.01)))
    assert long.losses_pct == (0,) * 1000 + (100,) * lost + (0,) * 1000


def test_calls_of_ping_follow_each_other(load):
    assert steps(load(SAMPLES["linux"] + "\n" + SAMPLES["busybox"])).losses_pct == LOSSES * 2
    only_replies = output("", REPLY, rtts=[40, None, 40])
    assert steps(load(only_replies * 2)).losses_pct == (0, 100, 0) * 2


def test_windows_waits_for_each_lost_reply(load):
    text = output(WINDOWS, WINDOWS_REPLY, "Request timed out.", WINDOWS_TOTALS)
    assert steps(load(text)).starts_s == (0, 1, 2, 3, 4, 5, 6, 10, 11, 12)
    assert steps(load(text, profile="interval: 1s")) == steps(load(SAMPLES["linux"]))


def test_a_dishs_drop_rate_is_a_fraction_of_round_trips(load):
    dish = steps(load(f"{DISH}\n2026-03-01T10:00:00,0.19,40.5,1\n2026-03-01T10:00:01,0,50,1"))
    assert (dish.delays_ms, dish.losses_pct) == ((20.25, 25), pytest.approx((10, 0)))


def test_a_dishs_polls_may_overlap_or_pause(load):
    header, *rows = SAMPLES["dish"].splitlines()
    hours_later = [row.replace("T00:", "T05:") for row in rows]
    polls = "\n".join([header, *hours_later[:7], header, *hours_later[3:]])
    assert load(polls) == load(SAMPLES["dish"])


def test_irtt_has_each_directions_delay_and_loss(load):
    profile = load(irtt_json([(30, 10), "true_up", "true_down", "true", (32, 12)]), "irtt.json")
    assert [(steps(profile, way).delays_ms, steps(profile, way).losses_pct) for way in (0, 1)] == [
        ((30, 30, 30, 30, 32), (0, 100, 0, 100, 0)),
        ((10, 10, 10, 10, 12), (0, 0, 100, 100, 0)),
    ]


def test_irtts_text_has_units_and_totals_for_each_direction(load):
    profile = load(
        "seq=0 rtt=1m0.5s rd=59.5s sd=1s ipdv=n/a\nDUP! seq=0\n"
        "seq=2 rtt=900µs rd=400µs sd=500µs ipdv=n/a (LATE)\n"
        "   packets sent/received: 3/2 (33.33% loss)\n"
        " server packets received: 3/3 (0.00%/33.33% loss up/down)"
    )
    assert [(steps(profile, way).delays_ms, steps(profile, way).losses_pct) for way in (0, 1)] == [
        ((1000, 1000, 0.5), (0, 0, 0)),
        ((59_500, 59_500, 0.4), (0, 100, 0)),
    ]


def test_clocks_that_differ_leave_half_the_round_trip(load):
    profile = load(irtt_json([(530, -490), (532, -488)]))
    assert steps(profile, 0).delays_ms == steps(profile, 1).delays_ms == (20, 22)


@pytest.mark.parametrize("each_s", [0.01, 1])
def test_an_exchange_is_lost_as_often_as_a_probe(load, each_s):
    """Even where a reply travels during a later probe's step."""
    rng = random.Random(1)
    rtts = [None if rng.random() < 0.1 else rng.randint(1100, 1300) for _ in range(3000)]
    profile = load(output(LINUX, REPLY, tail=LINUX_TOTALS, rtts=rtts, each_s=each_s))
    time = setup_time([Shape((200,), (200,))], profile, Settings())
    assert time.retransmit == pytest.approx(rtts.count(None) / len(rtts), abs=0.002)


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (output(LINUX, "", tail=LINUX_TOTALS), "a.txt", "counted 5 replies, but 0 are listed"),
        (output(LINUX, "", tail=LINUX_TOTALS, rtts=[None] * 3), "a.txt", "every probe was lost"),
        (output(LINUX, REPLY, rtts=[40]), "a.txt", "at least two"),
        (SAMPLES["windows"].encode("utf-16"), "a.txt", "save it as UTF-8"),
        (SAMPLES["irtt"][:-50], "a.json", "not irtt's whole JSON"),
        (SAMPLES["irtt"].replace('"true"', '"yes"'), "a.json", "round_trips.0.lost"),
        (gzip.compress(SAMPLES["irtt"].encode())[:-20], "a.json.gz", "not a whole gzip file"),
        (SAMPLES["irtt text"] * 2, "a.txt", "seq=1 comes twice"),
        (IRTT, "a.txt", "without -q"),
        (IRTT + "\nseq=999999999 rtt=1ms", "a.txt", "limit of 1,000,000"),
        (SAMPLES["dish"].replace(",1.0,", ",5,"), "a.csv", "line 2: .* a fraction from 0 to 1"),
        ("time_s,rtt_ms,loss_pct\n0,9,0\n,9,0\n2,9,0", "a.csv", "line 3: time is empty"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_files_name_the_cause(load, content, name, message):
    with pytest.raises(InputError, match=message):
        load(content, name)


def test_too_many_rows_are_refused_before_any_is_read(load):
    with pytest.raises(InputError, match="limit of 1,000,000 rows"):
        load("time_s,delay_ms,loss_pct\n" + "x\n" * 2_100_000)


def test_a_day_is_read_once_for_both_directions(load, monkeypatch):
    reads, read = [], trace._read
    monkeypatch.setattr(trace, "_read", lambda *given: reads.append(given) or read(*given))
    day = load(output(LINUX, REPLY, tail=LINUX_TOTALS, rtts=RTTS * 8640))
    assert (steps(day).period_s, day.downlink.loss_pct, len(reads)) == (86_400, 50, 1)


def test_a_profile_may_still_have_any_name(load):
    assert load('{"delay": "5ms"}', "link.json").uplink.delay_ms == 5


@given(st.sampled_from(list(SAMPLES)), st.randoms(use_true_random=False))
def test_a_damaged_file_gives_a_sound_link_or_a_clear_error(load, name, rng):
    text = SAMPLES[name]
    for _ in range(rng.randint(1, 5)):
        at, new = (
            rng.randrange(len(text)),
            rng.choice(["", "0", "99999", "-", "\n", ",", "nan", "é"]),
        )
        text = text[:at] + new + text[at + rng.choice([0, 1, 30]) :]
    with contextlib.suppress(InputError):
        for path in load(text, "link.csv").directions:
            assert 0 <= path.loss_pct <= 100
            assert 0 <= path.delay_ms <= 60_000


@pytest.mark.parametrize("heading", ["Loss%", "packet_loss_pct", "Packet loss (%)"])
def test_other_headings_of_the_loss(load, heading):
    rows = "\n0,20,5\n1,,100\n2,20,7"
    assert steps(load(f"time_s,delay_ms,{heading}{rows}")).losses_pct == (5, 100, 7)


@pytest.mark.parametrize("heading", ["drop_pct", "lost", "avgLoss"])
def test_a_loss_under_an_unknown_heading_is_not_passed_over(load, heading):
    with pytest.raises(InputError, match=f"rename {heading}"):
        load(f"time_s,rtt_ms,{heading}\n0,40,5\n1,,100\n2,40,7")


def test_windows_time_outs_count_without_a_header_before_them(load):
    reply, lost = WINDOWS_REPLY.format(rtt=40), "Zeitlimit erreicht."
    interim = WINDOWS_TOTALS.replace("Control-C\n^C", "Control-Break")
    text = "\n".join([lost, reply, interim, lost, lost, reply, WINDOWS_TOTALS, "Done."])
    assert steps(load(text)).losses_pct == (100, 0, 100, 100, 0)
    assert steps(load(f"A title.{WINDOWS}\n{reply}\n{reply}")).losses_pct == (0, 0)


def test_two_pings_into_one_file_are_refused(load):
    replies = [REPLY.format(n=n, rtt=rtt) for n in (1, 2, 3) for rtt in (40, 600)]
    with pytest.raises(InputError, match="line 4: probe 1 is answered twice"):
        load("\n".join([LINUX, LINUX, *replies]))


def test_a_dishs_times_without_their_seconds_are_refused(load):
    rows = [f"2026-03-01 10:0{minute},{drop},40,1" for minute in (0, 1) for drop in (1, 1, 0)]
    with pytest.raises(InputError, match="lost their seconds"):
        load("\n".join([DISH, *rows]))

import contextlib
import json
from dataclasses import asdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqike.analysis.link.definition import Direction, Profile
from pqike.analysis.spec.netem import netem_arguments, parse_netem
from pqike.analysis.spec.profile import load_profile, shipped_profiles
from pqike.errors import InputError

LEO = Direction.plain(delay_ms=50, loss_pct=2)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("profiles") / "my-link.yaml"

    def load_text(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_profile(str(path))

    return load_text


@pytest.mark.parametrize(
    ("family", "delay"), [("ground", 0), ("leo", 50), ("meo", 100), ("geo", 300)]
)
@pytest.mark.parametrize("loss", [0, 1, 2, 5])
def test_shipped_families(family, delay, loss):
    profile = load_profile(f"{family}-{loss}pct")
    assert profile.uplink == profile.downlink == Direction.plain(delay_ms=delay, loss_pct=loss)


@pytest.mark.parametrize(
    "content",
    [
        "delay: 50 ms\nloss: 2 %",
        "delay: 0.05s\nloss: 2,0%\n",
        "\ufeffDelay: '50MS'\r\nLoss: 2%  # measured\r\n",
        "delay: 50000us\nloss: 2%\njitter: 0",
        "delay: 50\u00a0ms\nloss: 2%",
        "delay: 50ms\nloss: 2%\n".encode("utf-16"),
    ],
)
def test_files_as_people_type_them(load, content):
    assert load(content).uplink == load(content).downlink == LEO


@pytest.mark.parametrize("rate", ["10Mbit", "10 Mbit/s", "10mbps", "10000 kbit", "0,01Gbit"])
def test_rates(load, rate):
    assert load(f"rate: {rate}").uplink.rate_kbit == 10_000


def test_hops_are_crossed_in_reverse_on_the_way_back(load):
    profile = load("hops:\n- {delay: 5ms, loss: 10%}\n- {delay: 7ms, downlink: {loss: 10%}}")
    assert [hop.delay_ms for hop in profile.downlink.hops] == [7, 5]
    assert (profile.uplink.loss_pct, profile.downlink.loss_pct) == (10, 19)


def test_outages_that_coincide_count_once(load):
    hop = "- {period: 10s, timeline: [{at: %ds, lasts: 1s, loss: 100%%}]}\n"
    assert load("hops:\n" + hop % 2 + hop % 2).uplink.loss_pct == pytest.approx(10)
    assert load("hops:\n" + hop % 2 + hop % 5).uplink.loss_pct == pytest.approx(20)


def test_a_timeline_returns_to_the_base_values_and_repeats():
    steps = load_profile("starlink").uplink.hops[0].timeline
    assert [steps.at(time_s)[0] for time_s in (0, 0.1, 0.2, 14.9, 15.1)] == [45, 45, 25, 25, 45]


def test_shipped_profiles_name_their_source_and_survive_json():
    for profile in map(load_profile, shipped_profiles()):
        assert profile.name.startswith(("ground-", "leo-", "meo-", "geo-")) or profile.source
        assert bool(profile.source) == bool(profile.assumptions)
        assert Profile.from_dict(json.loads(json.dumps(asdict(profile)))) == profile


def test_netem_arguments_round_trip():
    given = "delay 5ms 1ms loss gemodel 1% 25% reorder 2% duplicate 3% corrupt 4% rate 88000bit"
    path = parse_netem(given).uplink
    assert (path.hops[0].burst_packets, path.rate_kbit) == (4, 88)
    assert netem_arguments(path) == f"limit 1000000 {given} -14"


def test_a_direction_overrides_only_what_it_names(load):
    profile = load("delay: 50ms\nloss: 2%\nuplink:\n  loss: 0%\ndownlink:\n  delay: 70ms")
    assert profile.uplink == Direction.plain(delay_ms=50)
    assert profile.downlink == Direction.plain(delay_ms=70, loss_pct=2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("loss: 120%", "my-link.yaml: loss is 120%, but it must be between 0% and 100%"),
        ("delay: 50", "delay is 50, but it needs a unit, such as 50ms"),
        ("delay: -5ms", "between 0ms and"),
        ("loss: 0.02", "ambiguous; write 2% or 0.02%"),
        ("delay: 1,200ms", "ambiguous; write 1200ms or 1.200ms"),
        ("dealy: 50ms", "unknown key 'dealy'; the nearest valid one is 'delay'"),
        ("uplink:\n  los: 1%", "'los'.*'loss'"),
        ("uplink:\n  loss: 101%", "uplink.loss is 101%"),
        ("loss: 1%\nloss: 2%", "line 2: loss is given twice"),
        ("loss: 1%\nLoss: 2%", "loss is given twice"),
        ("delay: 5ms\njitter: 9ms", "jitter is 9ms, but it must be at most the delay"),
        ("description: only", "it describes no link"),
        ("rate: 10", "rate is 10, but it needs a unit"),
        ("rate: 10MB/s", "may mean bytes"),
        ("queue: 10", "queue needs a rate"),
        ("reorder: 1%", "needs a delay"),
        ("loss: 90%\nburst: 2", "bursts of 2 packets cannot give a loss of 90%"),
        ("mtu: 9216", "mtu is 9216, but it must be less than or equal to 9000"),
        ("rate: 1Mbit\nqueue: 2000000", "queue is 2000000, but"),
        ("delay: 5ms\ninterval: 1s", "there is no trace"),
        ("delay: 5ms\nhops: [{loss: 1%}]", "with hops, delay belongs inside a hop"),
        ("timeline: [{at: 2s, lasts: 1s, loss: 5%}]", "needs a period.*3s or more"),
        ("period: 9s\ntimeline: [{at: 2s, loss: 5%}]", "timeline.lasts is missing"),
        ("period: 9s\ntimeline: [{at: 2s, lasts: 2s}, {at: 3s, lasts: 1s}]", "overlaps"),
        ("period: 9s\ntimeline: [{at: 0, lasts: 2s}]\nuplink: {period: 5s}", "need one period"),
        ("trace: absent.csv", "trace absent.csv: No such file"),
        ("delay:50ms", "space after the colon"),
        ("loss:", "loss is empty"),
        ("loss: [1%, 2%]", "loss is a list"),
        ("loss: 1%\n\tdelay: 5ms", "line 2 is not valid YAML"),
        ("# nothing", "it is empty"),
        (b"description: caf\xe9", "save it as UTF-8"),
        ("[" * 5000, "nested too deeply|not valid YAML"),
        ("#" * 300_000, "larger than the limit"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_files_name_the_cause(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


@pytest.mark.parametrize(
    "arguments",
    ["delay 50ms loss 2%", "loss random 2% latency 50msec", "netem delay 50 ms 0ms loss 2 %"],
)
def test_netem_arguments(arguments):
    assert parse_netem(arguments).uplink == parse_netem(arguments).downlink == LEO


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("delay 50", "needs a unit"),
        ("dealy 50ms", "'dealy'.*'delay'"),
        ("delay", "no value"),
        ("loss 2% 25%", "correlation"),
        ("delay 5ms 1ms distribution normal", "distribution is not supported"),
        ("rate 10mbps", "means bytes"),
        ("loss 1% loss 2%", "twice"),
        ("", "empty"),
    ],
)
def test_bad_netem_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        parse_netem(arguments)


@given(st.decimals(0, 1000, places=3), st.decimals(0, 100, places=2))
def test_a_file_and_netem_arguments_agree(load, delay, loss):
    expected = Direction.plain(delay_ms=float(delay), loss_pct=float(loss))
    assert load(f"delay: {delay}ms\nloss: {loss}%").uplink == expected
    assert parse_netem(f"delay {delay / 1000:f}s loss {loss}%").downlink == expected


_PIECES = r"(delay|loss|jitter|uplink|: |\n| |  |[0-9.,]|ms|%|[-&*!\[\]{}?'])"


@given(st.binary(max_size=60) | st.from_regex(_PIECES + "{0,20}", fullmatch=True))
def test_any_input_is_a_sound_profile_or_a_clear_error(load, content):
    for parse in (load, lambda text: parse_netem(str(text))):
        with contextlib.suppress(InputError):
            link = parse(content).uplink
            assert 0 <= link.loss_pct <= 100
            assert 0 <= link.jitter_ms <= link.delay_ms

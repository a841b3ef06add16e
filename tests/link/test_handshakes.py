"""Real handshakes on links with state, against `--serial` and against the model."""

from dataclasses import asdict

import pytest

from pqike.analysis.link.definition import CLEAN
from pqike.analysis.model.prediction import predict
from pqike.harness.lane import topology
from pqike.harness.lane.choose import prepare_runtime
from pqike.harness.lane.topology import SIDES
from pqike.harness.run.measurement import Measurement
from tests.link import profiles
from tests.support import SHORT_TIMERS, bench, experiment, handshakes, outcomes, tshark

HYBRID = "x25519+mlkem1024/mldsa44"


def both_ways(tmp_path, suite, **options):
    for name in ("concurrent", "serial"):
        (tmp_path / name).mkdir()
        results = bench(tmp_path / name, suite, serial=name == "serial", **options)
        assert [(c["verdict"], c["model_check"]) for c in results.cells] == [("valid", "agrees")]
        yield handshakes(results)


def test_on_narrowband_each_handshake_has_the_link_to_itself(tmp_path):
    predicted = predict(experiment(HYBRID, profiles=["narrowband"]).cells[0]).time.mean_ms
    for rows in both_ways(tmp_path, HYBRID, profiles=["narrowband"], n=4):
        assert [row["network_ms"] for row in rows] == pytest.approx([predicted] * 4, rel=0.01)


def test_with_bursts_concurrent_and_serial_runs_lose_the_same_packets(tmp_path):
    settings = [*SHORT_TIMERS, "retransmit_tries=2"]
    runs = both_ways(
        tmp_path, "x25519/ed25519", netem="loss gemodel 5% 40%", settings=settings, n=60
    )
    concurrent, serial = ([(row["outcome"], row["retransmits"]) for row in rows] for rows in runs)
    assert concurrent == serial
    assert any(retransmits for _, retransmits in serial)


def test_the_model_covers_every_impairment(tmp_path):
    paths = profiles.write(tmp_path, profiles.FOR_NETEM_TOO | profiles.FOR_THE_FORWARDER)
    settings = [
        "retransmit_timeout=0.4",
        "retransmit_base=1.2",
        "fragment_size=1280",
        "ipv6=no,yes",
    ]
    results = bench(tmp_path, HYBRID, profiles=paths, settings=settings, n=150)
    assert [(c["profile"], c["verdict_detail"], c["model_check"]) for c in results.cells] == [
        (path.stem, None, "agrees") for path in paths for _ in range(2)
    ]


def test_a_nat_adds_the_marker_without_mobike(tmp_path):
    settings = ["mobike=no", "cipher=aes256gcm16", "ipv6=no,yes"]
    results = bench(tmp_path, HYBRID, profiles=["leo-nat"], settings=settings, n=3)
    assert [(c["established"], c["model_check"]) for c in results.cells] == [(3, "agrees")] * 2
    ports = tshark(results.path / "captures" / f"{results.cells[0]['cell_id']}.pcap", "udp.dstport")
    assert {port for (port,) in ports} == {"500", "4500"}


def test_jumbo_frames_are_measured_and_captured_whole(tmp_path, runtime):
    links = {
        "jumbo": "mtu: 9000\nip_fragments: drop",
        "uneven": "uplink: {mtu: 4000}",
        "usual": "loss: 0%",
    }
    selection = "x25519+mlkem768/mldsa65", "loss 0%", ["fragment_size=9000", "ipv6=no,yes"]
    new_runtime = prepare_runtime(runtime, experiment(*selection).cells)
    paths = profiles.write(tmp_path, links)
    results = bench(tmp_path, *selection, n=3, profiles=paths, runtime=new_runtime)
    assert [(c["established"], c["model_check"]) for c in results.cells] == [(3, "agrees")] * 6
    auth = {
        (row["profile"], row["request_packets"], row["response_packets"])
        for row in results.of_finished_cells("fragments.csv")
        if row["exchange"] == "IKE_AUTH"
    }
    assert auth == {("jumbo", 2, 2), ("uneven", 4, 8), ("usual", 8, 8)}
    jumbo = next(cell for cell in results.cells if cell["profile"] == "jumbo")
    frames = tshark(results.path / "captures" / f"{jumbo['cell_id']}.pcap", "frame.cap_len")
    assert 8950 < max(int(size) for (size,) in frames) <= 9014


def test_a_jumbo_path_can_be_a_black_hole(tmp_path):
    paths = profiles.write(tmp_path, {"tunnel": "mtu: 8500\ntoo_big: black-hole"})
    settings = ["fragment_size=9000,8500"]
    results = bench(tmp_path, "x25519/mldsa65", profiles=paths, settings=settings, n=3)
    assert outcomes(results) == {"mtu-black-hole": 1, "established": 3}
    assert [cell["model_check"] for cell in results.cells] == ["agrees"] * 2


def test_a_black_hole_is_named_and_a_smaller_fragment_size_cures_it(tmp_path):
    results = bench(
        tmp_path,
        HYBRID,
        profiles=["mtu-1280-black-hole"],
        settings=["fragment_size=1480,1280"],
        n=3,
    )
    assert outcomes(results) == {"mtu-black-hole": 1, "established": 3}
    assert [cell["model_check"] for cell in results.cells] == ["agrees"] * 2


@pytest.mark.parametrize("suite", [HYBRID, "mlkem1024/ed25519"])
@pytest.mark.parametrize("ipv6", [False, True])
def test_every_handshake_pays_for_the_path_mtu_as_behind_a_real_router(
    tmp_path, monkeypatch, suite, ipv6
):
    settings = ["retransmit_timeout=0.3", f"ipv6={ipv6}"]
    emulated = bench(tmp_path, suite, profiles=["mtu-1280"], settings=settings, n=5)
    assert emulated.cells[0]["model_check"] == "agrees"

    start_paced = Measurement.start_paced

    async def behind_a_router(self, *arguments, **options):
        """The sidecar's kernel routes, and sends real ICMP errors to peers that know no MTU."""
        await self.lane.address(ipv6, forwarder=False)
        routes = [f"route replace {s.address(ipv6)} dev {s.role} mtu lock 1280" for s in SIDES]
        await self.lane.link.call("configure", tool="ip", commands=routes)
        await self.lane.link.call(
            "begin", profile=asdict(CLEAN), seed="", forward=False, nat=[], small_buffer=0
        )
        await start_paced(self, *arguments, **options)

    monkeypatch.setattr(Measurement, "start_paced", behind_a_router)
    (tmp_path / "real").mkdir()
    (real,) = handshakes(bench(tmp_path / "real", suite, settings=settings))
    assert real["outcome"] == "established"
    assert [row["retransmits"] for row in handshakes(emulated)] == [real["retransmits"]] * 5


def test_handshakes_do_not_spoil_each_others_ip_reassembly(tmp_path, runtime):
    """Behind the rate, the 11 IP fragments of one IKE_SA_INIT arrive among hundreds of others."""
    selection = "frodo976aes/ed25519", "rate 200kbit loss 5%"
    settings = ["retransmit_timeout=2", "retransmit_base=1", "retransmit_tries=1", "ipv6=no,yes"]
    new_runtime = prepare_runtime(runtime, experiment(*selection, settings).cells)
    results = bench(tmp_path, *selection, settings, n=400, runtime=new_runtime)
    assert [(c["verdict"], c["model_check"]) for c in results.cells] == [("valid", "agrees")] * 2


def test_with_the_kernels_defaults_that_is_a_fault(tmp_path, monkeypatch):
    monkeypatch.setattr(topology, "sysctls", lambda *_, **__: {})
    settings = ["retransmit_timeout=2", "retransmit_tries=0"]
    results = bench(tmp_path, "frodo976aes/ed25519", "rate 200kbit", settings, n=100)
    assert results.run["repeats"][0]["fault"] == "socket-drops"


def test_a_peers_work_is_measured_while_repeated_requests_keep_arriving(tmp_path):
    settings = ["retransmit_timeout=0.05", "retransmit_base=1", "retransmit_tries=60"]
    # Paced, a repeated cell of so costly a suite would take minutes.
    results = bench(tmp_path, "x25519/sphincs192s", settings=settings, n=3, serial=True)
    (cell,) = results.cells
    assert cell["retransmitted"] == 3
    assert cell["mean_responder_ms"] > cell["responder_cpu_ms"] / 2

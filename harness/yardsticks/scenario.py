"""`pqike scenario yardsticks`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from pqike.analysis.link.definition import CLEAN
from pqike.analysis.model.prediction import cpu_ms
from pqike.analysis.results import statistics
from pqike.analysis.results.handshakes import Evidence
from pqike.analysis.results.trials import Outcome, Trial
from pqike.analysis.results.verdict import Fault
from pqike.analysis.spec.catalogue import SIGNATURES, KeyExchange, Signature
from pqike.analysis.spec.cell import Cell
from pqike.analysis.spec.chain import SAME
from pqike.analysis.spec.suite import parse_suite
from pqike.errors import InputError
from pqike.harness.lane.topology import RESPONDER, SECOND_GATEWAY, SIDES
from pqike.harness.scenarios.scenario import Scenario, as_case, in_series, round_trip_ms
from pqike.harness.scenarios.stage import Stage
from pqike.harness.yardsticks import BROKEN
from pqike.harness.yardsticks.circuit import RELAYS
from pqike.harness.yardsticks.serving import PATIENCE_S

# The payloads of Kwon and Yoon, each with the scheme that it stands for.
_PAPER_PAYLOADS = {858: "falcon512", 2588: "mldsa44"}
_WINDOWS = (1, 10)
_STEPS = ("connect", *RELAYS, "http")
_LEAST_INTERVAL_MS = 12
_MOST_KEY_BYTES = 65_535
_STALL_MS = 3
# For a lost SYN (RFC 6298, section 2.1).
_TCP_TIMEOUT_MS = 1000


def _kem(row: KeyExchange) -> tuple[str, str | int]:
    if row.liboqs and row.initiator_bytes <= _MOST_KEY_BYTES:
        return "liboqs", row.liboqs
    if row.name == "x25519" or row.name in ("ecp256", "ecp384", "ecp521"):
        return "dh", int(row.name[3:]) if row.name != "x25519" else 0
    raise InputError(f"the yardsticks do not run {row.name}")


def _signer(row: Signature) -> tuple[str, str | int]:
    classical = row.pki_type in ("rsa", "ecdsa", "ed25519") and not row.pss
    if row.name not in SIGNATURES or not (row.liboqs or classical):
        raise InputError(f"the yardsticks do not run {row.name}")
    return ("liboqs", row.liboqs) if row.liboqs else (row.pki_type, row.pki_bits)


def _cases(cell: Cell, tcp: dict[str, Any]) -> Iterator[Cell]:
    def fixed(suite: str, name: str, algorithms: str, **values: float | str) -> Cell:
        return as_case(replace(cell, suite=parse_suite(suite)), name, algorithms, **values)

    signature = cell.suite.signature.name
    yield as_case(cell, "ikev2")
    yield as_case(cell, "one-round-kem")
    yield as_case(cell, "one-round-kem", session="resumed")
    yield fixed("ecp256/ecdsa256", "one-round-kem", "")
    yield fixed("x25519/ed25519", "one-round-kem", "rsa2048", session="transport")
    for window in _WINDOWS:
        yield fixed(f"x25519/{signature}", "tcp-cert", signature, window=window, **tcp)
        for size, scheme in _PAPER_PAYLOADS.items():
            yield fixed(f"x25519/{scheme}", "tcp-cert", scheme, window=window, size=size, **tcp)
    yield fixed(f"x25519/{signature}", "tcp-cert", signature, window=1, station="second", **tcp)
    yield fixed("kyber512/ed25519", "pq-ntor", "kyber512")
    yield fixed("x25519/ed25519", "ntor", "x25519")


def _cells(cell: Cell, hops: list[int], data_loss_only: bool) -> Iterator[Cell]:
    _ = _signer(cell.suite.signature), list(map(_kem, cell.suite.key_exchanges))
    if cell.settings.certs or cell.settings.chain != SAME:
        raise InputError("the yardsticks take no chain but the default one")
    for count in hops:
        cases = _cases(in_series(cell, count), {"loss": "data"} if data_loss_only else {})
        yield from (case for case in cases if not data_loss_only or case.case.name == "tcp-cert")


def _definition(stage: Stage) -> dict[str, Any]:
    cell, case = stage.cell, stage.cell.case
    handshake = {
        "kind": case.get("session") or "signed",
        "kems": list(map(_kem, cell.suite.key_exchanges)),
        "signer": _signer(cell.suite.signature),
    }
    if case.name == "tcp-cert":
        identity = stage.credentials.peers[RESPONDER.role]
        real = {"size": len(identity.leaf), "leaf": identity.leaf, "root": identity.root}
        options = {"size": case["size"]} if case.get("size") else real
        return {"protocol": case.name, "handshake": handshake, **options}
    if case.name != "one-round-kem":
        kind = "ntor" if case.name == "ntor" else "static"
        return {"protocol": "circuit", "handshake": handshake | {"kind": kind}}
    if case.get("session") == "transport":
        handshake |= {"kind": "static", "kems": [("rsa", 2048)]}
    timers = {
        "send_times_ms": cell.settings.send_times_ms(),
        "packet_bytes": cell.settings.fragment_size,
    }
    return {"protocol": case.name, "handshake": handshake, **timers}


async def _trials(stage: Stage, servers: list[Any], timed: bool) -> list[dict[str, Any]]:
    count, slowdown = stage.n if timed else 1, max(stage.cell.settings.slowdowns)
    interval_s = (
        (_LEAST_INTERVAL_MS + 4 * slowdown * cpu_ms(stage.cell.suite))
        / 1000
        * 2 ** (stage.attempt - 1)
    )
    await stage.terminal.call(
        "yardstick", action="start_trials", servers=servers, count=count, interval_s=interval_s
    )
    await stage.wait(count * interval_s)
    if timed:
        stage.pass_turn()
    ended: list[dict[str, Any]] = []

    async def all_ended() -> bool:
        ended.extend(await stage.terminal.call("yardstick", action="trials"))
        stage.report(len(ended))
        return len(ended) == count

    await stage.until(all_ended, max(stage.patience_s, 12 * PATIENCE_S))
    return sorted(ended, key=lambda trial: trial["index"])


def _round_trips(cell: Cell, trials: list[Trial]) -> float | None:
    """Of the median trial, without its cryptography."""
    times = [t.time_ms - t.values["crypto_ms"] if t.time_ms else np.inf for t in trials]
    return float(np.median(times)) / round_trip_ms(cell) if round_trip_ms(cell) else None


def _figures(cell: Cell, trials: list[Trial]) -> dict[str, object]:
    if not (done := [trial for trial in trials if trial.time_ms]):
        return {}
    means = {name: float(np.mean([t.values[name] for t in done])) for name in done[0].values}
    mean_ms = float(np.mean([trial.time_ms or 0 for trial in done]))
    shares = {
        "crypto_pct": 100 * means["crypto_ms"] / mean_ms,
        "round_trips": _round_trips(cell, trials),
    }
    return {**means, **shares}


def _data_loss(evidence: Evidence) -> dict[str, object]:
    hit, transfers = evidence.passages.transfers_that_lost_data()
    share, low, high = (100 * (end or 0) for end in statistics.share(hit, transfers))
    return {"lost_data_pct": share, "lost_data_low_pct": low, "lost_data_high_pct": high}


async def _ikev2(stage: Stage) -> Outcome:
    seen, result = await stage.station.handshakes(stage.cell, stage.attempt)
    crypto = {"crypto_ms": float(np.dot(seen.cpu_ms_each, stage.cell.settings.slowdowns))}
    rows: list[Any] = result.handshakes
    trials = [
        Trial(row["setup_ms"], values=crypto) if row["setup_ms"] else Trial(None, row["outcome"])
        for row in rows
    ]
    return Outcome(trials, _figures(stage.cell, trials), result.faults, evaluated=seen)


def _faults(stage: Stage, trials: list[Trial], warm_up_failure: str | None) -> list[Fault]:
    # No link can cause these.
    broken = [t.outcome for t in trials if t.outcome.startswith((BROKEN, "refused", "keys-differ"))]
    if failure := warm_up_failure or next(iter(broken), None):
        return [Fault("unaccounted", f"a trial failed, but not by the link: {failure}", False)]
    if len(trials) != stage.n:
        return [Fault("unaccounted", f"{len(trials)} of {stage.n} trials ended", False)]
    # Beside a load, waiting for the core is the result.
    late = [t.values["waited_ms"] for t in trials if t.time_ms and not stage.cell.settings.load]
    if late and (median := float(np.median(late))) > _STALL_MS:
        return [
            Fault(
                "scheduling-lag", f"clients waited {median:.1f} ms for a core at the median", True
            )
        ]
    return []


async def _run(stage: Stage) -> Outcome:
    cell, case = stage.cell, stage.cell.case
    if case.name == "ikev2":
        return await _ikev2(stage)
    await stage.enter()
    stations = (RESPONDER, SECOND_GATEWAY)[: 2 if case.get("station") else 1]
    ends, servers = stage.lane.ends[: 1 + len(stations)], []
    for side, end in zip((SIDES[0], *stations), ends, strict=True):
        await end.call("set_sysctls", values={"net.ipv4.tcp_no_metrics_save": "1"})
        mtu = cell.profile.directions[side is not SIDES[0]].sender_mtu
        # The paper's ns-3 acknowledges every segment at once.
        window = f"initcwnd {case.get('window') or 10} quickack 1"
        await stage.ip(end, f"{side.default_route(False, mtu)} {window}")
        slowdown = cell.settings.slowdowns[side is not SIDES[0]]
        await end.call("start_yardstick", definition=_definition(stage), slowdown=slowdown)
        if end is not stage.terminal:
            servers.append((side.address(ipv6=False), await end.call("yardstick", action="serve")))
    # It warms the caches, and makes the session that is resumed.
    await stage.lane.impair(CLEAN, "probe")
    (warm_up,) = await _trials(stage, servers, timed=False)
    await stage.lane.wait_until_empty(cell.profile)
    await stage.gateway.call("yardstick", action="served")
    await stage.record(shared=False, data_loss_only=bool(case.get("loss")))
    ended = await _trials(stage, servers, timed=True)
    served = await stage.gateway.call("yardstick", action="served")
    known, trials = set(served["keys"]), []
    for trial in ended:
        failure, values = (
            trial["failure"] or "keys-differ" * (not known.issuperset(trial["keys"])),
            trial["values"],
        )
        values["crypto_ms"] = values.pop("client_crypto_ms") + served["crypto_ms"] / stage.n
        trials.append(
            Trial(None, failure) if failure else Trial(values.pop("time_ms"), values=values)
        )
    losses = _data_loss if case.name == "tcp-cert" else lambda _: {}
    figures, faults = _figures(cell, trials), _faults(stage, trials, warm_up["failure"])
    timeout_ms = None if case.name == "one-round-kem" else _TCP_TIMEOUT_MS + round_trip_ms(cell)
    return Outcome(trials, figures, faults, losses, ["wrong-suite"], first_timeout_ms=timeout_ms)


SCENARIO = Scenario(
    name="yardsticks",
    title="IKEv2 beside three reference protocols",
    measure="time to authenticate",
    reading=(
        "The reference protocols are instruments, and not for protecting data; they authenticate "
        "only the server, and IKEv2 both ends. 'one-round-kem' has IKEv2's timers, so its "
        "distance from 'ikev2' is the cost of IKEv2's further round trips and bytes. 'tcp-cert' "
        "only fetches and verifies a certificate. TCP repeats a lost packet after about 0.2 to 1 "
        "s, and IKEv2 after 4 s by default, so under loss their means differ mostly by the "
        "timers. A circuit's time includes TCP's connection and ends at the third relay; PQ-NTOR "
        "uses a static relay key, so it has no forward secrecy. Cryptography is the CPU time of "
        "both ends, and for IKEv2 all of the daemons' CPU time."
    ),
    cells=_cells,
    run=_run,
    columns={
        "round_trips": "round trips (median)",
        "crypto_ms": "crypto ms",
        "crypto_pct": "crypto %",
        "network_ms": "network ms",
        "first_station_ms": "first station ms",
        "lost_data_pct": "lost data %",
        "lost_data_low_pct": "from",
        "lost_data_high_pct": "to",
        **{f"{step}_ms": f"{step} ms" for step in _STEPS},
    },
    panels=("mean_ms", "round_trips", "crypto_pct"),
    trial_columns=("crypto_ms", "network_ms", "first_station_ms", *(f"{s}_ms" for s in _STEPS)),
    options={"hops": [1], "data_loss_only": False},
    n=200,
    suites=("x25519+mlkem768/mldsa65", "x25519+mlkem768/falcon512"),
    profile="leo-2pct",
    settings={"child_sa": "no"},
    at_once=6,
    gateways=2,
)

"""A node's end of a yardstick: its servers, or its trials."""

import contextlib
import resource
import threading
from pathlib import Path
from typing import Any

from pqike.harness.yardsticks import BROKEN, Refused, algorithms, handshakes
from pqike.harness.yardsticks.circuit import Circuit
from pqike.harness.yardsticks.one_round import OneRound
from pqike.harness.yardsticks.serving import Account
from pqike.harness.yardsticks.tcp_cert import TcpCert


def make_handshake(prefix: Path, kind: str, kems: list[Any], signer: Any) -> handshakes.Handshake:
    made = [algorithms.kem(prefix, *kem) for kem in kems]
    if kind == "ntor":
        return handshakes.Ntor()
    if kind == "static":
        return handshakes.StaticKem(made[0])
    full = handshakes.SignedKem(made, algorithms.signer(prefix, *signer))
    return handshakes.Resuming(full) if kind == "resumed" else full


def make_protocol(
    prefix: Path, protocol: str, handshake: dict[str, Any], **options: Any
) -> TcpCert | OneRound | Circuit:
    if protocol == "tcp-cert":
        return TcpCert(algorithms.signer(prefix, *handshake["signer"]), **options)
    agreement = make_handshake(prefix, **handshake)
    return Circuit(agreement) if protocol == "circuit" else OneRound(agreement, **options)


class Yardstick:
    def __init__(self, prefix: Path, definition: dict[str, Any], slowdown: float) -> None:
        # Each trial under way holds a socket.
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        self._slowdown = slowdown
        self._protocol = make_protocol(prefix, **definition)
        self._stack, self._served = contextlib.ExitStack(), Account(slowdown)
        self._closing = threading.Event()
        self._trials: list[dict[str, Any]] = []

    def serve(self) -> dict[str, Any]:
        """What a client must know of this server."""
        return self._protocol.serve(self._served, self._stack)

    def served(self) -> dict[str, Any]:
        """The keys and the CPU time since the last call."""
        account = self._served
        news = {"keys": account.keys[:], "crypto_ms": sum(account.crypto_ms)}
        account.keys.clear()
        account.crypto_ms.clear()
        return news

    def _trial(self, index: int, servers: list[Any]) -> None:
        account, failure = Account(self._slowdown), None
        try:
            self._protocol.trial(account, servers)
        except Refused:
            failure = "refused"
        except TimeoutError:
            failure = "timed-out"
        except ConnectionError:
            failure = "connection-failed"
        except Exception as error:
            failure = f"{BROKEN} {error!r}"
        values = account.values | {"client_crypto_ms": sum(account.crypto_ms)}
        self._trials.append(
            {"index": index, "failure": failure, "keys": account.keys, "values": values}
        )

    def start_trials(self, servers: list[Any], count: int, interval_s: float) -> None:
        """Open loop, as on the bench."""

        def pace() -> None:
            for index in range(count):
                threading.Thread(target=self._trial, args=(index, servers), daemon=True).start()
                if self._closing.wait(interval_s):
                    return

        threading.Thread(target=pace, daemon=True).start()

    def trials(self) -> list[dict[str, Any]]:
        """Those that have ended since the last call."""
        ended = self._trials[:]
        del self._trials[: len(ended)]
        return ended

    def close(self) -> None:
        self._closing.set()
        self._stack.close()

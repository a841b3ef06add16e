"""What scenarios ask of a peer's node: commands to its daemon, and traffic."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from pqike.harness.node.base import Node
from pqike.harness.node.charon import Charon
from pqike.harness.node.traffic import Iperf, Talker

if TYPE_CHECKING:
    from pqike.harness.yardsticks.agent import Yardstick


class ScenarioCalls(Node):
    def __init__(self, prefix: Path, scratch: Path) -> None:
        super().__init__(prefix, scratch)
        self._charon: Charon | None = None
        self._talkers: dict[str, Talker] = {}
        self._iperf: Iperf | None = None
        self._yardstick: Yardstick | None = None

    @property
    def charon(self) -> Charon:
        if not self._charon:
            raise RuntimeError("no daemon is running")
        return self._charon

    def vici(self, commands: list[tuple[str, dict[str, Any]]]) -> int:
        """Returns the time of the last command."""
        for command, message in commands:
            self.charon.read_pipe()
            self.charon.command(command, message)
        return self.charon.last_command_ns

    def list_sas(self) -> list[dict[str, Any]]:
        return self.charon.list_sas()

    def watch_vici(self, events: list[str]) -> None:
        self.charon.watch(events)

    def vici_events(self) -> list[tuple[int, str, bool]]:
        events = self.charon.watched[:]
        del self.charon.watched[: len(events)]
        return events

    def open_talker(self, name: str, **options: Any) -> None:
        self._talkers[name] = Talker(**options)

    def talk(self, name: str, **options: Any) -> None:
        self._talkers[name].send(**options)

    def talker_news(self, name: str) -> dict[str, object]:
        return self._talkers[name].news()

    def start_iperf(self, arguments: list[str], lifetime_s: int) -> None:
        if self._iperf:
            self._iperf.close()
        self._iperf = Iperf(arguments, lifetime_s)

    def iperf_result(self) -> Any:
        return self._iperf and self._iperf.result()

    def start_yardstick(self, definition: dict[str, Any], slowdown: float) -> None:
        from pqike.harness.yardsticks.agent import Yardstick

        self._yardstick = Yardstick(self.prefix, definition, slowdown)

    def yardstick(self, action: str, **arguments: Any) -> Any:
        return getattr(self._yardstick, action)(**arguments)

    def stop_traffic(self) -> None:
        for running in filter(None, (*self._talkers.values(), self._iperf, self._yardstick)):
            running.close()
        self._talkers, self._iperf, self._yardstick = {}, None, None

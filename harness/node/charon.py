"""One charon process with its configuration folder, vici session and sa-trace events."""

import contextlib
import fcntl
import json
import os
import re
import select
import shutil
import socket
import subprocess
import threading
import time
from pathlib import Path
from typing import Any

import vici
import vici.exception

from pqike.harness.node.base import Files, run, write_private

_START_TIMEOUT_S = 60
_PIPE_BYTES = 1 << 20


def _plugin_name(file: str) -> str:
    return file.removeprefix("libstrongswan-").removesuffix(".so")


class Charon:
    def __init__(self, prefix: Path, folder: Path, files: Files, nice: int) -> None:
        self._folder = folder
        self._unparsed = b""
        self._cpu_s = 0.0
        self._sockets: list[socket.socket] = []
        self.watched: list[tuple[int, str, bool]] = []
        """Each vici event with its time, and whether it is anything but an SA going down."""
        self.last_command_ns = 0
        self.alive = True
        write_private(folder, files)
        self._env = {"STRONGSWAN_CONF": f"{folder}/strongswan.conf", "SWANCTL_DIR": str(folder)}
        self._swanctl = prefix / "sbin" / "swanctl"
        with (folder / "charon.log").open("w") as log:
            self._process = subprocess.Popen(
                ["nice", f"-n{nice}", prefix / "libexec" / "ipsec" / "charon"],
                cwd=folder,
                env={**os.environ, **self._env},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
            )
        assert self._process.stdin and self._process.stdout
        self._releases, self._events = self._process.stdin, self._process.stdout
        # A daemon whose pipe is full stops, and a gateway is not polled while a storm starts.
        with contextlib.suppress(PermissionError):
            fcntl.fcntl(self._events, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    def _connect(self) -> Any:
        self._sockets.append(socket.socket(socket.AF_UNIX))
        self._sockets[-1].connect(str(self._folder / "charon.vici"))
        return vici.Session(self._sockets[-1])

    def load(self) -> dict[str, object]:
        """Wait for the daemon, load its connection and say what it runs on."""
        ready = json.loads(self.events(_START_TIMEOUT_S))
        if not ready:
            raise RuntimeError(f"charon did not start: {self.log()[-600:]}")
        run([self._swanctl, "--load-all", "--noprompt"], cwd=self._folder, env=self._env)
        self._session = self._connect()
        providers = self._session.get_algorithms()["ke"]
        code = self._ask("providers")
        return {
            "pid": self._process.pid,
            "version": self._session.version()["version"].decode(),
            "receive_buffer": ready[0]["receive_buffer"],
            "providers": {name: plugin.decode() for name, plugin in providers.items()},
            "key_providers": [(kind.lower(), _plugin_name(file)) for kind, file in code["keys"]],
            "openssl": code["openssl"],
        }

    def _ask(self, question: str) -> dict[str, Any]:
        """sa-trace's answer, which is an event of that name. Other events stay for `events`."""
        self._releases.write(f"{question}\n".encode())
        line = re.compile(rb'{"event":"%b".*\n' % question.encode())
        deadline = time.monotonic() + _START_TIMEOUT_S
        while not (found := line.search(self._unparsed)):
            if not self.alive or time.monotonic() > deadline:
                raise RuntimeError(f"charon did not answer: {self.log()[-600:]}")
            self.read_pipe(1)
        self._unparsed = self._unparsed.replace(found[0], b"")
        answer: dict[str, Any] = json.loads(found[0])
        return answer

    def command(self, name: str, message: dict[str, Any]) -> None:
        """What became of it shows in the events and the SAs, so a refusal is no error."""
        self.last_command_ns = time.time_ns()
        try:
            self._session.request(name, message)
        except vici.exception.CommandException:
            pass
        except OSError:
            self.alive = False

    def list_sas(self) -> list[dict[str, Any]]:
        try:
            listing = json.dumps(list(self._session.list_sas()), default=bytes.decode)
        except OSError:
            self.alive, listing = False, "[]"
        return [sa | {"name": name} for entry in json.loads(listing) for name, sa in entry.items()]

    def watch(self, events: list[str]) -> None:
        def note(session: Any) -> None:
            with contextlib.suppress(OSError):
                for label, event in session.listen(events):
                    up = b"updown" not in label or "up" in event
                    self.watched.append((time.time_ns(), label.decode(), up))

        threading.Thread(target=note, args=[self._connect()], daemon=True).start()

    def release(self, spis: list[str]) -> None:
        try:
            self._releases.write("".join(f"{spi}\n" for spi in spis).encode())
        except BrokenPipeError:
            self.alive = False

    def read_pipe(self, wait_s: float = 0) -> None:
        while select.select([self._events], [], [], wait_s)[0]:
            chunk = self._events.read(1 << 16)
            if not chunk:
                self.alive = False
                break
            self._unparsed += chunk
            wait_s = 0

    def events(self, wait_s: float) -> str:
        """As a JSON list, which only the harness needs to decode."""
        self.read_pipe(0 if b"\n" in self._unparsed else wait_s)
        *lines, self._unparsed = self._unparsed.split(b"\n")
        return f"[{b','.join(lines).decode()}]"

    def cpu_seconds(self) -> float:
        if self.alive:
            # clock_getcpuclockid(3), which Python lacks; /proc counts in steps of 10 ms.
            self._cpu_s = time.clock_gettime(~self._process.pid << 3 | 2)
        return self._cpu_s

    def peak_memory_kib(self) -> int:
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return next((int(s.split()[1]) for s in status.splitlines() if s.startswith("VmHWM")), 0)

    def log(self) -> str:
        return (self._folder / "charon.log").read_text(errors="replace")

    def stop(self) -> str:
        """End the daemon, remove its keys and return the end of its log."""
        self._releases.close()
        try:
            self._process.wait(10)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._events.close()
        for connection in self._sockets:
            connection.close()
        log = self.log()
        shutil.rmtree(self._folder)
        return log[-20_000:]

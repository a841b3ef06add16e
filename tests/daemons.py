"""Runs configuration folders as they are, on daemons without the bench's plugin."""

import asyncio
import contextlib
import os
import socket
import subprocess

from pqike.analysis.capture import read_capture
from pqike.analysis.link.definition import CLEAN
from pqike.harness.lane import netns
from pqike.harness.lane.lane import Lane
from tests.support import wait_until


def inside(pid):
    """The start of a command that runs in that process's network namespace."""
    rootless = "--user" in netns.unshare_command()
    user = ["--user", "--preserve-credentials"] * rootless
    return ["nsenter", f"--target={pid}", *user, "--net"]


class Daemon:
    """A charon whose files are in `home`, which also gets its socket and its log."""

    def __init__(self, prefix, pid, home):
        self._prefix, self._enter, self._home = prefix, inside(pid), home
        files = {"STRONGSWAN_CONF": str(home / "strongswan.conf"), "SWANCTL_DIR": str(home)}
        self._place = {"cwd": home, "env": os.environ | files}

    def __enter__(self):
        command = [*self._enter, self._prefix / "libexec/ipsec/charon"]
        with (self._home / "charon.log").open("w") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log, **self._place)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def _answers(self):
        # The path of a socket may not be long, and a test's folder is.
        folder = os.open(self._home, os.O_PATH)
        with socket.socket(socket.AF_UNIX) as probe, contextlib.ExitStack() as stack:
            stack.callback(os.close, folder)
            return not probe.connect_ex(f"/proc/self/fd/{folder}/charon.vici")

    def started(self):
        """False if it has ended, as it does without a plugin that it needs."""
        wait_until(lambda: self._answers() or self._process.poll() is not None, 20)
        return self._process.poll() is None

    def swanctl(self, *arguments):
        command = [self._prefix / "sbin/swanctl", *arguments]
        return subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=60, **self._place
        )


class Pair:
    """A lane without impairments, which runs one pair of folders after another."""

    def __init__(self, prefix):
        self._prefix = prefix

    def __enter__(self):
        self._loop, self._runtime = asyncio.Runner(), netns.NamespaceRuntime(self._prefix)
        self._loop.run(self._runtime.__aenter__())
        self._lane = self._loop.run(Lane.start(self._runtime))
        return self

    def __exit__(self, *error):
        self._loop.run(self._runtime.__aexit__(*error))
        self._loop.close()

    @contextlib.contextmanager
    def running(self, folder, ipv6=False):
        """The daemons of folder/initiator and folder/responder, with nothing loaded yet."""
        self._loop.run(self._lane.address(ipv6=ipv6, forwarder=True))
        self._loop.run(self._lane.impair(CLEAN, ""))
        with contextlib.ExitStack() as stack:
            yield [
                stack.enter_context(Daemon(self._prefix, peer.facts["pid"], folder / peer.role))
                for peer in self._lane.peers
            ]
        self._loop.run(self._lane.link.call("end"))
        self._loop.run(self._lane.link.append("capture", folder / "capture.pcap"))


def connect(prefix, folder):
    """The initiator's list of SAs once its CHILD_SA is up, and the handshake from the capture."""
    with Pair(prefix) as pair, pair.running(folder) as (initiator, responder):
        for daemon in (responder, initiator):
            assert daemon.started()
            loaded = daemon.swanctl("--load-all", "--noprompt")
            assert loaded.returncode == 0, loaded.stdout + loaded.stderr
        wait_until(lambda: "INSTALLED" in initiator.swanctl("--list-sas").stdout, 20)
        listing = initiator.swanctl("--list-sas").stdout
    return listing, read_capture([folder / "capture.pcap"]).handshakes[0]

"""Runs configuration folders as they are, on daemons without the bench's plugin."""

import asyncio
import contextlib
import os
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


def connect(prefix, folder):
    """The initiator's list of SAs once its CHILD_SA is up, and the handshake from the capture."""

    def swanctl(peer, *arguments):
        command = [*inside(peer.facts["pid"]), prefix / "sbin/swanctl", *arguments]
        return subprocess.run(command, capture_output=True, text=True, **place(peer))

    def place(peer):
        home = folder / peer.role
        files = {"STRONGSWAN_CONF": str(home / "strongswan.conf"), "SWANCTL_DIR": str(home)}
        return {"cwd": home, "env": os.environ | files}

    async def run():
        async with netns.NamespaceRuntime(prefix) as runtime:
            lane = await Lane.start(runtime)
            await lane.address(ipv6=False, forwarder=True)
            await lane.impair(CLEAN, "")
            with contextlib.ExitStack() as stack:
                for peer in lane.peers[::-1]:
                    command = [*inside(peer.facts["pid"]), prefix / "libexec/ipsec/charon"]
                    daemon = stack.enter_context(subprocess.Popen(command, **place(peer)))
                    stack.callback(daemon.kill)
                    wait_until(lambda peer=peer: not swanctl(peer, "--stats").returncode, 20)
                    loaded = swanctl(peer, "--load-all", "--noprompt")
                    assert loaded.returncode == 0, loaded.stdout + loaded.stderr
                wait_until(lambda: "INSTALLED" in swanctl(peer, "--list-sas").stdout, 20)
                listing = swanctl(peer, "--list-sas").stdout
            await lane.link.call("end")
            await lane.link.append("capture", folder / "capture.pcap")
            return listing, read_capture([folder / "capture.pcap"]).handshakes[0]

    return asyncio.run(run())

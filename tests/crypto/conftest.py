import asyncio
import os
import subprocess
from pathlib import Path

import pytest

from pqike.analysis.link.definition import CLEAN
from pqike.analysis.results import causes
from pqike.harness.build.host import host_build
from pqike.harness.lane.chains import issue_chain
from pqike.harness.lane.configs import PeerConfig
from pqike.harness.lane.lane import Lane
from pqike.harness.lane.netns import NamespaceRuntime
from pqike.harness.lane.topology import SIDES
from pqike.harness.run.ledger import Ledger
from tests.support import experiment


@pytest.fixture(scope="package", autouse=True)
def sanitizer_options():
    with pytest.MonkeyPatch.context() as patch:
        # ASan does not know strongSwan's own printf specifiers.
        patch.setenv("ASAN_OPTIONS", "check_printf=0")
        suppressions = Path(__file__).with_name("leaks.supp")
        patch.setenv("LSAN_OPTIONS", f"suppressions={suppressions}:print_suppressions=0")
        yield


@pytest.fixture(scope="session")
def sanitized():
    """The ASan and UBSan build, with the tamper plugin added."""
    prefix = host_build("sanitize")
    plugin = prefix / "lib/ipsec/plugins/libstrongswan-tamper.so"
    source = Path(__file__).with_name("tamper_plugin.c")
    # Another run of these tests may have the plugin loaded.
    new = plugin.with_suffix(f".{os.getpid()}")
    subprocess.run(
        [prefix / "bin/strongswan-cc", "-shared", source, "-o", new, "-lcharon"], check=True
    )
    new.replace(plugin)
    return prefix


def run_c_program(prefix, source, folder, *arguments):
    """Compile a program of this folder against a build, and return its output if it is clean."""
    program = folder / "program"
    compiler = prefix / "bin/strongswan-cc"
    subprocess.run([compiler, Path(__file__).with_name(source), "-o", program], check=True)
    (folder / "conf").touch()
    env = {**os.environ, "STRONGSWAN_CONF": str(folder / "conf")}
    done = subprocess.run([program, *arguments], capture_output=True, text=True, env=env)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


class Peers:
    """Single handshakes between real daemons whose files a test may edit."""

    def __init__(self, runtime):
        self._runner, self._runtime, self._chains = asyncio.Runner(), runtime, {}
        self.lane = self._runner.run(Lane.start(runtime))
        self._runner.run(self.lane.address(ipv6=False, forwarder=True))

    def chain(self, signature, which=0):
        if (signature, which) not in self._chains:
            issuing = issue_chain(self.lane.initiator, signature)
            self._chains[signature, which] = self._runner.run(issuing)
        return self._chains[signature, which]

    def handshake(self, suite, edit=lambda role, files: None, credentials=None, settings=()):
        """The outcome, and both daemons' logs."""
        (cell,) = experiment(suite, settings=settings).cells
        files = {}
        for side in SIDES:
            config = PeerConfig(cell, side, log_level=1)
            files[side.role] = config.files(credentials or self.chain(cell.suite.signature))
            edit(side.role, files[side.role])
        outcome, log = self._runner.run(self._handshake(files, config.initiate_selector))
        assert "Sanitizer" not in log and "runtime error" not in log, log
        return outcome, log

    async def _handshake(self, files, selector):
        lane, ledger = self.lane, Ledger(self.lane)
        await asyncio.gather(*(peer.call("start", files=files[peer.role]) for peer in lane.peers))
        await lane.impair(CLEAN, "")
        await lane.initiator.call("initiate", selector=selector, count=1, interval_s=0)
        async with asyncio.timeout(120):
            while not (ledger.finished or ledger.dead_daemon):
                await ledger.update(0.1)
        await ledger.update()
        logs = await asyncio.gather(*(peer.call("stop_daemon") for peer in lane.peers))
        (start,) = ledger.starts.values()
        return causes.outcome(start, bool(ledger.dead_daemon)), "".join(logs)

    def close(self):
        self._runner.run(self._runtime.close())
        self._runner.close()


@pytest.fixture(scope="module")
def peers(sanitized):
    pair = Peers(NamespaceRuntime(sanitized))
    yield pair
    pair.close()

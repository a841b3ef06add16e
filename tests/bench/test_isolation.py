"""What a run may touch, and that nothing outlives it."""

import asyncio
import json
import os
import signal
import socket
import subprocess

import pytest

from pqike.analysis.results.folder import Results
from pqike.harness.lane import docker, netns
from pqike.harness.lane.chains import issue_chain
from pqike.harness.lane.choose import prepare_runtime
from pqike.harness.lane.configs import PeerConfig
from pqike.harness.lane.lane import Lane
from pqike.harness.lane.topology import INITIATOR
from tests.support import PQIKE, bench, descendants, experiment, is_running, wait_until


def containers(*filters):
    if not docker.engine_version():
        return set()
    listing = ["docker", "ps", "-aq", "--filter=label=pqike.run", *filters]
    return set(subprocess.check_output(listing, text=True).split())


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_nothing_outlives_a_run(tmp_path, runtime, ending):
    interfaces, others = socket.if_nameindex(), containers()
    # The second cell loses everything, and would wait for 165 s.
    selection = [
        "--suite",
        "x25519/ed25519",
        "--netem",
        "loss 0%",
        "--netem",
        "loss 100%",
        "-n",
        "5",
    ]
    out = tmp_path / "results"
    (scratch := tmp_path / "tmp").mkdir()
    with subprocess.Popen(
        [*PQIKE, "bench", *selection, "--runtime", runtime, "--out", out],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A shell's background job ignores SIGINT, and so would its children.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        env={**os.environ, "TMPDIR": str(scratch)},
    ) as run:
        try:
            wait_until(lambda: (out / "run.json").exists() and Results(out).cells)
            processes, ours = descendants(run.pid), containers() - others
            assert socket.if_nameindex() == interfaces
        finally:
            os.killpg(run.pid, ending)
        messages = run.stderr.read()

    assert len(ours) == 6 if runtime == "docker" else any("charon" in p for p in processes.values())
    if ending == signal.SIGINT:
        assert (run.returncode, "Traceback" in messages) == (130, False)
        assert not any(map(is_running, processes)) and not ours & containers()
    wait_until(lambda: not any(map(is_running, processes)) and not ours & containers(), 60)
    assert not list(scratch.iterdir())
    assert [cell["established"] for cell in Results(out).cells] == [5]
    assert Results(out).run["complete"] is False


def test_containers_are_unprivileged_and_have_no_way_out(image):
    async def examine():
        runtime = docker.DockerRuntime(image, docker.compose_command())
        try:
            await (await Lane.start(runtime)).address(ipv6=False, forwarder=True)
            ours = containers(f"--filter=label=pqike.run={runtime.run_id}")
            details = json.loads(subprocess.check_output(["docker", "inspect", *ours]))
            links = ["ip", "-json", "link", "show", "up"]
            up = [json.loads(subprocess.check_output(["docker", "exec", c, *links])) for c in ours]
            return details, sorted(sorted(link["ifname"] for link in node if link) for node in up)
        finally:
            await runtime.close()

    details, interfaces = asyncio.run(examine())
    assert interfaces == [["eth0", "lo"], ["eth0", "lo"], ["initiator", "lo", "responder"]]
    for container in details:
        settings = container["HostConfig"]
        assert (settings["Privileged"], settings["NetworkMode"]) == (False, "none")
        assert not settings["Binds"]


def test_a_child_sa_and_ipv6_work_under_docker(tmp_path, image):
    settings = ["ipv6=yes", "child_sa=yes"]
    runtime = prepare_runtime("docker", experiment("default", settings=settings).cells)
    (cell,) = bench(tmp_path, "mlkem1024/mldsa44", settings=settings, n=5, runtime=runtime).cells
    assert (cell["established"], cell["verdict"], cell["model_check"]) == (5, "valid", "agrees")


def test_namespaces_work_without_privileges(tmp_path, prefix):
    """Without its capabilities, root is as limited as an ordinary user."""
    drop = ["setpriv", "--bounding-set=-all,+setfcap"] if os.geteuid() == 0 else []
    selection = ["--suite", "x25519+mlkem768/mldsa65", "--profile", "leo-0pct", "-n", "10"]
    command = [
        *drop,
        *PQIKE,
        "bench",
        "--no-report",
        *selection,
        "--runtime",
        "netns",
        "--out",
        tmp_path,
    ]
    refused = subprocess.run([*drop, "unshare", "--net", "true"], capture_output=True).returncode
    assert refused
    assert subprocess.run(command).returncode == 0
    assert Results(tmp_path).cells[0]["established"] == 10


def test_without_docker_auto_takes_namespaces(tmp_path, prefix):
    env = {**os.environ, "DOCKER_HOST": f"unix://{tmp_path}/no-engine"}
    selection = ["--suite", "x25519/ed25519", "--profile", "ground-0pct", "-n", "2", "--no-report"]
    subprocess.run([*PQIKE, "bench", *selection, "--out", tmp_path / "out"], env=env, check=True)
    assert Results(tmp_path / "out").run["runtime"] == "netns"


def test_keys_are_private_and_removed(tmp_path, prefix, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    (cell,) = experiment("x25519/mldsa44").cells

    async def modes():
        runtime = netns.NamespaceRuntime(prefix)
        try:
            lane = await Lane.start(runtime)
            credentials = await issue_chain(lane.initiator, cell.suite.signature)
            await lane.initiator.call("start", files=PeerConfig(cell, INITIATOR).files(credentials))
            return {path.name: path.stat().st_mode & 0o777 for path in tmp_path.rglob("*.key")}
        finally:
            await runtime.close()

    assert asyncio.run(modes()) == {"own.key": 0o600}
    assert not list(tmp_path.iterdir())

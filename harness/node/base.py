"""What every node can do: describe itself and set up its network namespace."""

import ctypes
import fcntl
import os
import socket
import struct
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

Files = Mapping[str, str | bytes]

_SIOCETHTOOL = 0x8946
_ETHTOOL_STXCSUM = 0x17


def run(
    command: Sequence[str | Path],
    stdin: bytes = b"",
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> bytes:
    done = subprocess.run(
        command, input=stdin, capture_output=True, cwd=cwd, env={**os.environ, **(env or {})}
    )
    if done.returncode:
        raise RuntimeError(f"{Path(command[0]).name}: {done.stderr.decode().strip()[-600:]}")
    return done.stdout


def write_private(folder: Path, files: Files) -> None:
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


class Node:
    def __init__(self, prefix: Path, scratch: Path) -> None:
        self.prefix = prefix
        self.scratch = scratch

    def describe(self) -> dict[str, object]:
        system = os.uname()
        return {
            "pid": os.getpid(),
            "kernel": system.release,
            "machine": system.machine,
            "ipv6": Path("/proc/net/if_inet6").exists(),
            "cores": len(os.sched_getaffinity(0)),
            "core_numbers": sorted(os.sched_getaffinity(0)),
        }

    def own_cpu_s(self) -> float:
        return time.process_time()

    def pin(self, cores: list[int]) -> None:
        """For this agent, and the threads and programs that it starts from now on."""
        os.sched_setaffinity(0, cores)

    def configure(self, tool: str, commands: list[str]) -> None:
        """Run lines of `ip` or `tc`."""
        run([tool, "-batch", "-"], "".join(f"{line}\n" for line in commands).encode())

    def set_sysctls(self, values: dict[str, str]) -> None:
        for name, value in values.items():
            path = Path("/proc/sys", *name.split("."))
            # In a container they are read-only, and Compose has set them already.
            # Older kernels hide some from a user namespace; the verdict then sees the effect.
            if path.exists() and path.read_text().strip() != value:
                path.write_text(value)

    def disable_offloads(self, interfaces: list[str]) -> None:
        """veth leaves checksums unfinished, which would spoil captures and forwarded frames.

        Segmentation offload depends on checksum offload, and goes off with it.
        """
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as control:
            for name in interfaces:
                value = ctypes.create_string_buffer(struct.pack("II", _ETHTOOL_STXCSUM, 0))
                request = struct.pack("16sP16x", name.encode(), ctypes.addressof(value))
                fcntl.ioctl(control, _SIOCETHTOOL, request)

    def run_program(self, program: str, arguments: list[str], files: Files, nice: int = 0) -> bytes:
        """Run one of strongSwan's programs in a folder with these files; return its output."""
        with tempfile.TemporaryDirectory(dir=self.scratch) as name:
            write_private(Path(name), files)
            conf = {"STRONGSWAN_CONF": f"{name}/strongswan.conf"}
            command = ["nice", f"-n{nice}", str(self.prefix / program), *arguments]
            return run(command, cwd=Path(name), env=conf)

    def stop(self) -> None:
        """End whatever the node runs for the current cell."""

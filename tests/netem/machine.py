"""Runs a command on this host's files under Debian's kernel, which has netem, in QEMU."""

import lzma
import platform
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from pqike.harness.build import debian
from pqike.harness.build.cache import cache_folder, locked, run_logged
from pqike.harness.build.packages import require_packages

_MODULES = ("virtio_pci", "9pnet_virtio", "9p", "veth", "xfrm_user", "sch_netem")


def _unpack_packages(folder):
    apt = debian.private_state(folder)
    run_logged("kernel", ["apt-get", *apt, "update"])
    # The cloud kernel has no 9p, with which QEMU shares folders without a daemon.
    depends = subprocess.check_output(
        ["apt-cache", *apt, "depends", "linux-image-amd64"], text=True
    )
    packages = re.findall(r"Depends: (linux-image\S+)", depends)
    run_logged("kernel", ["apt-get", *apt, "download", "busybox-static", *packages], cwd=folder)
    for package in folder.glob("*.deb"):
        subprocess.run(["dpkg-deb", "--extract", package, folder / "files"], check=True)
    return folder / "files"


def _in_load_order(files):
    """Each module after those that it needs. A module that is not a file is built in."""
    paths = {p.name.partition(".")[0].replace("-", "_"): p for p in files.rglob("*.ko*")}
    ordered = {}

    def add(name):
        if name in paths and name not in ordered:
            content = paths[name].read_bytes()
            content = lzma.decompress(content) if paths[name].suffix == ".xz" else content
            for needed in re.search(rb"\0depends=([^\0]*)", content)[1].decode().split(","):
                add(needed.replace("-", "_"))
            ordered[name] = content

    for name in _MODULES:
        add(name)
    return ordered.values()


def kernel_files():
    require_packages("the netem test", "qemu-system-x86", "cpio")
    cache = cache_folder("kernel")
    with locked("kernel"):
        if not (cache / "vmlinuz").exists():
            with tempfile.TemporaryDirectory() as scratch:
                files = _unpack_packages(Path(scratch))
                for folder in ("bin", "modules", "host"):
                    (cache / "root" / folder).mkdir(parents=True, exist_ok=True)
                shutil.copy(next(files.rglob("bin/busybox")), cache / "root" / "bin")
                for number, content in enumerate(_in_load_order(files)):
                    (cache / "root" / "modules" / f"{number:02}.ko").write_bytes(content)
                shutil.copy(next(files.rglob("vmlinuz-*")), cache / "vmlinuz")
    return cache


def run_under_netem_kernel(commands, folder):
    """Run commands with `folder` as their working folder, and return the console's text."""
    if platform.machine() != "x86_64" or not debian.configured_mirror():
        pytest.skip("the virtual machine is built from Debian's packages for x86-64")
    cache = kernel_files()
    root = shutil.copytree(cache / "root", folder / "root")
    shutil.copy(Path(__file__).with_name("init.sh"), root / "init")
    (root / "init").chmod(0o755)
    pack = "find . | cpio --quiet -o -H newc >../initramfs"
    subprocess.run(pack, shell=True, cwd=root, check=True)
    variables = {
        "PQIKE_CACHE": "/run/tmp/cache",
        "TMPDIR": "/run/tmp",
        "HOME": "/run/tmp",
        "TERM": "dumb",
    }
    lines = [
        [
            "export",
            "PATH=/usr/sbin:/usr/bin:/sbin:/bin",
            *(f"{k}={v}" for k, v in variables.items()),
        ],
        ["mkdir", "/run/tmp/cache"],
        ["ln", "-s", str(cache_folder("builds")), "/run/tmp/cache/builds"],
        ["cd", "/run/out"],
        *commands,
    ]
    (folder / "job").write_text("".join(shlex.join(map(str, line)) + "\n" for line in lines))
    qemu = [
        *("qemu-system-x86_64", "-accel", "tcg", "-cpu", "Nehalem", "-smp", "2", "-m", "2048"),
        *("-nic", "none", "-nographic", "-no-reboot", "-kernel", cache / "vmlinuz"),
        *(
            "-initrd",
            folder / "initramfs",
            "-append",
            "console=ttyS0 quiet panic=-1 mitigations=off",
        ),
        *("-virtfs", "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap"),
        *("-virtfs", f"local,path={folder},mount_tag=out,security_model=none"),
    ]
    done = subprocess.run(qemu, stdin=subprocess.DEVNULL, capture_output=True, timeout=900)
    return (done.stdout + done.stderr).decode(errors="replace")

"""The daemon built for this host, which the namespace runtime uses."""

import compileall
import platform
import shutil
from pathlib import Path
from typing import Literal

from pqike.harness.build.cache import announce, cache_folder, locked, run_logged
from pqike.harness.build.context import build_context, digest, recipe_files
from pqike.harness.build.packages import require_packages

Variant = Literal["release", "sanitize", "stock"]

BUILD_PACKAGES = ("gcc", "libc6-dev", "libssl-dev", "make", "cmake", "patch", "pkg-config", "bzip2")


def _prefix(variant: Variant) -> Path:
    # A home folder can be shared between machines, and a build cannot.
    system = f"{platform.machine()}-{''.join(platform.libc_ver())}"
    return cache_folder("builds") / f"{variant}-{system}-{digest(recipe_files())}"


def is_built(variant: Variant = "release") -> bool:
    return (_prefix(variant) / "complete").exists()


def host_build(variant: Variant = "release") -> Path:
    """The installation prefix; builds it first if the cache has none for this recipe."""
    prefix = _prefix(variant)
    with locked(prefix.name):
        if not is_built(variant):
            require_packages("building strongSwan", *BUILD_PACKAGES)
            shutil.rmtree(prefix, ignore_errors=True)
            stages = ["strongswan", *["liboqs"] * (variant == "release"), "plugins"]
            if variant == "sanitize":
                # liboqs is the same in both, and takes the longest to build.
                shutil.copytree(host_build() / "include" / "oqs", prefix / "include" / "oqs")
                (prefix / "lib").mkdir()
                shutil.copy(host_build() / "lib" / "liboqs.a", prefix / "lib")
            with build_context(recipe_files()) as context:
                announce(f"building the daemon ({variant}); this takes a few minutes, once")
                run_logged(
                    f"build-{variant}", ["sh", "build.sh", prefix, variant, *stages], context
                )
            compileall.compile_dir(prefix / "lib" / "python", quiet=1)
            (prefix / "complete").touch()
    return prefix

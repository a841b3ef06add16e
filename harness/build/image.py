"""The Docker image of a node, on a pulled or a bootstrapped base."""

import os
import subprocess
import tempfile
from pathlib import Path

from pqike import DATA
from pqike.harness.build import debian
from pqike.harness.build.cache import announce, locked, run_logged
from pqike.harness.build.context import Files, build_context, digest, read_files, recipe_files
from pqike.harness.build.packages import require_packages

_RELEASE = "trixie"
_PULLED_BASE = f"debian:{_RELEASE}-slim"
_BOOTSTRAPPED_BASE = f"pqike-base:{_RELEASE}"


def _docker_succeeds(*arguments: str) -> bool:
    return not subprocess.run(["docker", *arguments], capture_output=True).returncode


def has_image(tag: str) -> bool:
    return _docker_succeeds("image", "inspect", tag)


def _base_image() -> str:
    if chosen := os.environ.get("PQIKE_BASE_IMAGE"):
        return chosen
    for tag in (_PULLED_BASE, _BOOTSTRAPPED_BASE):
        if has_image(tag):
            return tag
    if _docker_succeeds("pull", _PULLED_BASE):
        return _PULLED_BASE
    require_packages("bootstrapping a base image", "mmdebstrap", "debian-archive-keyring")
    announce(f"{_PULLED_BASE} cannot be pulled; bootstrapping a base image")
    mirror = debian.configured_mirror()
    with tempfile.TemporaryDirectory(prefix="pqike-base-") as scratch:
        archive = Path(scratch) / "base.tar"
        bootstrap = ["mmdebstrap", "--variant=apt", _RELEASE, str(archive)]
        run_logged("bootstrap", [*bootstrap, mirror] if mirror else bootstrap)
        run_logged("bootstrap", ["docker", "import", archive, _BOOTSTRAPPED_BASE])
    return _BOOTSTRAPPED_BASE


def _image_files() -> Files:
    agent = (
        "__init__.py",
        "harness/__init__.py",
        "harness/node/*.py",
        "harness/yardsticks/*.py",
        "analysis/spec/__init__.py",
        "analysis/spec/der.py",
        "analysis/__init__.py",
        "analysis/link/*.py",
    )
    return {
        # Each layer costs seconds, so all that the libraries need comes in one.
        **{
            name if name.startswith("plugins/") else f"libraries/{name}": content
            for name, content in recipe_files().items()
        },
        **read_files(DATA / "images", "Dockerfile"),
        **read_files(DATA.parent, *agent, under="agent/pqike/"),
    }


def image_tag() -> str:
    base = os.environ.get("PQIKE_BASE_IMAGE", "").encode()
    return f"pqike-node:{digest({**_image_files(), 'base': base})}"


def node_image() -> str:
    """The image's tag; builds it first if the engine has none for this recipe."""
    tag = image_tag()
    with locked("image"):
        if not has_image(tag):
            base = _base_image()
            with build_context(_image_files(), "libraries/sources") as context:
                announce(f"building the image {tag}; the first one takes a few minutes")
                # With the host's network, apt reaches whatever mirror the host reaches.
                build = [
                    "docker",
                    "build",
                    "--force-rm",
                    "--network=host",
                    f"--build-arg=BASE={base}",
                ]
                run_logged("build-image", [*build, f"--tag={tag}", context])
    return tag

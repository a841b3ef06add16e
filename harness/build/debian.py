"""Downloads from Debian through apt, without touching the system's own apt state."""

import shutil
import subprocess
from pathlib import Path

from pqike.errors import PrerequisiteError
from pqike.harness.build.cache import run_logged


def configured_mirror() -> str | None:
    """The Debian mirror that this machine's apt uses."""
    if not shutil.which("apt-get"):
        return None
    listing = subprocess.run(
        ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"],
        capture_output=True,
        text=True,
    )
    return next((uri for uri in listing.stdout.split() if uri.endswith("/debian/")), None)


def private_state(folder: Path) -> list[str]:
    """Options that keep apt's lists and cache in a folder."""
    for state in ("lists/partial", "cache/archives/partial"):
        (folder / state).mkdir(parents=True)
    return [f"-oDir::State::Lists={folder}/lists", f"-oDir::Cache={folder}/cache"]


def download_source(package: str, release: str, folder: Path) -> None:
    mirror = configured_mirror()
    if not mirror:
        raise PrerequisiteError("apt has no Debian mirror configured")
    # This machine may lack the release's key; the pinned checksum vouches for the file.
    (folder / "sources.list").write_text(f"deb-src [trusted=yes] {mirror} {release} main\n")
    apt = [
        "apt-get",
        f"-oDir::Etc::SourceList={folder}/sources.list",
        "-oDir::Etc::SourceParts=/dev/null",
        *private_state(folder),
    ]
    run_logged("fetch", [*apt, "update"])
    run_logged("fetch", [*apt, "source", "--download-only", "--tar-only", package], cwd=folder)

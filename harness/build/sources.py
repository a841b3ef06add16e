"""The pinned source archives, fetched once and checked on every use."""

import hashlib
import http.client
import os
import shutil
import tempfile
import tomllib
import urllib.request
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pqike import DATA
from pqike.errors import PrerequisiteError
from pqike.harness.build import debian
from pqike.harness.build.cache import announce, cache_folder, locked, run_logged
from pqike.harness.build.packages import require_packages

_UNPINNED = "whose SHA-256 is not the pinned one"


@dataclass(frozen=True)
class Source:
    name: str
    version: str
    url: str
    sha256: str
    client: str
    package: str
    release: str
    package_sha256: str

    def among(self, files: Iterable[Path]) -> Path | None:
        """The file that is this source, whatever its name."""
        for file in filter(Path.is_file, files):
            with file.open("rb") as stream:
                digest = hashlib.file_digest(stream, "sha256").hexdigest()
            if digest in (self.sha256, self.package_sha256):
                return file
        return None


SOURCES = {
    name: Source(name, **pin)
    for name, pin in tomllib.loads((DATA / "images" / "sources.toml").read_text()).items()
}


def _from_makers(source: Source, folder: Path) -> Iterable[Path]:
    file = folder / source.url.rpartition("/")[2]
    with urllib.request.urlopen(source.url, timeout=15) as response:
        file.write_bytes(response.read())
    return [file]


def _from_package(source: Source, folder: Path) -> Iterable[Path]:
    if source.client == "apt":
        debian.download_source(source.package, source.release, folder)
        return folder.glob("*.orig.tar.*")
    require_packages(f"fetching {source.name}", "cargo")
    (folder / "lib.rs").touch()
    (folder / "Cargo.toml").write_text(
        '[package]\nname = "fetch"\nversion = "0.0.0"\n[lib]\npath = "lib.rs"\n[workspace]\n'
        f'[dependencies]\n{source.package} = "={source.release}"\n'
    )
    run_logged("fetch", ["cargo", "fetch"], cwd=folder)
    cargo_home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    return cargo_home.glob(f"registry/cache/*/{source.package}-*.crate")


def fetch(source: Source) -> Path:
    cache = cache_folder("sources")
    with locked("sources"), tempfile.TemporaryDirectory() as scratch:
        if cached := source.among(cache.iterdir()):
            return cached
        announce(f"fetching {source.name} {source.version}")
        failures = [
            f"the cache: it has {file.name}, {_UNPINNED}"
            for file in cache.iterdir()
            if not any(known.among([file]) for known in (source, *SOURCES.values()))
        ]
        for label, origin in ((source.url, _from_makers), (source.client, _from_package)):
            try:
                files = list(origin(source, Path(scratch)))
                if file := source.among(files):
                    return Path(shutil.copy(file, cache / f"{source.name}-{source.version}.tar"))
                failures += [f"{label}: it gave {f.name}, {_UNPINNED}" for f in files]
            except (OSError, http.client.HTTPException, PrerequisiteError) as error:
                failures.append(f"{label}: {error}")
    raise PrerequisiteError(
        f"cannot fetch {source.name} {source.version}. Download it by hand, and run this again:\n"
        f"  the file:    {source.url}\n"
        f"  its SHA-256: {source.sha256}\n"
        f"  put it into: {cache} (under any name)\n"
        "What was tried:\n" + "\n".join(failures)
    )

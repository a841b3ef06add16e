"""The files that `images/build.sh` runs on. Their digest names the cached build."""

import hashlib
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pqike import DATA
from pqike.analysis.spec.catalogue import KEY_EXCHANGES, SIGNATURES
from pqike.analysis.spec.der import algorithm_identifier
from pqike.harness.build.sources import SOURCES, fetch

# Key types and signature schemes are strongSwan's internal numbers; ours start well past its own.
_FIRST_KEY_TYPE = 1000

Files = Mapping[str, bytes]


def _generated() -> Files:
    kems = [row for row in KEY_EXCHANGES.values() if row.liboqs]
    signatures = [row for row in SIGNATURES.values() if row.liboqs]
    kem_rows = [f'KEM("{row.name}", "{row.liboqs}", {row.ike_id})\n' for row in kems]
    signature_rows = []
    for key_type, row in enumerate(signatures, _FIRST_KEY_TYPE):
        der = "".join(f"\\x{byte:02x}" for byte in algorithm_identifier(row.oid))
        signature_rows.append(
            f'SIG("{row.name}", "{row.liboqs}", {key_type}, {row.seed_bytes}, "{der}")\n'
        )
    switches = [f"KEM_{row.liboqs_switch}" for row in kems]
    switches += [f"SIG_{row.liboqs_switch}" for row in signatures]
    return {
        "generated/kems.inc": "".join(kem_rows).encode(),
        "generated/signatures.inc": "".join(signature_rows).encode(),
        "generated/liboqs-algorithms": ";".join(switches).encode(),
    }


def read_files(folder: Path, *patterns: str, under: str = "") -> Files:
    paths = sorted(path for pattern in patterns for path in folder.glob(pattern))
    return {f"{under}{path.relative_to(folder)}": path.read_bytes() for path in paths}


def recipe_files() -> Files:
    patterns = ("build.sh", "sources.toml", "patches/*.patch", "plugins/**/*.[ch]")
    return {**read_files(DATA / "images", *patterns), **_generated()}


def digest(files: Files) -> str:
    return hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest()[:16]


@contextmanager
def build_context(files: Files, sources: str = "sources") -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="pqike-build-") as scratch:
        context = Path(scratch)
        for name, content in files.items():
            (context / name).parent.mkdir(parents=True, exist_ok=True)
            (context / name).write_bytes(content)
        (context / sources).mkdir()
        for source in SOURCES.values():
            shutil.copyfile(fetch(source), context / sources / source.name)
        yield context

"""The installed command, outside the checkout. Its dependencies come from the tests' own."""

import os
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from pqike import __version__
from pqike.analysis.results.folder import Results

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    folder, pip = tmp_path_factory.mktemp("install"), [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", folder, CHECKOUT], check=True)
    (wheel,) = folder.glob("*.whl")
    assert not [name for name in zipfile.ZipFile(wheel).namelist() if "__pycache__" in name]
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "env"], check=True)
    python = folder / "env/bin/python"
    subprocess.run([*pip, "--python", python, "install", "--no-deps", wheel], check=True)
    (packages,) = folder.glob("env/lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    where = subprocess.check_output(
        [python, "-c", "import pqike; print(pqike.DATA)"], cwd="/", text=True
    )
    assert where.startswith(str(packages))
    return folder / "env/bin/pqike"


def test_it_measures_with_the_same_build(command, prefix, tmp_path):
    cell = ["--profile=leo-2pct", "--suite=x25519/falcon512", "--set=retransmit_timeout=0.3"]
    done = subprocess.run(
        [command, "bench", *cell, "-n", "10", "--runtime=netns"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "building" not in done.stderr
    (folder,) = tmp_path.glob("results/*")
    assert Results(folder).cells[0]["established"] == 10


def test_version_and_completion(command):
    assert subprocess.check_output([command, "--version"], text=True) == f"pqike {__version__}\n"
    asked = {
        "_PQIKE_COMPLETE": "complete_bash",
        "COMP_WORDS": "pqike scenario re",
        "COMP_CWORD": "2",
    }
    assert subprocess.check_output([command], env=os.environ | asked, text=True) == "rekey\n"

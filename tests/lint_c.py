"""Compiles our C with warnings as errors, which a user's build does not."""

import subprocess
import sys
from pathlib import Path

from pqike.harness.build.context import build_context, recipe_files
from pqike.harness.build.host import host_build

compiler = host_build() / "bin/strongswan-cc"
with build_context(recipe_files()) as context:
    sources = [*context.glob("plugins/*/*.c"), *Path(__file__).parent.absolute().glob("*/*.c")]
    command = [compiler, "-Werror", "-Igenerated", "-c", *sorted(sources)]
    sys.exit(subprocess.call(command, cwd=context))

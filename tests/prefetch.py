"""Fetches what the slow tests need, so that CI can do it while the daemon is built."""

from pqike.harness.build.packages import require_packages
from tests.netem.machine import kernel_files

require_packages("the report's test", "chromium")
kernel_files()

"""The report in headless Chromium."""

import json
import re
import subprocess

from pqike.analysis.report.page import write_report
from pqike.harness.build.packages import require_packages
from tests.support import bench

# Sorts the set-up times downwards, and leaves in the title what the test cannot see otherwise.
PROBE = """<script>addEventListener("load", () => {
  const heads = [...document.querySelectorAll("th")], head = heads.find(h => h.textContent == "p50 ms");
  head.firstChild.click(); head.firstChild.click();
  document.title = JSON.stringify({
    sorted: [...head.closest("table").tBodies[0].rows].map(row => row.cells[0].textContent),
    broken: [...document.images].filter(image => !image.naturalWidth).length,
    images: document.images.length,
    clipped: [...document.querySelectorAll(".wide")].filter(d => d.scrollWidth > d.clientWidth).length,
  });
})</script>"""  # noqa: E501


def opened(page, folder):
    """What the page requested and logged, and its content afterwards."""
    log = folder / "network.json"
    options = ["--headless", "--no-sandbox", "--window-size=1366,900", "--enable-logging=stderr"]
    # No name resolves, so the browser's own housekeeping goes nowhere.
    options += ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"]
    files = [
        f"--user-data-dir={folder}/browser",
        f"--log-net-log={log}",
        "--dump-dom",
        page.as_uri(),
    ]
    done = subprocess.run(
        ["chromium", *options, *files], capture_output=True, text=True, timeout=90
    )
    requests = re.findall(r'"initiator":"(?:null|file:[^"]*)".*?"url":"([^"]*)"', log.read_text())
    return requests, re.findall(".*CONSOLE.*", done.stderr), done.stdout


def test_it_works_offline_logs_nothing_and_sorts(tmp_path):
    require_packages("the report's test", "chromium")
    suites = ["x25519/ed25519", "x25519+mlkem768+mlkem1024/mldsa87", "x25519+mlkem768/falcon512"]
    report = write_report(bench(tmp_path, suites, ["delay 20ms"], n=12))
    (probed := tmp_path / "probed.html").write_text(report.read_text() + PROBE)
    requests, logged, page = opened(probed, tmp_path)
    assert (requests, logged) == ([], [])
    assert json.loads(re.search("<title>(.*)</title>", page)[1]) == {
        "sorted": [suites[1], suites[2], suites[0]],
        "broken": 0,
        "images": 8,
        "clipped": 0,
    }

    (faulty := tmp_path / "faulty.html").write_text(
        '<img src="http://pqike.invalid/x"><script>x()</script>'
    )
    requests, logged, _ = opened(faulty, tmp_path)
    assert requests == ["http://pqike.invalid/x"] and logged

"""`pqike tune` at full size."""

import pytest

from tests.acceptance.test_bench import run

pytestmark = pytest.mark.acceptance


@pytest.mark.parametrize(
    ("profile", "least_gain"), [("leo-2pct", 8), ("geo-2pct", 3), ("narrowband", 0.99)]
)
def test_tuned_settings(tmp_path, prefix, profile, least_gain):
    cell = ["--suite", "x25519+mlkem1024/mldsa87", "--profile", profile]
    before, after = run(tmp_path, "tune", *cell, "--seed", 1, "--runtime", "netns").cells
    gain, more = (
        before["p99_ms"] / after["p99_ms"],
        after["mean_ip_bytes"] / before["mean_ip_bytes"],
    )
    print(
        f"\n{profile}: p99 {before['p99_ms']:.0f} -> {after['p99_ms']:.0f} ms ({gain:.1f} times), "
        f"failed {before['failed']} -> {after['failed']}, bytes {more - 1:+.2%}; "
        + after["settings"]
    )
    assert gain >= least_gain and more <= 1.1 and after["failed"] <= before["failed"]

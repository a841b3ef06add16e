"""Time and memory at a tenth of a large run, and at all of it."""

from tests.perf.timing import timed


def _line(name, run):
    cells = run.results.cells
    valid = sum(cell["verdict"] == "valid" for cell in cells)
    return f"{name}: {run.wall_s:.0f} s, {run.peak_mb:.0f} MB, {valid} of {len(cells)} valid"


def one_cell(folder):
    for n in (5000, 50_000):
        options = ["--suite=x25519+mlkem768/mldsa65", "--seed=1", "--runtime=netns", "-n", n]
        yield _line(
            f"{n:,} handshakes", timed(folder / str(n), "bench", *options, watch_memory=True)
        )


def many_cells(folder):
    suites = [
        f"--sig={name}" for name in ("ed25519", "falcon512", "mldsa44", "mldsa65", "ecdsa256")
    ]
    suites += ["--kem=x25519", "--kem=x25519+mlkem768", "--profile=leo-1pct", "--profile=leo-0pct"]
    for count in (5, 50):
        sizes = ",".join(str(1480 - 8 * step) for step in range(count))
        options = [*suites, f"--set=fragment_size={sizes}", "--seed=1", "--runtime=netns", "-n", 20]
        yield _line(
            f"{20 * count:,} cells",
            timed(folder / str(count), "bench", *options, watch_memory=True),
        )

"""`pqike bench` and `pqike setup`."""

from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pqike.harness.cli import selection
from pqike.harness.cli.output import Format, FormatOption, note
from pqike.harness.cli.report import finish_report

if TYPE_CHECKING:
    from pqike.analysis.results.folder import Results
    from pqike.analysis.spec.experiment import Experiment

_INTERRUPTED = 130


class RuntimeChoice(StrEnum):
    AUTO = "auto"
    DOCKER = "docker"
    NETNS = "netns"


class LinkChoice(StrEnum):
    AUTO = "auto"
    NETEM = "netem"
    USERSPACE = "userspace"


RuntimeOption = Annotated[
    RuntimeChoice, typer.Option(help="auto takes Docker where an engine answers.")
]
LinkOption = Annotated[LinkChoice, typer.Option(help="auto takes netem where the kernel has it.")]
CountOption = Annotated[int | None, typer.Option("-n", help="Handshakes in each cell. [500]")]
SeedOption = Annotated[int | None, typer.Option(help="The forwarder's seed. [random]")]
OutOption = Annotated[Path | None, typer.Option(help="A new or empty folder. [results/DATE]")]


def setup(runtime: RuntimeOption = RuntimeChoice.AUTO) -> None:
    """Fetch and build the daemon now, instead of on the first bench."""
    from pqike.harness.lane.choose import prepare_runtime

    prepare_runtime(runtime)


def bench(
    experiment_file: selection.ExperimentFile = None,
    profile: selection.Profiles = None,
    netem: selection.Netem = None,
    suite: selection.Suites = None,
    kem: selection.Kems = None,
    sig: selection.Sigs = None,
    assignments: selection.Assignments = None,
    certs: selection.Certs = None,
    require: selection.Requirements = None,
    n: CountOption = None,
    seed: SeedOption = None,
    out: OutOption = None,
    runtime: RuntimeOption = RuntimeChoice.AUTO,
    link: LinkOption = LinkChoice.AUTO,
    serial: Annotated[bool, typer.Option("--serial", help="One handshake at a time.")] = False,
    save_keys: Annotated[
        bool, typer.Option("--save-keys", help="Save session keys, so Wireshark can decrypt.")
    ] = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """Measure real handshakes, and write a results folder and a report."""
    experiment = selection.select(
        experiment_file,
        profile,
        netem,
        suite,
        kem,
        sig,
        assignments,
        certs=certs,
        require=require,
        n=n,
        seed=seed,
    )
    results = run_experiment(experiment, out, runtime, link, serial, save_keys)
    finish_report(results, form)


def run_experiment(
    experiment: "Experiment",
    out: Path | None,
    runtime: RuntimeChoice,
    link: LinkChoice,
    serial: bool = False,
    save_keys: bool = False,
) -> "Results":
    import secrets

    from pqike.harness.lane.choose import prepare_runtime
    from pqike.harness.run.bench import Options, check_can_run
    from pqike.harness.run.entry import measure
    from pqike.harness.run.writer import check_output_folder, default_output_folder

    out = out or default_output_folder()
    check_output_folder(out)
    check_can_run(link, experiment.cells)
    seed = secrets.randbelow(10**9) if experiment.seed is None else experiment.seed
    new_runtime = prepare_runtime(runtime, experiment.cells)
    try:
        return measure(
            experiment,
            Options(seed, link, serial, save_keys),
            new_runtime,
            out,
            meanwhile=lambda: import_module("pqike.analysis.report.page"),
        )
    except KeyboardInterrupt:
        note(f"interrupted; finished cells are in {out}" if out.exists() else "interrupted")
        raise typer.Exit(_INTERRUPTED) from None

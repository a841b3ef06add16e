"""`pqike bench` and `pqike setup`."""

from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pqike.errors import InputError, require_extra
from pqike.harness.cli import selection
from pqike.harness.cli.output import Format, FormatOption, note
from pqike.harness.cli.report import finish_report

if TYPE_CHECKING:
    from pqike.analysis.results.folder import Results
    from pqike.analysis.spec.experiment import Experiment
    from pqike.harness.run.plan import Plan
    from pqike.harness.scenarios.scenario import Scenario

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
    RuntimeChoice, typer.Option(help="auto takes Docker where it works, or else namespaces.")
]
LinkOption = Annotated[LinkChoice, typer.Option(help="auto takes netem where the kernel has it.")]
CountOption = Annotated[int | None, typer.Option("-n", help="Handshakes in each cell. [500]")]
SeedOption = Annotated[int | None, typer.Option(help="The forwarder's seed. [random]")]
OutOption = Annotated[Path | None, typer.Option(help="A new or empty folder. [results/DATE]")]
ResumeOption = Annotated[bool, typer.Option("--resume", help="Finish the run in the folder.")]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Spread the cells over this Dask cluster.")
]


@dataclass(frozen=True)
class Run:
    """Where and how to measure."""

    out: Path | None
    runtime: RuntimeChoice
    link: LinkChoice
    resume: bool = False
    scheduler: str | None = None
    serial: bool = False
    save_keys: bool = False
    report: bool = True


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
    precision: Annotated[
        str | None, typer.Option(metavar="5%", help="Sample until each mean is this tight.")
    ] = None,
    n: CountOption = None,
    seed: SeedOption = None,
    out: OutOption = None,
    resume: ResumeOption = False,
    runtime: RuntimeOption = RuntimeChoice.AUTO,
    link: LinkOption = LinkChoice.AUTO,
    scheduler: SchedulerOption = None,
    cpu_limit: selection.CpuLimit = None,
    load: selection.Load = None,
    serial: Annotated[bool, typer.Option("--serial", help="One handshake at a time.")] = False,
    save_keys: Annotated[
        bool, typer.Option("--save-keys", help="Save session keys, so Wireshark can decrypt.")
    ] = False,
    no_report: Annotated[
        bool, typer.Option("--no-report", help="Leave the report to `pqike report`.")
    ] = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """Measure real handshakes, and write a results folder and a report."""
    if resume and experiment_file and not out:
        out, experiment_file = Path(experiment_file), None
    chosen = (profile, netem, suite, kem, sig, selection.with_cpu_limit(assignments, cpu_limit))
    run = Run(out, runtime, link, resume, scheduler, serial, save_keys, not no_report)
    if resume and out and not (experiment_file or any(chosen) or n or precision):
        from pqike.analysis.results.folder import Results
        from pqike.harness.run.resume import recorded_plan

        plan = recorded_plan(Results(out), certs, load)
        experiment = plan.experiment if seed is None else replace(plan.experiment, seed=seed)
    else:
        experiment = selection.select(
            experiment_file,
            *chosen,
            load,
            certs=certs,
            require=require,
            precision=precision,
            n=n,
            seed=seed,
        )
    required = require or [requirement.text for requirement in experiment.requirements]
    finish_report(run_experiment(experiment, run), form, required, run.report)


def _plan(experiment: "Experiment", run: Run, scenario: "Scenario | None") -> tuple["Plan", Run]:
    """A resumed run keeps its seed and link, and its runtime unless another is given."""
    import secrets

    from pqike.analysis.results.folder import Results
    from pqike.harness.run.plan import Options, Plan
    from pqike.harness.run.resume import recorded_options
    from pqike.harness.run.writer import check_output_folder, default_output_folder

    if run.resume and not run.out:
        raise InputError("--resume needs the run's folder, as in --out DIR")
    out, runtime = run.out or default_output_folder(), run.runtime
    options = Options(secrets.randbelow(10**9), run.link, run.serial, run.save_keys)
    if resume := run.resume and (out / "run.json").exists():
        earlier = Results(out)
        options = recorded_options(earlier)
        if run.link not in (LinkChoice.AUTO, options.link) and options.link != LinkChoice.AUTO:
            raise InputError(f"cannot resume {out}: its link is {options.link}, not {run.link}")
        keys = options.save_keys or run.save_keys
        options = replace(options, serial=options.serial or run.serial, save_keys=keys)
        if runtime is RuntimeChoice.AUTO and earlier.run["runtime"] in list(RuntimeChoice):
            runtime = RuntimeChoice(earlier.run["runtime"])
    else:
        check_output_folder(out)
    if experiment.seed is not None:
        options = replace(options, seed=experiment.seed)
    if runtime is RuntimeChoice.AUTO and experiment.cells[0].settings.load:
        # A container would not have the user's program.
        runtime = RuntimeChoice.NETNS
    return Plan(experiment, options, scenario), replace(
        run, out=out, runtime=runtime, resume=resume
    )


def run_experiment(
    experiment: "Experiment", run: Run, scenario: "Scenario | None" = None
) -> "Results":
    from pqike.harness.lane.choose import prepare_runtime
    from pqike.harness.run.entry import check_can_run, measure, what_is_kept

    plan, run = _plan(experiment, run, scenario)
    assert run.out
    check_can_run(plan.options.link, experiment.cells)
    try:
        if run.scheduler:
            require_extra("distributed", "cluster", "--scheduler")
            from pqike.harness.run.cluster import measure_on_cluster

            return measure_on_cluster(plan, run.scheduler, run.runtime, run.out, run.resume)
        new_runtime = prepare_runtime(run.runtime, experiment.cells, scenario)
        preload = partial(
            import_module, f"pqike.analysis.report.{'page' if run.report else 'tables'}"
        )
        return measure(plan, new_runtime, run.out, run.resume, preload)
    except KeyboardInterrupt:
        note(f"interrupted{what_is_kept(run.out)}")
        raise typer.Exit(_INTERRUPTED) from None

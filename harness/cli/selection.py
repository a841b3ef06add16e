"""The options that select cells, shared by the commands that measure or predict."""

from typing import TYPE_CHECKING, Annotated

import typer

from pqike.harness.cli.output import note

if TYPE_CHECKING:
    from pqike.analysis.spec.experiment import Experiment

_Several = list[str] | None

ExperimentFile = Annotated[
    str | None,
    typer.Argument(
        metavar="[EXPERIMENT.yaml]", help="An experiment file, or the name of a shipped one."
    ),
]
Profiles = Annotated[
    _Several,
    typer.Option(
        "--profile", metavar="P", help="A shipped profile, a YAML file or a trace. [leo-2pct]"
    ),
]
Netem = Annotated[
    _Several,
    typer.Option("--netem", metavar="ARGS", help='Each direction, such as "delay 50ms loss 2%".'),
]
Suites = Annotated[
    _Several,
    typer.Option("--suite", metavar="S", help="KE[+KE...]/SIG, or the name of a set. [default]"),
]
Kems = Annotated[
    _Several,
    typer.Option("--kem", metavar="K", help="KE[+KE...], crossed with each --sig. [x25519]"),
]
Sigs = Annotated[
    _Several,
    typer.Option("--sig", metavar="G", help="A signature, crossed with each --kem. [ed25519]"),
]
Certs = Annotated[
    str | None, typer.Option(metavar="DIR", help="Your own certificates; keys are optional.")
]
Requirements = Annotated[
    _Several,
    typer.Option("--require", metavar="LIMIT", help='Such as "p99<5s" or "failure<0.1%".'),
]
Assignments = Annotated[
    _Several,
    typer.Option("--set", metavar="KEY=V[,V...]", help="A setting; see `pqike list settings`."),
]
CpuLimit = Annotated[
    str | None,
    typer.Option(metavar="[END=]SPEED", help="Slow one end's CPU, as in 25% or responder=25%."),
]
Load = Annotated[
    str | None, typer.Option(metavar="COMMAND", help="Run this on the same core as that end.")
]


def with_cpu_limit(assignments: _Several, cpu_limit: str | None) -> list[str]:
    end, _, speed = (cpu_limit or "").rpartition("=")
    settings = {"cpu_limit": speed, "constrained": end.strip().lower()}
    return [*(assignments or []), *(f"{name}={value}" for name, value in settings.items() if value)]


def select(
    file: str | None,
    profiles: _Several = None,
    netem: _Several = None,
    suites: _Several = None,
    kems: _Several = None,
    sigs: _Several = None,
    assignments: _Several = None,
    load: str | None = None,
    **others: int | str | _Several,
) -> "Experiment":
    from pqike.analysis.spec import documents, experiment

    given = {"profiles": profiles, "netem": netem, "suites": suites, "kems": kems, "sigs": sigs}
    options = documents.validate(
        experiment.Selection,
        {
            **{name: values for name, values in given.items() if values},
            **{name: value for name, value in others.items() if value is not None},
            "settings": experiment.parse_assignments(assignments or []),
        },
        "command line",
    )
    resolved = experiment.resolve_experiment(file, options, load or "")
    if resolved.own_chain:
        note(f"certificates: {resolved.own_chain}")
    return resolved

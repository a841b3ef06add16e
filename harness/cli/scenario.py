"""`pqike scenario`."""

from collections.abc import Callable
from dataclasses import replace
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pqike.errors import InputError, require_extra, unknown
from pqike.harness.cli import bench, selection
from pqike.harness.cli.output import Format, FormatOption
from pqike.harness.cli.report import finish_report

if TYPE_CHECKING:
    from pqike.analysis.spec.cell import Cell
    from pqike.harness.scenarios.scenario import Scenario


class Name(StrEnum):
    TRAFFIC = "traffic"
    REKEY = "rekey"
    HANDOVER = "handover"
    OUTAGE = "outage"
    STORM = "storm"
    YARDSTICKS = "yardsticks"


_RANGES = {"hops": (1, 16), "terminals": (1, 4000), "dpd_delay": (1, 600), "seconds": (0.1, 600)}


def _listed(text: str) -> Any:
    return typer.Option(metavar="V[,V...]", help=text)


def _option_values(name: str, texts: list[str]) -> list[Any]:
    from pqike.analysis.spec import units

    words = [word.strip() for text in texts for word in text.split(",")]
    if name not in _RANGES:
        return words
    read: Callable[[str], float] = units.seconds if name in ("seconds", "dpd_delay") else float
    (least, most), values = _RANGES[name], []
    for word in words:
        try:
            value = read(word)
        except ValueError:
            value = 0
        if not least <= value <= most or (name != "seconds" and value % 1):
            kind = "a time in seconds" if name == "seconds" else "a whole number"
            option = name.replace("_", "-")
            raise InputError(f"--{option} has {word!r}, but takes {kind} from {least} to {most}")
        values.append(value if value % 1 else int(value))
    return list(dict.fromkeys(values))


def _cases(
    scenario: "Scenario", cells: "tuple[Cell, ...]", given: dict[str, Any], only: list[str]
) -> "tuple[Cell, ...]":
    from pqike.analysis.model.prediction import unsupported
    from pqike.analysis.spec.experiment import limit_cells

    options = dict(scenario.options)
    for name, texts in given.items():
        if texts and name not in options:
            raise InputError(f"the scenario {scenario.name} has no --{name.replace('_', '-')}")
        if texts:
            options[name] = texts if isinstance(texts, bool) else _option_values(name, texts)
    for cell in cells:
        if reason := unsupported(cell.suite, cell.settings):
            raise InputError(f"{cell} is unsupported: {reason}")
        if cell.settings.ipv6 or cell.settings.virtual_ip:
            raise InputError("scenarios run on IPv4, without a virtual IP")
        if cell.settings.child_sa != (scenario.name != Name.YARDSTICKS):
            raise InputError(f"the scenario {scenario.name} sets child_sa itself")
    cases: dict[Cell, None] = {}
    for cell in cells:
        cases |= dict.fromkeys(scenario.cells(cell, **options))
        limit_cells(len(cases))
    wanted = _option_values("case", only)
    for name in set(wanted).difference(names := {cell.case.name for cell in cases}):
        raise unknown("case", name, names)
    return tuple(cell for cell in cases if not wanted or cell.case.name in wanted)


def scenario(
    name: Annotated[Name, typer.Argument()],
    profile: Annotated[list[str] | None, typer.Option(metavar="P", help="As for bench.")] = None,
    netem: selection.Netem = None,
    suite: Annotated[list[str] | None, typer.Option(metavar="S", help="As for bench.")] = None,
    kem: selection.Kems = None,
    sig: selection.Sigs = None,
    assignments: selection.Assignments = None,
    certs: selection.Certs = None,
    case: Annotated[list[str] | None, _listed("Run only the cases of this name.")] = None,
    seconds: Annotated[list[str] | None, _listed("Of an outage, or of each iperf3 run.")] = None,
    dpd_delay: Annotated[list[str] | None, _listed("outage: seconds between checks.")] = None,
    hops: Annotated[list[str] | None, _listed("handover, yardsticks: links in series.")] = None,
    terminals: Annotated[list[str] | None, _listed("storm: how many.")] = None,
    switch_to: Annotated[list[str] | None, _listed("rekey: the other suite.")] = None,
    data_loss_only: Annotated[
        bool,
        typer.Option("--data-loss-only", help="tcp-cert: lose only the certificate's segments."),
    ] = False,
    require: selection.Requirements = None,
    n: Annotated[int | None, typer.Option("-n", help="Trials in each cell.")] = None,
    seed: bench.SeedOption = None,
    out: bench.OutOption = None,
    resume: bench.ResumeOption = False,
    runtime: bench.RuntimeOption = bench.RuntimeChoice.AUTO,
    cpu_limit: selection.CpuLimit = None,
    load: selection.Load = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Measure life after the handshake, or set IKEv2 beside other protocols."""
    from pqike.analysis.spec.experiment import limit_total, parse_assignments
    from pqike.harness.scenarios.scenario import load_scenario

    chosen = load_scenario(name)
    if chosen.needs_mavlink:
        require_extra("pymavlink", "mavlink", f"the scenario {name}")
    settings = selection.with_cpu_limit(assignments, cpu_limit)
    defaults = {"child_sa": "yes", **chosen.settings}
    settings += [f"{k}={v}" for k, v in defaults.items() if k not in parse_assignments(settings)]
    experiment = selection.select(
        None,
        profile or (None if netem else [chosen.profile]),
        netem,
        suite or (None if kem or sig or certs else list(chosen.suites)),
        kem or (["x25519+mlkem768"] if certs and not suite else None),
        sig,
        settings,
        load,
        certs=certs,
        require=require,
        n=chosen.n if n is None else n,
        seed=seed,
    )
    for requirement in experiment.requirements:
        if requirement.figure in ("retransmit", "bytes"):
            raise InputError(f"a scenario has no figure for the requirement {requirement}")
    given = {"seconds": seconds, "dpd_delay": dpd_delay, "hops": hops, "terminals": terminals}
    others = {"switch_to": switch_to, "data_loss_only": data_loss_only}
    cells = _cases(chosen, experiment.cells, {**given, **others}, case or [])
    limit_total(experiment.n * len(cells))
    # Only the forwarder can cut a link, and share it on purpose.
    run = bench.Run(out, runtime, bench.LinkChoice.USERSPACE, resume)
    results = bench.run_experiment(replace(experiment, cells=cells), run, chosen)
    finish_report(results, form, require or [])

"""`pqike doctor`."""

import typer

from pqike.errors import PrerequisiteError
from pqike.harness.cli import bench, scenario, selection
from pqike.harness.cli.output import Format, FormatOption, print_rows


def _check_machine(form: Format) -> None:
    from dataclasses import asdict

    from pqike.harness.machine import examine_machine
    from pqike.harness.scenarios.needs import examine_needs
    from pqike.harness.scenarios.scenario import load_scenario

    findings, usable = examine_machine()
    findings += [examine_needs(load_scenario(name)) for name in scenario.Name]
    print_rows([asdict(finding) for finding in findings], form)
    if not usable:
        raise PrerequisiteError("neither runtime works here; `predict` and `fragments` still do")


def doctor(
    profile: selection.Profiles = None,
    netem: selection.Netem = None,
    runtime: bench.RuntimeOption = bench.RuntimeChoice.AUTO,
    link: bench.LinkOption = bench.LinkChoice.AUTO,
    form: FormatOption = Format.TABLE,
) -> None:
    """Show what this machine can run; or, given a profile, measure that link against it."""
    if not (profile or netem):
        _check_machine(form)
        return

    from pqike.harness.lane.choose import prepare_runtime
    from pqike.harness.run.entry import check_can_run
    from pqike.harness.run.link_probe import probe_links

    cells = selection.select(None, profile, netem, sigs=["ed25519"]).cells
    check_can_run(link, cells)
    rows = probe_links(prepare_runtime(runtime), [cell.profile for cell in cells], link)
    print_rows(rows, form)
    if not all(row["ok"] for row in rows):
        raise typer.Exit(1)

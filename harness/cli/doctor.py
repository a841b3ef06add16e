"""`pqike doctor`."""

from pqike.errors import PrerequisiteError
from pqike.harness.cli.output import Format, FormatOption, print_rows


def doctor(form: FormatOption = Format.TABLE) -> None:
    """Show what this machine can run. It builds and installs nothing."""
    from dataclasses import asdict

    from pqike.harness.machine import examine_machine

    findings, usable = examine_machine()
    print_rows([asdict(finding) for finding in findings], form)
    if not usable:
        raise PrerequisiteError("neither runtime works here; `predict` and `fragments` still do")

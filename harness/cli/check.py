"""`pqike check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pqike.analysis.report.text import shown
from pqike.errors import InputError
from pqike.harness.cli import selection
from pqike.harness.cli.output import (
    Format,
    FormatOption,
    print_json,
    print_sections,
    print_table,
    say,
)

if TYPE_CHECKING:
    from pqike.analysis.audit.check import Checked
    from pqike.analysis.audit.finding import Finding

_MOST_FAULTS_REPEATED = 10


def _overview(checked: "Checked") -> dict[str, object]:
    return {
        "connection": checked.name,
        "role": "initiator" if checked.initiates else "responder",
        "suite": checked.suite,
        "loads": checked.loads,
        "connects": checked.connects,
        "lower_bound": bool(checked.left_out),
        "estimated": checked.estimated,
        **(checked.time.intervals() if checked.time else {}),
    }


def _print_data(checked: list["Checked"], general: list["Finding"], form: Format) -> None:
    findings = [{"connection": None, **finding._asdict()} for finding in general]
    findings += [{"connection": c.name, **f._asdict()} for c in checked for f in c.findings]
    both = [(_overview(c), [step.describe() for step in c.exchanges]) for c in checked]
    if form is Format.JSON:
        connections = [overview | {"exchanges": rows} for overview, rows in both]
        print_json({"connections": connections, "findings": findings})
    else:
        exchanges = [overview | row for overview, rows in both for row in rows]
        print_sections({"exchanges": exchanges, "findings": findings}, form)


def _print_findings(findings: list["Finding"]) -> None:
    for finding in findings:
        say(f"{finding.severity}: {shown(finding.message)}")


def _print_connection(checked: "Checked") -> None:
    from pqike.analysis.model.distribution import QUANTILES
    from pqike.analysis.report import text

    overview, time = _overview(checked), checked.time
    figures = ("fragments", "packets", "bytes", "headroom")
    rows = [
        {"exchange": row["exchange"], **{name: text.pair(row, name) for name in figures}}
        for row in (step.describe() for step in checked.exchanges)
    ]
    title = f"\n{shown(checked.name)}: {checked.suite or 'discarded'}, as {overview['role']}"
    if checked.left_out:
        title += " (lower bounds)"
    if checked.estimated:
        title += " (estimates)"
    print_table(rows, title, right=figures)
    if time and time.mean_ms is None:
        say("no handshake can succeed")
    elif time:
        times = (f"{name} {text.with_interval(overview, name)} ms" for name in ("mean", *QUANTILES))
        say(
            f"{'at least: ' if checked.left_out else ''}{', '.join(times)}; "
            f"{text.probability(time.retransmit)} retransmit, "
            f"{text.failure(time.failure, time.samples)} fail"
        )
    _print_findings(checked.findings)


def check(
    swanctl_conf: Annotated[
        Path, typer.Argument(metavar="SWANCTL.CONF", help="With x509/ and x509ca/ beside it.")
    ],
    strongswan_conf: Annotated[
        Path | None, typer.Option(metavar="F", help="The daemon's settings. [its defaults]")
    ] = None,
    profile: selection.Profiles = None,
    netem: selection.Netem = None,
    sig: Annotated[
        str | None, typer.Option(metavar="G", help="Assume this where no certificate is found.")
    ] = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Predict what your own configuration does on a link, and say what will break."""
    from pqike.analysis.audit.check import DISCARDED, check_configuration
    from pqike.analysis.audit.finding import ERROR

    cell, *others = selection.select(None, profile, netem, sigs=[sig or "psk"]).cells
    if others:
        raise InputError("check takes one link; give one --profile or --netem")
    assumed = cell.suite.signature if sig else None
    checked, general = check_configuration(swanctl_conf, strongswan_conf, cell.profile, assumed)
    if form is Format.TABLE:
        say(f"Predicted on {cell.profile}.")
        say("Sizes are request/response, for a peer that mirrors this configuration.")
        say("With MOBIKE, each further address of a host adds 12 bytes to IKE_AUTH (IPv6: 24).")
        _print_findings(general)
        for one in checked:
            _print_connection(one)
    else:
        _print_data(checked, general, form)
    findings = [*general, *(finding for one in checked for finding in one.findings)]
    if faults := [finding.message for finding in findings if finding.check == DISCARDED]:
        raise InputError("\n".join(map(shown, faults[:_MOST_FAULTS_REPEATED])))
    if any(finding.severity == ERROR for finding in findings):
        raise typer.Exit(1)

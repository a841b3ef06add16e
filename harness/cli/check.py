"""`pqike check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pqike.errors import InputError
from pqike.harness.cli import selection
from pqike.harness.cli.output import Format, FormatOption, print_json, print_sections, print_table

if TYPE_CHECKING:
    from pqike.analysis.audit.findings import Checked, Finding


def _overview(checked: "Checked") -> dict[str, object]:
    connection = checked.connection
    suite = connection.cell.suite.name
    suite = suite.replace("/psk", "/eap") if connection.uses_eap else suite
    return {
        "connection": connection.name,
        "role": "initiator" if connection.initiates else "responder",
        "suite": suite if connection.whole else f"{suite.partition('/')[0]}/?",
        **(checked.time.intervals() if checked.time else {}),
    }


def _print_data(checked: list["Checked"], general: list["Finding"], form: Format) -> None:
    findings = [{"connection": None, **finding._asdict()} for finding in general]
    findings += [
        {"connection": c.connection.name, **f._asdict()} for c in checked for f in c.findings
    ]
    steps = [[step.describe() for step in c.connection.exchanges] for c in checked]
    both = list(zip(map(_overview, checked), steps, strict=True))
    if form is Format.JSON:
        connections = [overview | {"exchanges": rows} for overview, rows in both]
        print_json({"connections": connections, "findings": findings})
    else:
        exchanges = [overview | row for overview, rows in both for row in rows]
        print_sections({"exchanges": exchanges, "findings": findings}, form)


def _print_connection(checked: "Checked") -> None:
    from pqike.analysis.model.distribution import QUANTILES
    from pqike.analysis.report import text

    overview, time = _overview(checked), checked.time
    figures = ("fragments", "packets", "bytes", "headroom")
    rows = [
        {"exchange": step.name, **{name: text.pair(step.describe(), name) for name in figures}}
        for step in checked.connection.exchanges
    ]
    print_table(rows, "\n{connection}: {suite}, as {role}".format_map(overview), right=figures)
    if time and time.mean_ms is None:
        print("no handshake can succeed")
    elif time:
        times = (f"{name} {text.with_interval(overview, name)} ms" for name in ("mean", *QUANTILES))
        print(
            f"{', '.join(times)}; {text.probability(time.retransmit)} retransmit, "
            f"{text.failure(time.failure, time.samples)} fail"
        )
    for finding in checked.findings:
        print(f"{finding.severity}: {finding.message}")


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
    from pqike.analysis.audit.findings import ERROR, check_configuration

    cell, *others = selection.select(None, profile, netem, sigs=[sig or "psk"]).cells
    if others:
        raise InputError("check takes one link; give one --profile or --netem")
    assumed = cell.suite.signature if sig else None
    checked, general = check_configuration(swanctl_conf, strongswan_conf, cell.profile, assumed)
    if form is Format.TABLE:
        print(f"Predicted on {cell.profile}.")
        print("Sizes are request/response, for a peer that mirrors this configuration.")
        for finding in general:
            print(f"{finding.severity}: {finding.message}")
        for one in checked:
            _print_connection(one)
    else:
        _print_data(checked, general, form)
    if any(f.severity == ERROR for f in (*general, *(f for c in checked for f in c.findings))):
        raise typer.Exit(1)

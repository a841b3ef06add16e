"""`pqike fragments`: the IKEv2 exchanges in anyone's capture."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pqike.errors import InputError
from pqike.harness.cli.output import Format, FormatOption, note, print_rows, say

if TYPE_CHECKING:
    from pqike.analysis.capture import Capture, Handshake
    from pqike.analysis.capture.forecast import Forecaster


def fragments(
    captures: Annotated[
        list[Path],
        typer.Argument(
            metavar="CAPTURE...",
            help="pcap or pcapng files, gzipped or not, read as one; - is standard input.",
            readable=False,
        ),
    ],
    form: FormatOption = Format.TABLE,
    profile: Annotated[
        str | None,
        typer.Option(metavar="P", help="Predict each handshake's set-up time on this link."),
    ] = None,
    list_all: Annotated[
        bool, typer.Option("--all", help="List every handshake and exchange in the table.")
    ] = False,
    ladder: Annotated[
        str | None,
        typer.Option(
            metavar="SPI", help="Draw the handshake whose initiator SPI starts like this."
        ),
    ] = None,
    svg: Annotated[
        Path | None, typer.Option(metavar="FILE.svg", help="Also write the ladder as SVG.")
    ] = None,
    single_tap: Annotated[
        bool,
        typer.Option(
            "--single-tap", help="No packet was captured twice: count every repeat as sent."
        ),
    ] = False,
) -> None:
    """Count the fragments and retransmissions of each IKEv2 handshake in a capture."""
    from pqike.analysis.capture import read_capture
    from pqike.harness.cli import fragments_data, fragments_table

    if svg and ladder is None:
        raise InputError("--svg draws one handshake; name it with --ladder SPI")
    if svg and svg.suffix.lower() != ".svg":
        raise InputError(f"--svg is {str(svg)!r}, but the name must end in .svg")
    if captures.count(Path("-")) > 1:
        raise InputError("standard input (-) can be read only once")
    if profile is not None and ladder is not None:
        raise InputError("--ladder draws what was captured; use --profile without it")
    forecaster = None if profile is None else _forecaster(profile)

    capture = read_capture(captures, single_tap=single_tap)
    for warning in capture.warnings:
        note(f"pqike: warning: {warning}")
    _require_ikev2(capture)
    if ladder is not None:
        _draw(_choose(capture.handshakes, ladder), form, svg)
    elif form is Format.JSON:
        fragments_data.write_json(sys.stdout, capture, forecaster)
    elif form is Format.CSV:
        fragments_data.write_exchange_rows(sys.stdout, capture, forecaster)
    else:
        fragments_table.print_report(capture, list_all)
        if forecaster:
            fragments_table.print_forecasts(capture, forecaster)


def _forecaster(profile: str) -> "Forecaster":
    from pqike.analysis.capture.forecast import Forecaster
    from pqike.analysis.spec.profile import load_profile

    return Forecaster(load_profile(profile))


def _require_ikev2(capture: "Capture") -> None:
    if capture.handshakes:
        return
    if capture.cut_packets:
        raise InputError("the capture's snap length is too short to hold the IKE headers")
    if capture.ikev1_packets:
        raise InputError(
            f"the capture has IKEv1 only ({capture.ikev1_packets:,} packets); pqike reads IKEv2"
        )
    if capture.warnings:
        raise InputError(
            f"no IKE in what could be read of the capture's {capture.frames:,} packets"
        )
    raise InputError(f"no IKE in the capture's {capture.frames:,} packets")


def _choose(handshakes: list["Handshake"], typed: str) -> "Handshake":
    start = typed.strip().lower().removeprefix("0x").replace(":", "")
    matches = [handshake for handshake in handshakes if handshake.spi.startswith(start)]
    if len(matches) == 1:
        return matches[0]
    problem = f"starts {len(matches):,} initiator SPIs" if matches else "starts no initiator SPI"
    examples = ", ".join(handshake.spi for handshake in (matches or handshakes)[:3])
    raise InputError(f"--ladder {typed[:100]!r} {problem} in the capture; try one like {examples}")


def _draw(handshake: "Handshake", form: Format, svg: Path | None) -> None:
    from dataclasses import asdict

    from pqike.analysis.capture import drawing, ladder

    arrows = ladder.arrows(handshake)
    if svg:
        try:
            svg.write_text(drawing.as_svg(handshake, arrows), encoding="utf-8")
        except OSError as error:
            raise InputError(f"cannot write {str(svg)!r}: {error.strerror}") from error
        note(f"Wrote {str(svg)!r}")
    if form is Format.TABLE:
        say(drawing.as_text(handshake, arrows))
    else:
        print_rows([asdict(arrow) for arrow in arrows], form)

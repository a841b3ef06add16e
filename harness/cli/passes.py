"""`pqike pass`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from pqike.errors import InputError, require_extra
from pqike.harness.cli.output import Format, FormatOption, note, print_rows


def _moment(text: str) -> datetime:
    try:
        moment = datetime.now(UTC) if text == "now" else datetime.fromisoformat(text)
    except ValueError:
        raise InputError(
            f"--start is {text}, but it must be now, or like 2026-01-31T12:00"
        ) from None
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _write_profile(path: Path, texts: dict[str, str], rows: list[dict[str, float]]) -> None:
    import yaml

    from pqike.analysis.csvfile import write_csv

    trace = path.with_suffix(".csv")
    with trace.open("x", encoding="utf-8") as stream:
        write_csv(stream, list(rows[0]), rows)
    with path.open("x", encoding="utf-8") as stream:
        yaml.safe_dump({**texts, "trace": trace.name}, stream, sort_keys=False)


def satellite_pass(
    elements: Annotated[
        Path, typer.Argument(metavar="ELEMENTS", help="A TLE file, or an OMM as CSV or JSON.")
    ],
    lat: Annotated[float, typer.Option(min=-90, max=90, help="Degrees north.")],
    lon: Annotated[float, typer.Option(min=-180, max=180, help="Degrees east.")],
    altitude: Annotated[float, typer.Option(min=-500, max=9000, help="Metres.")] = 0,
    satellite: Annotated[
        str | None, typer.Option(help="Name or number, in a file of many.")
    ] = None,
    start: Annotated[str | None, typer.Option(help="UTC, or now. [the elements' epoch]")] = None,
    hours: Annotated[float, typer.Option(min=0.1, max=720)] = 24,
    min_elevation: Annotated[float, typer.Option(min=5, max=89, help="Degrees.")] = 10,
    out: Annotated[
        Path | None, typer.Option(help="Write a pass as this profile, NAME.yaml.")
    ] = None,
    number: Annotated[int | None, typer.Option(min=1, help="Which pass. [the highest]")] = None,
    frequency: Annotated[float, typer.Option(min=1, max=55, help="GHz.")] = 12,
    margin: Annotated[float, typer.Option(min=0, max=100, help="For the atmosphere, in dB.")] = 6,
    exceeded: Annotated[
        float, typer.Option(min=0.001, max=5, help="Weather this bad or worse, in % of the year.")
    ] = 1,
    dish: Annotated[float, typer.Option(min=0.1, max=50, help="Diameter in metres.")] = 0.6,
    bent_pipe: Annotated[
        bool, typer.Option("--bent-pipe", help="Up and down to a nearby gateway: twice the delay.")
    ] = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """List a satellite's passes over a place, and make a profile of one. Works offline."""
    if out and out.suffix not in (".yaml", ".yml"):
        raise InputError(f"--out is {out}, but it must end in .yaml")
    for path in (out, out.with_suffix(".csv")) if out else ():
        if path.exists() or not path.absolute().parent.is_dir():
            raise InputError(f"--out: {path} exists already, or its folder does not")
    for module in ("itur", "skyfield"):
        require_extra(module, "orbit", "pass")
    from pqike.analysis import orbit
    from pqike.analysis.elements import read_satellite

    body, station = read_satellite(elements, satellite), orbit.Station(lat, lon, altitude)
    begins = _moment(start) if start else body.epoch.utc_datetime()
    windows = orbit.find_windows(body, station, begins, hours, min_elevation)
    if len(windows) < (number or 1):
        raise InputError(
            f"{body.name} rises above {min_elevation:g} degrees and sets {len(windows)} times "
            f"in the {hours:g} hours from {begins:%Y-%m-%d %H:%M} UTC; raise --hours, "
            "unless it is geostationary or never comes this far north or south"
        )
    rows = [
        {
            "pass": position,
            "rises": window.rises.isoformat(timespec="milliseconds"),
            "sets": window.sets.isoformat(timespec="milliseconds"),
            "seconds": round(window.seconds, 1),
            "highest_deg": round(window.highest_deg, 1),
        }
        for position, window in enumerate(windows, 1)
    ]
    if out:
        window = windows[number - 1] if number else max(windows, key=lambda w: w.highest_deg)
        budget = orbit.Budget(frequency, margin, exceeded, dish)
        texts = {
            "description": f"{body.name} over {lat:g}, {lon:g} from "
            f"{window.rises:%Y-%m-%d %H:%M:%S} UTC, up to {window.highest_deg:.0f} degrees",
            "source": "slant range by Skyfield; attenuation by ITU-R P.618 (itur)",
            "assumptions": f"{budget}; {'two legs' if bent_pipe else 'one leg'}",
        }
        _write_profile(
            out, texts, orbit.trace_of_pass(body, station, window, budget, 1 + bent_pipe)
        )
        note(f"profile: {out}, with its trace {out.with_suffix('.csv')}")
    print_rows(rows, form)

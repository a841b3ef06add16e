"""Registers the subcommands and turns errors into exit statuses."""

import sys
from typing import Annotated

import typer

from pqike import __version__
from pqike.errors import PqikeError
from pqike.harness.cli.bench import bench, setup
from pqike.harness.cli.check import check
from pqike.harness.cli.compare import compare
from pqike.harness.cli.decide import recommend, tune
from pqike.harness.cli.doctor import doctor
from pqike.harness.cli.fragments import fragments
from pqike.harness.cli.listing import list_catalogue
from pqike.harness.cli.output import note, say
from pqike.harness.cli.paper import paper
from pqike.harness.cli.passes import satellite_pass
from pqike.harness.cli.predict import predict
from pqike.harness.cli.primitives import primitives
from pqike.harness.cli.report import report
from pqike.harness.cli.scenario import scenario

app = typer.Typer(
    help="Measure post-quantum IKEv2 on real strongSwan over impaired links.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_COMMANDS = (bench, predict, recommend, tune, check, compare, fragments, report, paper, primitives)
for command in (*_COMMANDS, scenario, doctor, setup):
    app.command()(command)
app.command("pass")(satellite_pass)
app.command("list")(list_catalogue)


def _print_version(wanted: bool) -> None:
    if wanted:
        say(f"pqike {__version__}")
        raise typer.Exit


@app.callback()
def _global_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def run() -> None:
    try:
        app(prog_name="pqike")
    except PqikeError as error:
        note(f"pqike: {error}")
        sys.exit(error.exit_status)
    except OSError as error:
        note(f"pqike: {error}")
        sys.exit(PqikeError.exit_status)

"""The `simbec` command."""

from typing import Annotated

import typer

from simbec import __version__
from simbec.cli.demo import demo
from simbec.cli.extract import extract

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.command()(demo)
app.command()(extract)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"simbec {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Extract the few strongest independent sources from a many-channel recording."""

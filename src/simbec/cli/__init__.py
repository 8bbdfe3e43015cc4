"""The `simbec` command."""

from typing import Annotated

import typer

from simbec import __version__
from simbec.cli.cleaning import clean
from simbec.cli.commands import apply, assess, extract, info
from simbec.cli.demo import demo
from simbec.cli.options import expanded
from simbec.cli.pulses import pulses

# Rich's layout of the help would take longer to load than all the rest.
app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in demo, info, extract, clean, apply, assess, pulses:
    app.command()(expanded(command))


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

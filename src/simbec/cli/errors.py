"""Turning a failure into one line for the user."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer

from simbec.summary import printable


@contextmanager
def plain_errors() -> Iterator[None]:
    """Bad input and file trouble end the command with their message and exit code 1."""
    try:
        yield
    except (ValueError, TypeError, OSError, MemoryError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}."
        typer.echo(f"Error: {printable(message)}", err=True)
        raise typer.Exit(1) from error

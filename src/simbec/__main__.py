"""`python -m simbec` is the `simbec` command."""

from simbec.cli import app

app(prog_name="simbec")

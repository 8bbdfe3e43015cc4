"""The experiments of the two papers. Run `python -m experiments --help`."""

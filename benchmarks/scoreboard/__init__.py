"""simbec and its peers on real recordings. Run `python -m benchmarks.scoreboard --help`."""

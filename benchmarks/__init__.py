"""Speed and reliability against the peers. Run `python -m benchmarks --help`."""

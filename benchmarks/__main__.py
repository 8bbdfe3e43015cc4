"""Runs the chosen benchmarks and prints their tables as Markdown."""

import argparse
from collections.abc import Sequence
from importlib import import_module

from benchmarks import size
from benchmarks.timing import print_setting

SECTIONS = (
    "defaults",
    "embeddings",
    "asking",
    "time_structure",
    "shapes",
    "interfaces",
    "planted",
    "top_sources",
    "full_separation",
    "criteria",
    "overheads",
    "accuracy",
    "calibration",
    "counting",
    "trust",
    "limits",
    "recordings",
    "pulses",
    "study",
    "command",
    "beyond_memory",
    "cluster",
    "gpu",
)


def main(words: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--toy", action="store_true", help="tiny inputs, to show that it runs")
    arguments = parser.parse_args(words)
    sections = [import_module(f"benchmarks.{name}") for name in arguments.only]

    print_setting()
    with size.toy(arguments.toy):
        for section in sections:
            section.run(arguments.seed)


# A cluster's workers import this module again.
if __name__ == "__main__":
    main()

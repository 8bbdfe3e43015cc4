"""Runs the chosen benchmarks and prints their tables as Markdown."""

import argparse
from importlib import import_module
from importlib.metadata import version

from threadpoolctl import threadpool_info

SECTIONS = (
    "defaults",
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
    "command",
    "beyond_memory",
    "cluster",
    "gpu",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    sections = [import_module(f"benchmarks.{name}") for name in arguments.only]

    packages = ("simbec", "numpy", "numba", "scikit-learn", "python-picard")
    print(", ".join(f"{name} {version(name)}" for name in packages))
    for pool in threadpool_info():
        if pool["user_api"] == "blas":
            print(f"{pool['prefix']}: {pool.get('architecture')}, {pool['num_threads']} threads")
    for section in sections:
        section.run(arguments.seed)


# A cluster's workers import this module again.
if __name__ == "__main__":
    main()

"""Repeats the papers' experiments, prints their tables as Markdown, and draws their figures."""

import argparse
from pathlib import Path

from experiments import five_among_hundred, nine_images, sensor_curves

parser = argparse.ArgumentParser(prog="python -m experiments", description=__doc__)
parser.add_argument("--figures", type=Path, default=Path("build/figures"), help="Their folder.")
parser.add_argument("--seed", type=int, default=0)
arguments = parser.parse_args()

arguments.figures.mkdir(parents=True, exist_ok=True)
nine_images.run(arguments.seed, arguments.figures)
five_among_hundred.run(arguments.seed)
sensor_curves.run(arguments.seed, arguments.figures)
print(f"\nThe figures are in {arguments.figures}.")

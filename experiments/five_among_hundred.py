"""Five skewed binary sources among 95 symmetric ones (Cruces, Cichocki and Amari 2004, IX)."""

import warnings

import numpy as np

import simbec
from benchmarks.timing import print_header, print_row
from simbec.basics.arrays import Float64

TRIALS = 300
FOUND = 0.95
# The paper states neither a number of samples nor a stopping rule.
N_SAMPLES = 5000
PAPER = {"contrast": "skewness", "solver": "natural-gradient", "refine": False, "max_iter": 300}


def draw(generator: np.random.Generator) -> tuple[Float64, Float64]:
    """The skewed sources, and the mixture."""
    skewed = generator.choice([2, -0.5], (N_SAMPLES, 5), p=[0.2, 0.8])
    sources = np.c_[skewed, generator.choice([1, -1], (N_SAMPLES, 95))]
    return skewed, sources @ generator.normal(size=(100, 100))


def has_all(skewed: Float64, outputs: Float64) -> bool:
    return simbec.metrics.match(skewed, outputs).correlation.min() > FOUND


def runs_needed(skewed: Float64, data: Float64, generator: np.random.Generator) -> int:
    """Runs of the paper's algorithm, with deflation between them. 4 stands for more than 3."""
    outputs, result = [], None
    for number in 1, 2, 3:
        with warnings.catch_warnings(action="ignore", category=simbec.ConvergenceWarning):
            result = simbec.extract(
                data, 5, init="random", exclude=result, random_state=generator, **PAPER
            )
        outputs.append(result.sources)
        if has_all(skewed, np.hstack(outputs)):
            return number
    return 4


def run(seed: int) -> None:
    generator = np.random.default_rng(seed)
    runs, searched = [], []
    for _ in range(TRIALS):
        skewed, data = draw(generator)
        runs.append(runs_needed(skewed, data, generator))
        searched.append(has_all(skewed, simbec.extract(data, 5, contrast="skewness").sources))

    print_header(
        f"Five skewed sources among 100: share of {TRIALS} trials that found all five",
        *("Method", "1 run", "2 runs", "3 runs"),
    )
    print_row("Printed", "22%", "96%", "100%")
    print_row("The paper's algorithm", *(f"{np.mean(np.array(runs) <= n):.0%}" for n in (1, 2, 3)))
    print_row('`extract(X, 5, contrast="skewness")`', f"{np.mean(searched):.1%}", "", "")

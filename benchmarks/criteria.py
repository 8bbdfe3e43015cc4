"""What one evaluation of each criterion costs, value and gradient, against log cosh."""

from functools import partial

import numpy as np
from scipy import stats

from benchmarks import size
from benchmarks.timing import print_header, print_row, race, shape_label
from simbec import contrasts
from simbec.backends import open_standardised

SIZES = ((4, 32, 100_000), (8, 256, 300_000), (32, 32, 100_000), (128, 128, 100_000))


def criteria(n_outputs: int) -> dict[str, contrasts.Contrast]:
    named = ("logcosh", "negentropy", "edgeworth", "gram-charlier", "skewness", "kurtosis")
    densities = [stats.laplace()] * n_outputs
    return {name: contrasts.NAMED[name] for name in named} | {
        "cumulants 3 to 7": contrasts.Cumulants(dict.fromkeys(range(3, 8), 0.2), exponents=2),
        "entropy-likelihood": contrasts.EntropyLikelihood(densities),
        "marginal likelihood": contrasts.MarginalLikelihood(densities),
        "custom": contrasts.Custom(lambda y: np.exp(-(y**2) / 2)),
    }


def run(seed: int) -> None:
    generator = np.random.default_rng(seed)
    columns = []
    sizes = [(size.channels(n_outputs), *size.shape(*shape)) for n_outputs, *shape in SIZES]
    for n_outputs, rank, n_samples in sizes:
        filters = np.linalg.qr(generator.normal(size=(rank, n_outputs))).Q.T
        with open_standardised(generator.laplace(size=(n_samples, rank))) as samples:
            calls = {
                name: partial(contrast.evaluate, samples, filters)
                for name, contrast in criteria(n_outputs).items()
            }
            columns.append({name: timed.seconds for name, timed in race(calls, 3, 15).items()})

    print_header(
        "One evaluation: milliseconds (times log cosh)",
        "Criterion",
        *(f"{n_outputs} of {shape_label(*shape)}" for n_outputs, *shape in sizes),
    )
    for name in columns[0]:
        print_row(name, *(f"{1e3 * t[name]:.1f} ({t[name] / t['logcosh']:.1f})" for t in columns))

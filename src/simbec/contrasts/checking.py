"""Checking a contrast's derivative against its values."""

import numpy as np

from simbec.backends import open_standardised
from simbec.contrasts.base import Contrast

N_SAMPLES = 4000
STEP = 3e-3
TOLERANCE = 0.01


def check_gradient(contrast: Contrast, n_outputs: int = 2) -> None:
    """Raise a ValueError unless the gradient agrees with finite differences of the index.

    The outputs are skewed and spiky, and their variance is not 1, so that every term counts.
    """
    generator = np.random.default_rng(0)
    shape = (n_outputs, n_outputs + 1)
    filters = 1.1 * np.eye(*shape) + generator.normal(0, 0.3 / shape[1] ** 0.5, shape)
    with open_standardised(generator.gamma(2, size=(N_SAMPLES, shape[1]))) as samples:
        gradient = contrast.evaluate(samples, filters).gradient
        for direction in filters, generator.normal(0, shape[1] ** -0.5, shape):
            ahead, behind = (
                contrast.indices(samples, filters + step * direction) for step in (STEP, -STEP)
            )
            measured = (ahead - behind) / (2 * STEP)
            claimed = np.einsum("ij,ij->i", gradient, direction)
            allowed = TOLERANCE * np.linalg.norm(gradient, axis=1) + 1e-4 * contrast.scale
            if not (excess := abs(claimed - measured) - allowed).max() <= 0:
                worst = excess.argmax()
                raise ValueError(
                    f"The derivative of the contrast {contrast.name} is wrong: it gives a slope of"
                    f" {claimed[worst]:.4g} where the index changes at {measured[worst]:.4g}."
                )

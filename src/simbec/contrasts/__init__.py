"""Indices of non-Gaussianity. A contrast decides which sources count as the strongest."""

from simbec.contrasts.base import Contrast, Evaluation, check_gradient
from simbec.contrasts.cumulants import CumulantContrast, Cumulants, Edgeworth, GramCharlier
from simbec.contrasts.custom import Custom
from simbec.contrasts.likelihood import EntropyLikelihood, MarginalLikelihood
from simbec.contrasts.logcosh import LogCosh
from simbec.contrasts.negentropy import Negentropy

# Cruces, Cichocki and Amari (2004) prove these equal, in eq. 21, 25 and 50.
MinimumEntropy = DivergenceFromUniform = Negentropy
MarginalInfomax = MarginalLikelihood

NAMED: dict[str, Contrast] = {
    "negentropy": Negentropy(),
    "logcosh": LogCosh(),
    "kurtosis": Cumulants({4: 1}),
    "skewness": Cumulants({3: 1}),
    "minimum-entropy": MinimumEntropy(),
    "divergence-from-uniform": DivergenceFromUniform(),
    "edgeworth": Edgeworth(),
    "gram-charlier": GramCharlier(),
}


def stored_name(contrast: Contrast) -> str:
    """A subclass inherits its parent's name, but must not come back as its parent."""
    named = NAMED.get(contrast.name)
    if named is None or type(named) is type(contrast):
        return contrast.name
    return f"{type(contrast).__name__}({contrast.name})"


__all__ = [
    "NAMED",
    "Contrast",
    "CumulantContrast",
    "Cumulants",
    "Custom",
    "DivergenceFromUniform",
    "Edgeworth",
    "EntropyLikelihood",
    "Evaluation",
    "GramCharlier",
    "LogCosh",
    "MarginalInfomax",
    "MarginalLikelihood",
    "MinimumEntropy",
    "Negentropy",
    "check_gradient",
]

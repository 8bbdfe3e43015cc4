"""Indices of non-Gaussianity. A contrast decides which sources count as the strongest.

Numbered equations are those of Cruces, Cichocki and Amari (2004). `MinimumEntropy` and
`DivergenceFromUniform` are other names for `Negentropy` (eq. 21 and 25), and `MarginalInfomax` is
another for `MarginalLikelihood` (eq. 50).
"""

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
"""The contrasts that `contrast=` takes by name.

They are "negentropy", "logcosh", "kurtosis", "skewness", "minimum-entropy",
"divergence-from-uniform", "edgeworth" and "gram-charlier".
"""


def stored_name(contrast: Contrast) -> str:
    """The name under which a result records the contrast.

    A subclass inherits its parent's name, but must not be loaded again as its parent.
    """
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

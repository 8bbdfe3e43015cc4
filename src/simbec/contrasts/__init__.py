"""Indices of non-Gaussianity. A contrast decides which sources count as the strongest."""

from simbec.contrasts.base import Contrast, Evaluation
from simbec.contrasts.cumulants import Cumulants
from simbec.contrasts.logcosh import LogCosh
from simbec.contrasts.negentropy import Negentropy

__all__ = ["NAMED", "Contrast", "Cumulants", "Evaluation", "LogCosh", "Negentropy"]

NAMED: dict[str, Contrast] = {
    contrast.name: contrast
    for contrast in (Negentropy(), LogCosh(), Cumulants({4: 1}), Cumulants({3: 1}))
}

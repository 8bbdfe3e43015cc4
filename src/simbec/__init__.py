"""Extract the few strongest independent sources from a many-channel recording."""

from simbec import contrasts, datasets, metrics
from simbec.extraction import ConvergenceWarning, extract
from simbec.result import Extraction, load

__version__ = "0.1.0"
__all__ = [
    "ConvergenceWarning",
    "Extraction",
    "contrasts",
    "datasets",
    "extract",
    "load",
    "metrics",
]

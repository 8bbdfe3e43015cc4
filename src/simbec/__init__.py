"""Extract the few strongest independent sources from a many-channel recording."""

from simbec import contrasts, datasets, measures, metrics, stability
from simbec.extraction import ConvergenceWarning, extract
from simbec.online import Online
from simbec.pursuit import PursuitDensity
from simbec.result import Extraction, load

__version__ = "0.1.0"
__all__ = [
    "ConvergenceWarning",
    "Extraction",
    "Online",
    "PursuitDensity",
    "contrasts",
    "datasets",
    "extract",
    "load",
    "measures",
    "metrics",
    "stability",
]

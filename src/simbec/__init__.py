"""Extract the few strongest independent sources from a many-channel recording."""

from simbec import contrasts, datasets, measures, metrics, stability
from simbec.assessment import assess
from simbec.comparison import match_sources
from simbec.extraction import ConvergenceWarning, NoMatchWarning, extract
from simbec.online import Online
from simbec.pursuit import PursuitDensity
from simbec.quality.figures import Quality
from simbec.result import Extraction, load
from simbec.sensors import choose_sensors

__version__ = "0.1.0"
__all__ = [
    "ConvergenceWarning",
    "Extraction",
    "NoMatchWarning",
    "Online",
    "PursuitDensity",
    "Quality",
    "assess",
    "choose_sensors",
    "contrasts",
    "datasets",
    "extract",
    "load",
    "match_sources",
    "measures",
    "metrics",
    "stability",
]

"""Extract the few strongest independent sources from a many-channel recording."""

from typing import TYPE_CHECKING, Any

from simbec import contrasts, datasets, measures, metrics, stability
from simbec.assessment import assess
from simbec.basics import __version__ as __version__
from simbec.basics.extras import require
from simbec.extraction import ConvergenceWarning, NoMatchWarning, extract, load
from simbec.labels import Labels
from simbec.online import Online
from simbec.pulse_extraction import extract_pulses
from simbec.quality.verdicts import Quality
from simbec.results.comparison import match_sources
from simbec.results.pulses import Pulses
from simbec.results.pursuit import PursuitDensity
from simbec.results.result import Extraction
from simbec.results.sensors import choose_sensors

if TYPE_CHECKING:
    from simbec.estimator import SIMBEC as SIMBEC

__all__ = [
    "ConvergenceWarning",
    "Extraction",
    "Labels",
    "NoMatchWarning",
    "Online",
    "Pulses",
    "PursuitDensity",
    "Quality",
    "assess",
    "choose_sensors",
    "contrasts",
    "datasets",
    "extract",
    "extract_pulses",
    "load",
    "match_sources",
    "measures",
    "metrics",
    "stability",
]


def __getattr__(name: str) -> Any:
    """scikit-learn is optional and slow to load, so `SIMBEC` waits until it is asked for."""
    if name != "SIMBEC":
        raise AttributeError(f"module 'simbec' has no attribute {name!r}")
    require("sklearn", "simbec.SIMBEC")
    from simbec.estimator import SIMBEC

    return SIMBEC

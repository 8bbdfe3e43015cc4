"""Models of a source. Each owns its starts, its score and its null test."""

from simbec.contrasts import Contrast, Negentropy
from simbec.models.base import Score, SourceModel
from simbec.models.independent import IndependentSamples
from simbec.models.survey import differ_in_loudness
from simbec.models.timed import TimeStructure
from simbec.models.tuning import SIGNIFICANCE_LEVEL


def choose_model(contrast: Contrast | None, uses_time: bool) -> SourceModel:
    """The one place where a job gets its model. `contrast` ranks the sources."""
    return (TimeStructure if uses_time else IndependentSamples)(contrast or Negentropy())


__all__ = ["SIGNIFICANCE_LEVEL", "Score", "SourceModel", "choose_model", "differ_in_loudness"]

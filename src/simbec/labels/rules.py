"""From a source's features to its label, a confidence and the evidence.

Each condition is a soft threshold, and a label's score is that of its weakest condition.
"""

from typing import Any

import numpy as np
import scipy

from simbec.basics.arrays import Array, Float64, Matrix
from simbec.inputs.matrices import channel_labels
from simbec.labels import ARTEFACTS, WORDS, Labels
from simbec.labels.clues import Clues
from simbec.labels.features import FAST, MIDDLE, SLOW, Features, measure

# An artefact's score from which a source gets its label, if only as a doubtful one.
POSSIBLE = 0.4
# With fewer channels, any source may lie in one alone.
FEWEST_FOR_FOCUS = 12


def label(
    sources: Matrix, patterns: Float64, deviation: Float64, clues: Clues
) -> tuple[Labels, list[Array] | None]:
    """It also gives the heart's beats, as `measure` does."""
    if not sources.shape[1]:
        return Labels([], [], []), None
    features, beats = measure(sources, patterns, deviation, clues)
    scores = _scores(features, len(patterns))
    artefacts = np.array([scores[word] for word in ARTEFACTS])
    best, is_rhythm = artefacts.max(axis=0), scores["rhythm"] > 0.5
    words = np.where(is_rhythm, WORDS.index("rhythm"), WORDS.index("other"))
    words = np.where(best >= POSSIBLE, artefacts.argmax(axis=0), words)
    rest = np.minimum(1 - best, np.where(is_rhythm, scores["rhythm"], 1 - scores["rhythm"]))
    names = channel_labels(clues.names, len(patterns))
    evidence = (
        _evidence(WORDS[word], Features(*row), names[row[-2]])
        for word, row in zip(words, zip(*features, strict=True), strict=True)
    )
    return Labels(np.take(WORDS, words), np.where(best >= POSSIBLE, best, rest), evidence), beats


def _above(values: Float64, threshold: float, width: float, unknown: float = 0) -> Float64:
    """A half at the threshold, and 0.73 one `width` beyond it. A negative width means below."""
    return np.nan_to_num(scipy.special.expit((values - threshold) / width), nan=unknown)


def _all(*conditions: Any) -> Float64:
    return np.min(np.broadcast_arrays(*conditions), axis=0)


def _any(*conditions: Any) -> Float64:
    return np.max(np.broadcast_arrays(*conditions), axis=0)


def _scores(of: Features, n_channels: int) -> dict[str, Float64]:
    is_slow = _above(of.slow, 0.5, 0.06)
    is_local = _above(of.focus, 0.7, 0.06) * (n_channels >= FEWEST_FOR_FOCUS)
    blinks = _all(_above(of.blinks, 1.5, 0.5), _above(of.blink_share, 0.45, 0.06))
    is_large = _above(of.size, 0.2, 0.05)
    eye = _any(
        # With no positions, the shape of the blinks must do, but an electrode's pops are alike.
        _all(
            blinks,
            is_large,
            _above(of.front, 0.55, 0.06, 1),
            _any(1 - is_local, _above(of.front, 0.7, 0.04)),
        ),
        _all(
            _above(of.front, 0.6, 0.05),
            _above(of.slow, 0.7, 0.05),
            _above(of.size, 0.1, 0.03),
            1 - is_local,
        ),
        _all(_above(of.gaze, 0.65, 0.05), _above(of.size, 0.1, 0.03)),
        _all(_above(of.eog, 0.45, 0.07), _above(of.front, 0.5, 0.06, 1)),
    )
    no_rhythm = _any(
        _above(of.peak_db, 5, -1, 1),
        _all(_above(of.peak_hz, 17, 1), _above(of.tilt_db, 2, 1), _above(of.peak_db, 8, -1)),
    )
    muscle = _any(
        _above(of.tilt_db, 1, 1),
        _all(_above(of.tilt_db, -2.5, 1), _above(of.bursts_db, 1.5, 0.4)),
    )
    scores = {
        "eye": _all(eye, is_slow),
        "heart": _above(of.heart, 0.25, 0.06),
        "line": _above(of.line, 0.4, 0.08),
        "muscle": _all(muscle, no_rhythm, _above(of.slow, 0.5, -0.06)),
        "channel": _all(is_local, no_rhythm, _above(of.size, 0.3, 0.06)),
        "rhythm": _above(of.peak_db, 4, 1),
    }
    # A heart is sharp, and an eye or a muscle may be near one electrode. The more telling wins.
    for word, rivals in (
        ("muscle", ["heart", "line"]),
        ("channel", ["eye", "heart", "line", "muscle"]),
    ):
        scores[word] = _all(scores[word], *(1 - scores[rival] for rival in rivals))
    return scores


def _evidence(word: str, of: Any, channel: str) -> str:
    slow = f"{of.slow:.0%} of its power is below {SLOW} Hz"
    peak = f"its spectrum peaks by {of.peak_db:.0f} dB at {of.peak_hz:.1f} Hz"
    tilt = f"from {FAST[0]} Hz up it is {of.tilt_db:+z.0f} dB against {MIDDLE[0]} to {MIDDLE[1]} Hz"
    parts = {
        "eye": [
            f"{of.blinks:.0f} events like blinks hold {of.blink_share:.0%} of it"
            * int(of.blinks > 0),
            f"it correlates {of.eog:.2f} with an EOG lead" * int(of.eog >= 0),
            "its pattern is that of a look to the side" * int(of.gaze > 0.65),
            slow,
        ],
        "heart": [f"{of.heart:.0%} of it repeats with a beat of {of.per_minute:.0f} a minute"],
        "muscle": [tilt, "it comes in bursts" * int(of.bursts_db > 1.5)],
        "line": [f"{of.line:.0%} of its power is at {of.line_hz} Hz and its harmonics"],
        "channel": [f"one channel holds {of.focus:.0%} of its pattern"],
        "rhythm": [peak],
        "other": ["it has no clear rhythm or sign of an artefact", slow],
    }[word]
    text = "; ".join(filter(None, [*parts, f"it is largest at {channel.rstrip('.')}"]))
    return f"{text[0].upper()}{text[1:]}."

"""Outputs whose events come from more than one place.

Between its neighbours' events, a mix of two sparse sources is as quiet as one. But each event of a
single source has the same pattern, so nothing else follows the output while it lasts.
"""

import numpy as np
import scipy

from simbec.basics.arrays import Float32, Float64
from simbec.quality import tuning as t
from simbec.quality.draws import MIXING_CHANCES, SCATTER


def mixing_ratios(runs: Float32, outputs: Float32) -> Float64:
    """P x draws: the ratio of other sources' events to each output's own.

    `runs` is runs x length x R of the whitened samples, and `outputs` is P x runs x length.
    In each run, the samples are regressed on the output, which gives the pattern there. For
    y = a + k b, those patterns stray by about k^2 from their mean. What chance gives is found by
    playing the output's run backwards, which keeps its loudness and its spectrum.
    """
    y, overlaps = np.ascontiguousarray(outputs.transpose(1, 0, 2)), runs @ runs.mT
    # In many dimensions, a single sample that is loud in all of them is noise, and no event.
    lone = runs.shape[2] > t.MOST_FOR_LONE_SAMPLES
    overlaps *= 1 - lone * np.eye(runs.shape[1], dtype=np.float32)

    def following(probe: Float32) -> Float64:
        own = probe * y
        itself = own.sum(axis=2) ** 2 - lone * np.vecdot(own, own)
        return (np.vecdot(probe @ overlaps, probe) - itself).astype(float)

    excess = following(y) - following(np.ascontiguousarray(y[..., ::-1]))
    powers = np.vecdot(y, y).astype(float)
    # Each loud run gets a like say, so that a few cannot hide the rest.
    votes = excess / (powers + powers.mean(axis=0) + 1e-30)
    clarity = votes.sum(axis=0) / (np.linalg.norm(votes, axis=0) + 1e-30)
    strayed = np.sqrt(excess.sum(axis=0).clip(0) / ((powers**2).sum(axis=0) + 1e-30))
    # Where sources outnumber the channels, few outputs escape.
    beyond = clarity - t.CLEAR_MIXING + t.IN_COMPANY * np.mean(clarity > t.CLEAR_MIXING)
    is_mixed = scipy.special.ndtr(beyond / t.MIXING_DOUBT)[:, None] > MIXING_CHANCES
    return is_mixed * np.outer(strayed.clip(max=1), np.exp(t.MIXING_SPREAD * SCATTER))

"""Mix some voices as a mixing desk would, and take them apart again.

python examples/voices.py [MONO_FILE ...]
"""

import sys

import numpy as np
import simulated
import soundfile

import simbec

if sys.argv[1:]:
    clips, (rate, *_) = zip(*map(soundfile.read, sys.argv[1:]), strict=True)
    voices = np.transpose([clip[: min(map(len, clips))] for clip in clips])
else:
    voices, rate = simulated.voices(), 16_000

# Each track is a plain sum. A room would add delays, which no instantaneous method undoes.
tracks = voices @ np.random.default_rng(0).uniform(0.2, 1, (voices.shape[1],) * 2)
result = simbec.extract(tracks)
print(result)

truth = -10 * np.log10(simbec.metrics.interference_ratio(result.sources, voices))
print("True signal to interference, dB:", truth.round(1))
result.report("voices.html", rate=rate, audio=True, overwrite=True)
print("Wrote voices.html, with a player for each voice.")

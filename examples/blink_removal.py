"""Remove blinks from EEG.

python examples/blink_removal.py [RECORDING CHANNEL_NEAR_THE_EYES]
"""

import sys

import mne
import simulated

import simbec

path, eye = sys.argv[1:] or (None, "EOG")
raw = mne.io.read_raw(path, preload=True, verbose="error") if path else simulated.eeg()

# Slow drifts are no independent sources, so the fit sees a copy without them.
steady = raw.copy().filter(1, None, picks="all", verbose="error")
result = simbec.extract(steady, reference=eye)
print(result)

cleaned = result.remove(raw, [0])
result.report("blinks.html", raw, remove=[0], overwrite=True)
print("Wrote blinks.html. `cleaned` is the recording without its blinks.")

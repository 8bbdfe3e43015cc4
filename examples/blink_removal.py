"""Remove blinks from EEG.

python examples/blink_removal.py [RECORDING]
"""

import sys

import mne
import simulated

import simbec

path = sys.argv[1] if sys.argv[1:] else None
raw = mne.io.read_raw(path, preload=True, verbose="error") if path else simulated.eeg()

result = simbec.extract(raw)
print(result)

cleaned = result.remove(raw, "eye")
result.report("blinks.html", raw, remove="eye", overwrite=True)
print("Wrote blinks.html. `cleaned` is the recording without its blinks.")

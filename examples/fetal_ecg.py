"""Find the fetal heart among the mother's in abdominal leads.

python examples/fetal_ecg.py [TABLE]

The table is laid out as DaISy's FOETAL_ECG.dat: seconds, then the leads, with no header.
"""

import sys

import numpy as np
import simulated
from scipy import signal

import simbec

if sys.argv[1:]:
    table = np.loadtxt(sys.argv[1])
    leads, rate = table[:, 1:], 1 / np.diff(table[:, 0]).mean()
else:
    leads, rate = simulated.abdominal_ecg(), 250

# Each heart fills several dimensions, and the mother's are stronger.
result = simbec.extract(leads, 6)
print(result)


def beats_a_minute(source):
    """From the lag at which the signal's energy repeats best, between 50 and 200 a minute."""
    energy = signal.detrend(np.convolve(source**2, np.hanning(rate // 10), "same"))
    lags = np.arange(int(0.3 * rate), int(1.2 * rate))
    likeness = signal.correlate(energy, energy)[len(energy) - 1 + lags]
    # Twice the period repeats almost as well, so the first clear peak counts.
    return 60 * rate / lags[signal.find_peaks(likeness, 0.7 * likeness.max())[0][0]]


rates = np.array(
    [beats_a_minute(source) for source in result.sources[:, result.quality.significant].T]
)
fetal = np.flatnonzero(result.quality.significant)[rates > 110]
fetal_leads = result.keep(leads, fetal)
print(f"Sources {fetal.tolist()} are fetal, at {rates[rates > 110][0]:.0f} beats a minute.")

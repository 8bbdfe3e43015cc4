"""Find the fetal beats among the mother's in abdominal leads.

python examples/fetal_ecg.py [TABLE]

The table is laid out as DaISy's FOETAL_ECG.dat: seconds, then the leads, with no header.
"""

import sys

import numpy as np

import simbec

if sys.argv[1:]:
    table = np.loadtxt(sys.argv[1])
    leads, rate = table[:, 1:], 1 / np.diff(table[:, 0]).mean()
else:
    leads, rate, _ = simbec.datasets.abdomen()

hearts = simbec.extract_pulses(leads, rate, kind="fetal-ecg")
print(hearts)
print("The first fetal beats, in seconds:", hearts["fetus"][:5] / rate)
without_mother = hearts.remove(leads, "mother")
hearts.report("beats.html", overwrite=True)

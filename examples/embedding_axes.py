"""Read the most telling axes of an embedding matrix, without computing the rest.

python examples/embedding_axes.py [MATRIX.npy LABELS.txt]

The labels are one a line, for the matrix's rows.
"""

import sys
from pathlib import Path

import numpy as np
import simulated

import simbec

if sys.argv[1:]:
    vectors = np.load(sys.argv[1], mmap_mode="r")
    labels = np.array(Path(sys.argv[2]).read_text("utf-8").splitlines())
else:
    vectors, labels = simulated.embeddings()

# Axes come strongest first, each with its long tail on the positive side.
result = simbec.extract(vectors, 4)
leaders = [labels[np.argsort(-axis)[:8]].tolist() for axis in result.sources.T]
for number, items in enumerate(leaders):
    print(f"Axis {number}, {result.quality.sinr_db[number]:.0f} dB:", *items)

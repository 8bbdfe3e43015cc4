"""The constants of the quality figures. The documented grades are in `verdicts`."""

import numpy as np

# --- Judging any filters

# The refinement that finds the best filters near those given stops after this many iterations.
MOST_ITERATIONS = 300
# Filters closer than this to repeating each other are parted before they are refined.
SMALLEST_SINGULAR_VALUE = 0.1
# Within this ratio of the best filter, one Newton step measures the distance to it.
NEAR_BEST = 0.02
# The relative error of each of `verdicts.TERMS` that its own statistics do not show.
MODEL_ERRORS = np.array([0.04, 0.25, 1.0, 0.1, 0.5])
# Beyond this many dB, float32 passes cannot tell.
CEILING_DB = 100
# It holds about this many matrices of the filters' size: a dozen for each block of time.
JUDGING_COPIES = 400

# --- Chance and dependence

# A block that held all the information would otherwise get an infinite error.
MOST_LEVERAGE = 0.7
# An excess of correlation of this many standard deviations counts half.
CLEAR_CORRELATION = 3.0
# However little of a dependence the model says remains, other kinds leave at least this share.
LEAST_VISIBLE = 0.1
# A pair is dependent if it has lost curvature by this many standard errors.
CLEAR_DEPENDENCE = 4.0
# A pair with less than this share of the curvature that independence gives can be turned freely,
# and is given this leak whatever its gradient shows.
FLAT_CURVATURE, FREE_LEAK = 0.2, 0.25
# A dependent pair with more leakage than this is not separated within itself.
LARGE_LEAK = 0.01

# --- Sensor noise

# Each round of the factor analysis costs an eigendecomposition, so it stops once it has settled.
NOISE_ROUNDS, NOISE_SETTLED = 12, 1e-3
# The eigenvalues of real noise spread further than those of independent samples, by this factor.
NOISE_SPREAD = 1.25
# Gaussian noise that makes up a share of an output caps its Fisher information at 1 / share.
# A floor that breaks that cap by this factor is made of sources, not noise.
NOISE_EXCESS = 1.5
# A source in noise adds to its variance. One that adds less than this many standard errors is
# part of the floor, which then says nothing of its noise.
FLOOR_ERRORS = 2

# --- Delays

# Lags are sought in this many windows, and up to half a window's length.
WINDOWS, LONGEST_WINDOW, SHORTEST_WINDOW = 32, 128, 16
# The remainder is looked at too, if it has no more dimensions than this.
MOST_SPARE = 16
# A weaker echo costs less than its chance of being false.
SMALLEST_CORRELATION = 0.15
# The sum over windows, in units of its own root sum of squares. It cannot exceed sqrt(WINDOWS).
CLEAR_DELAY = 4.5
# The cross-spectra of all pairs at once would take too much memory.
ROWS_AT_ONCE = 32

# --- Drift

# It is judged on rows spread over the recording, far enough apart that mere colour does not count.
MOST_DRIFT_ROWS, FEWEST_DRIFT_ROWS, SHORTEST_STEP = 256, 32, 16
# From one of those rows to the next, a drift changes by less than this share of what noise would.
LARGEST_CHANGE = 0.2
# A slow wave is no drift. A period later, it has this share of the likeness of the next row.
REPEATING = 0.95

# --- Refits

# A refit need only show roughly how far it goes, so it stops at this share of its first gradient.
REFIT_REDUCTION, REFIT_ITERATIONS = 0.25, 25
# Half the samples may lack a rare source, whose direction then cannot be whitened.
SMALLEST_VARIANCE = 1e-6

"""The constants of the models of a source. T is the number of samples.

Those of the compiled density fit stay beside it, since Numba's cache would not see them change.
"""

# --- Starts

# A sample is skipped in a moment if its weight is within this many standard deviations of zero.
FIRST_CUTOFF, THOROUGH_CUTOFF = 1.0, 0.3
# The third moment can spare this much more.
SKEW_CUTOFF = 0.7
# Outputs share skew if its sum of squares is this many standard errors above chance.
CLEAR_SKEW = 3.0

# --- Each output's density

# The knots are this far apart times T^(-1/5), which is the usual rate for a kernel.
KNOT_SPACING = 0.15
# An output is scaled, within limits, so that a quarter of its samples lie within this of zero. The
# axis then has fine knots wherever the peak is narrow, as it is for speech.
CORE, CORE_SAMPLES = 0.22, 1000
LEAST_ZOOM, MOST_ZOOM = 0.5, 50.0
# At 1, the cut in a kernel's share would equal leaving each sample out. The rest allows for chance,
# and for the filter's having been fitted to the same samples.
CAUTION, CAUTION_PER_DIMENSION = 1.8, 0.05

# --- The null test

# In n dimensions of white Gaussian noise, a search finds a z-score of about a sqrt(n) + b.
SEARCH_GAIN, FITTING_GAIN = 1.8, 0.5
# The documented level of significance.
SIGNIFICANCE_LEVEL = 0.01

# --- Blocks of time

# A variance over fewer blocks means little, and shorter blocks are seldom independent.
FEWEST_BLOCKS, SHORTEST_BLOCK = 8, 125
# With blocks this many times as long as there are outputs, the sums stay smaller than the data.
SAMPLES_PER_OUTPUT = 10

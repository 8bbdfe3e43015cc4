"""The constants of the models of a source. T is the number of samples.

Those of the compiled density fit stay beside it, since Numba's cache would not see them change.
"""

import numpy as np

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
# An activation with less than this root mean square, beyond its linear term, says nothing of noise.
FAINTEST_ACTIVATION = 0.05

# --- The null test

# In n dimensions of white Gaussian noise, a search finds a z-score of about a sqrt(n) + b.
SEARCH_GAIN, FITTING_GAIN = 1.8, 0.5
# Under a ridge only log cosh is climbed, which makes less of chance. With 3 to 50 samples a
# dimension, and flat or steep spectra, the best z-score is 1.1 to 1.6 sqrt(n), with b included.
DAMPED_SEARCH_GAIN = 1.5
# The documented level of significance.
SIGNIFICANCE_LEVEL = 0.01

# --- Blocks of time

# A variance over fewer blocks means little, and shorter blocks are seldom independent.
FEWEST_BLOCKS, SHORTEST_BLOCK = 8, 125
# With blocks this many times as long as there are outputs, the sums stay smaller than the data.
SAMPLES_PER_OUTPUT = 10

# --- Bands

# A band has about this many rows a dimension or more.
BAND_ROWS, FEWEST_BANDS, MOST_BANDS = 8, 4, 16
# A fit holds about this many copies of their covariances.
BAND_COPIES = 8
# The edges go as this power of their number, since real spectra have most detail at the low end.
BAND_GROWTH = 1.5
# The frames are cut into this many runs, which go to the two halves in turn.
ALTERNATIONS = 8
# A colour is clear beyond this many times what noise reaches, with a margin for few dimensions.
EDGE_FACTOR, EDGE_MARGIN = 1.5, 15
# With this share of the directions coloured, the rest are no white noise either.
MOSTLY_COLOURED = 0.75
# The bands' own maximum is only a start, and a longer climb to it changes no result.
DIAGONALISING_STEPS = 25
# An output is as sure as a tone if its spectrum has this much information on every other one, and
# it has this much negentropy.
RESOLVED, TONE_NEGENTROPY = 200, 0.3

# A band with less than this share of the mean power lies beyond a filter, and shows no background.
HEARD_BAND = 0.05
# No band is quieter than this, which float32 sums cannot resolve.
QUIETEST_BAND = 1e-10

# --- The look for structure in time

# The first frames cover this many samples, or this many a dimension.
FEWEST_PROBED, PROBED_PER_DIMENSION = 4096, 24
# Rows that were sorted keep at least this share of their variance from one row to the next.
WHITE_SHARE = 0.25
# The steps between their classes have less than this share of the trend's colour.
STEPS_SHARE = 0.25
# In the first frames they must also be this faint, or a rhythm beside a drift would pass for them.
FAINT_STEPS = 2
# Loudness is read from runs of samples, and must differ between them by this many standard errors.
LOUDNESS_RUNS, LOUDNESS_RUN, CLEAR_LOUDNESS = 128, 16, 5.0

# --- Each output's spectrum and loudness

# The floor is this many times the share of an output that the others explain, once this many times
# the share that chance gives is taken off. A higher floor brings planted sources nearer to their
# limit, and makes fewer sources recur.
FLOOR_FACTOR, FLOOR_CHANCE = 2, 1.5
# Below the first, float32 sums cannot tell. Above the second, planted sources gain no more.
LOWEST_FLOOR, HIGHEST_FLOOR = 1e-6, 0.1
# No cell's variance is below the floor. This share of it is also added to every frame's power.
ADDED_SHARE = 0.3
# Steps of expectation maximisation in the first fit. Each later fit makes one more.
FIRST_FITS = 2
# The degrees of freedom run from a loudness with no variance to one that is as good as steady.
LEAST_FREEDOM, MOST_FREEDOM = 2.0, 1e4
# The frames' likelihood outweighs the density's by this much. Real EEG does alike from 2.5 to 6.
TIME_ODDS = 4
# They give way to a density with an E[y^4] below this. A tone has 1.5, and a flat density 1.8.
LIGHT_TAILS = 2.2
# A colour that is no more than this share beyond chance is not worth a pass.
LEAST_TRUST = 0.3
# A gain of less than this many times the floor, in nats an output, is within the model's errors.
MISFIT = 2e-3
# Two spectra differ clearly by this many standard errors beyond the mean of chance.
CLEAR_SPECTRUM = 3.0

# --- The null test, where there are frames

# A block that is quieter than this counts as this loud, since its own level is too rough a scale.
QUIETEST_BLOCK = 0.02
# A shared loudness is summed up by this many quantiles. Noise may follow any of these powers of it.
GAIN_LEVELS, GAIN_POWERS = 24, np.linspace(0, 1.2, 13)
# That leaves this share of the negentropy of noise unexplained.
GAIN_MISFIT = 0.02
# What is fainter than this share of an output's mean power is rounding or a filter's skirt.
FAINTEST_BAND = 0.01
# Where the usual spectrum rises this much into the lowest band, that band says nothing of an output
# with this share of its power in its means over these stretches, each read from a few rows.
REDNESS, SLOW_SHARE, SLOW_STRETCHES, STRETCH_ROWS = 1.3, 0.1, 64, 16
# A slow output's increments are read in this many runs, and their kurtosis is clear from this many
# standard errors, since its tail is long.
JUMP_RUNS, CLEAR_JUMPS = 256, 10
# A band's count of independent values is taken about two standard errors low.
COUNT_CAUTION = 3.0

# --- The test on unseen samples

# Each half is searched along this many contrasts between its bands.
CONTRASTS = 3
# The confirmed filters span the axes on which their squares add up to the first of these. An output
# must have the second share there.
SPANNED, CONFIRMED = 0.2, 0.3

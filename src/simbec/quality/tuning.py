"""The constants of the quality figures. The documented grades are in `verdicts`."""

import numpy as np

# --- Judging any filters

# The refinement that finds the best filters near those given stops after this many iterations.
MOST_ITERATIONS = 300
# Filters closer than this to repeating each other are parted before they are refined.
SMALLEST_SINGULAR_VALUE = 0.1
# Within this ratio of the best filter, one Newton step measures the distance to it.
NEAR_BEST = 0.02
# The relative error of distance, sampling, dependence and delays that their statistics do not show.
MODEL_ERRORS = np.array([0.04, 0.25, 1.0, 0.5])
# A filter's offset and the background add as vectors, with about this cosine either way.
OFFSET_COSINE = 0.12
# The chance that an output with distinct levels has no sampling error.
EXACT = 0.3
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
# A floor is crowded if more than one eigenvalue lies within this factor above its edge.
GAP = 2.0

# --- Background: each output's floor

# It is judged on runs of this length, with about this many values in all, and so many rows.
RUN_LENGTH, RUN_VALUES, FEWEST_RUN_ROWS, MOST_RUN_ROWS = 32, 2**18, 8192, 16384
# A run is still if it changes by less than this share of the median run's power.
STILL = 0.02
# A blur caps the Fisher information. A density beyond this many times the cap has a spike.
SPIKE = 3
# A ceiling on the share of background says nothing beyond these, and a source keeps the last.
LOWEST_SHARE, HIGHEST_SHARE, LEAST_SOURCE = 1e-10, 0.75, 0.05
# A fit clears the bands in which its source is quiet, so they show this many times too little.
SPECTRAL_FACTOR = 2.4
# The spectrum or the channels alone may put a floor this many times below the level between bursts.
BELOW_HEARD = 2.5
# No more than this share of an output's power is its source's own level between bursts.
OWN_FLOOR = 0.25
# That level is the background with this chance, if it is under this many times the blend.
ONLY_HEARD, MOST_HEARD = 0.3, 4
# What the channels let in is cut to no less than this share for resting on one of them.
LEAST_DISCOUNT = 0.1
# Of two ceilings whose logarithms differ by this much, the higher counts e times less.
BLEND = 2.0
# However large the sampling error is thought to be, it leaves this share of a floor to background.
LEAST_OF_FLOOR = 0.25
# The standard deviation of a real background's logarithm about the floor's. The second is added in
# proportion to the floor's share, since a high floor says little.
FLOOR_SPREAD, WEAK_SPREAD = 0.6, 0.6

# With bursts and this many Gaussian outputs that have a colour, each floor is background with at
# least this chance.
FEWEST_COLOURED, AMONG_COLOURED = 3, 0.85

# --- Background: the sensors' noise

# It is clear from this many standard errors, if it explains this part of the scores' dependence.
CLEAR_NOISE, EXPLAINED = 4.0, 0.25
# Where any floor is likely to be noise, the spectra show that it is all the background only if it
# explains this part of theirs.
WHOLLY_EXPLAINED = 0.8
# The regression reads this many times too high, and has this relative error. Its errors have the
# tails of Student's t with these degrees of freedom.
SHARE_BIAS, SHARE_ERROR, FREEDOM = 1.1, 0.3, 6
# The logarithms of the sensors' shares that are tried, against the most that the floors allow.
LOG_SHARES = np.linspace(-12, 1, 79)
# Beforehand, the lowest floor is noise with the first chance, or with the second times its share.
AT_FLOOR, GAUSSIAN_AT_FLOOR = 0.15, 0.9
# That rises to this for floors that are likely to be noise, and are alike within this factor.
LIKELY_AT_FLOOR, ALIKE = 0.95, 3
# A floor is likely to be noise between bursts, or if the channels let in less than this share.
DENSE_ARRAY = 0.03
# If the lowest floor is not noise, there is none with this chance.
NIL = 0.68
# Otherwise, the density of its logarithm goes as this power of it.
SHARE_SLOPE = 0.4
# The odds that a floor at the noise to be expected is that noise, if it is likely to be or not.
LIKELY_ODDS, FLOOR_ODDS = 10, 0.5
# Standard deviations of the noise's logarithm: about what the sensors' common share gives, about
# such a floor, and about what spare dimensions reveal.
SENSOR_SPREAD, OWN_SPREAD, REVEALED_SPREAD = 0.75, 0.45, 0.06

# --- Background: whether sources outnumber the channels

# They do if the pairs' mean squared z-score exceeds this, with a margin for few pairs.
REAL_MISFIT, MISFIT_MARGIN = 2.5, 5.0
# But not if this part of the outputs has less than this share of the blur that would follow.
SHARPER_PART, SHARP = 0.1, 0.08
# That share is this many times larger for a strong source, if factor analysis finds no floor.
WITHOUT_FLOOR = 8
# An output is of one channel if that has this share of its weight.
ONE_CHANNEL = 0.8
# A floor is background if other outputs' scores explain this share of the output's own.
SHARED = 0.03
# The odds for each of those grow as this power of its measure.
STEEPNESS = 5

# --- Mixed events

# An output has events if its E[y^4] is above this.
SPARSE = 4
# An event may be a single sample in up to this many dimensions.
MOST_FOR_LONE_SAMPLES = 16
# It is as likely a mix as not at this many standard errors, give or take the second. If all the
# outputs are mixes, the third comes off that.
CLEAR_MIXING, MIXING_DOUBT, IN_COMPANY = 3.8, 0.35, 2.0
# The standard deviation of the logarithm of its ratio.
MIXING_SPREAD = 0.8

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

# Halves are made of this many blocks in all. Long ones differ as separate recordings do.
REFIT_BLOCKS = 8
# It takes this many samples a channel.
FEWEST_REPLICATED = 4
# A refit lacks a source if none of its outputs has this correlation with it.
MISSING = 0.5

# --- The agreement that a refit would have

# Where the model holds only roughly, three errors are blended with these powers: that which the
# curvature gives, that of the pattern between a few long stretches, and that of the blocks.
ERROR_POWERS, STRETCHES = np.array([0.6, 0.25, 0.15]), 4
# A refit turns by 45 degrees at this blended error, and its squared tangent goes as this power.
HALFWAY, TURN_POWER = 0.035, 1.4

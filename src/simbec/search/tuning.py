"""The constants of the search. R is the rank, T the number of samples and P that of the sources."""

# --- Rounds of the global search

# Fixed-point steps from each start. A source captures a filter within a few, or not at all.
EXPLORING_STEPS = 6
# From one wanted source in this many dimensions, a look at all of them is quicker than the rounds.
MOST_SOURCES = 6
# A bound on the time, for data with many sources of nearly equal index.
MOST_ROUNDS = 8
# A candidate with this share of the P-th index might overtake it once both are polished.
CONTENDING_SHARE = 0.5
# A maximum made of sampling noise keeps far less of its index than this on other samples.
SURVIVING_SHARE = 0.6
# A round counts as a gain when it raises the total by this share of the P-th index.
SMALLEST_GAIN = 0.03
# Once the list has reached down into the noise, only the ends of the spectra can hold more, and a
# slightly higher maximum of noise is no gain.
FEW_STARTS, GAIN_OVER_NOISE = 8, 1.0
# A rival stays while it is within this many times 1 / sqrt(T) of the P-th index.
RIVAL_MARGIN = 25

# --- Scouting wide data

# With fewer dimensions for each wanted source, it is as quick to separate them all.
SCOUTED_DIMENSIONS = 3
# The subsample has this many rows a dimension. A longer list reaches down to weaker sources, so it
# gets this many for each source.
SCOUT_ROWS, SCOUT_ROWS_PER_SOURCE = 14, 0.3
# Each kind of start has this many beyond P. Of those along the axes, this many must be real.
SPARE_STARTS, FEWEST_STRONG = 22, 2
# Those take so many steps within this part of the axes, which holds most of a typical source.
PRINCIPAL_STEPS, PRINCIPAL_PART = 8, 3
# So many candidates beyond P, or half as many again, take these steps on all the samples.
FEWEST_RIVALS, RANKING_STEPS = 16, 6
# T times their mean squared correlation is then under 1 in a true mixture, and 20 or more in an
# embedding.
CLEAR_DEPENDENCE = 5

# --- Counting the significant sources

# The first round has as many starts as a search for eight sources would.
FIRST_STARTS = 22
# Up to this rank, a look at all the outputs comes first. If this share of them may be sources, it
# takes the place of the rounds.
LOOKED_RANK, FULL_SHARE = 64, 0.7
# In this many dimensions, a source that a quarter of the samples cannot hold is too faint to show
# in any spectrum, so the last round need not use them all.
WIDE_RANK = 150

# --- Separating all the sources roughly

# Fixed-point steps in a round. With few samples the rounds go on while filters still wander, until
# several in a row have raised the total by less than this share.
SEPARATING_STEPS = 12
MOST_SEPARATING_ROUNDS, IDLE_ROUNDS, SEPARATING_GAIN = 20, 3, 0.005

# --- Maximising

# A subsample's maximum is off by about 1 / sqrt(T), so a closer or a longer climb to it is wasted.
COARSE_TOLERANCE, COARSE_ITERATIONS = 0.3, 30
# The documented default of `tol`.
DEFAULT_TOLERANCE = 1e-4
# With this many samples a dimension, a subsample's maximum is near enough to refine from. With
# fewer, its errors would blur the first densities, which costs accuracy.
PLENTY_OF_SAMPLES = 2000
# Those errors are gone once the gradient on all the samples has fallen to this share.
GRADIENT_REDUCTION = 0.2

# --- The ridge, for few samples

# A sample is loud from this mean power. From this rank, under 4% of Gaussian samples are.
LOUD_POWER, FEWEST_DAMPED = 1.5, 32
# The trial is worth its time if this share of about so many rows are loud.
LOUD_SHARE, PROBED_ROWS = 0.1, 2000
# A source's event is loud in a few outputs, and a noisy sample in all, even when they are clipped
# to this. With fewer noisy samples than this share, fitted densities do as well as a ridge.
EVENT, NOISY_SHARE = 2.0, 0.05
# A list with less than this share of R ends before single samples can compete for it.
LONG_LIST = 0.125
# The ridge leaves the mean dimension this share of its variance. From 0.35 to 0.7 does much alike.
KEPT_SHARE = 0.5
# Its noise is at most this many times a dimension's variance, so that float32 resolves every step.
MOST_DAMPING = 20
# It would hide an output to which it adds this much noise, so it spares those that are real.
HIDING_NOISE = 4
# The trial leaves out one in so many runs of rows, since neighbours may be alike.
TRIAL_PARTS, TRIAL_RUN = 4, 16
# Most sources have captured a filter after this many steps.
TRIAL_STEPS = 20
# On the rows left out, outputs from strong dimensions must beat those from weak ones by this factor
# and this many standard errors. Square mixtures give about 1, and sparse factors 2 or more.
STRONG_LEAD, CLEAR_LEAD = 1.6, 4.0
# The ridge must keep this share of the index there. Chance moves the share by about 0.02.
TRIAL_SHARE = 0.95
# Outputs of noise never settle, so the climb ends when ten steps add this share to the total.
DAMPED_GAIN = 0.001

# --- References

# A source matches a signal if it has this share of the best correlation that any filter has, and
# if that is this clear across blocks of time or, as for a few long events, this large.
SIGNAL_SHARE, CLEAR_MATCH, LARGE_MATCH = 0.5, 3.0, 0.5
# A source matches a pattern from this cosine.
PATTERN_COSINE = 0.8
# Whitening magnifies the errors of a rough pattern, so starts are also made with less of it.
RIDGES = (0.0, 0.01, 1.0)
# Each climb from a reference may be drawn to another source, and this bounds their number.
MOST_CLIMBS = 6
# When no climb ends at a match, this many of the strongest sources are tried as well.
FALLBACK_SOURCES = 8
# Any significant source is preferred to an output of noise, unless that is this much closer.
NOISE_DISCOUNT = 0.3

# --- Known densities

# The list of extracted sources grows by this factor until it reaches below the wanted ones.
MATCHING_GROWTH = 3
# Noise makes a source more Gaussian than its density, so the search goes down to this share of the
# density's negentropy, and at least to that of a weak source.
DENSITY_SHARE, WEAK_NEGENTROPY = 0.3, 0.05
# Sampling noise alone gives a negentropy of up to about this many times R / T.
NOISE_NEGENTROPY = 1.5
# Differences in divergence below this are rounding.
TIE = 1e-6

# --- Signs

# Below this, a source may be exactly symmetric, with a skewness made of rounding and leakage.
CLEAR_SKEWNESS = 0.01
# Its sign is then that of its first value that has this share of the largest among the opening
# samples. The share is not a half, which sampled sines and quantised sources hit exactly.
OPENING_SAMPLES, LARGE_SHARE = 256, 0.618

# --- The pilot of a recording on disk

# Runs of consecutive samples keep the rhythms and the autocorrelation that the search relies on.
PILOT_RUNS, SHORTEST_RUN = 512, 16
# It is gathered in float64, so in pieces that add little to the memory.
GATHERED_VALUES = 250_000
# Sampling leaves every direction far more of its unit variance than this, unless it is rare.
MISSED_VARIANCE = 0.3
# With this many times R samples for each of the pilot's, the radial moments show the faintest
# source that a climb on the pilot can hold.
GUIDE_SAMPLES = 0.1
# A pilot of independent samples blurs an output by R / T. Autocorrelation can add this factor.
MOST_PILOT_ERROR = 50

# --- A band

# Frames are long enough to have this many coefficients in the band, within these limits.
BAND_COEFFICIENTS, FEWEST_BAND_FRAMES, LONGEST_BAND_FRAME = 32, 8, 2048
# A source stands out if it has this many times white noise's share of its power in the band, and
# this share of the best source's.
STANDING_OUT, SHARE_OF_BEST = 2.0, 0.5
# An eigenvector fits the sampling noise too, which raises its odds by about this share.
SHARE_SLACK = 0.03

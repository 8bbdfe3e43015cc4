"""The constants that every kind of pulse shares. Judge a change on the scoreboard."""

# Conditioning.
MAINS = 50, 60
# In Hz. A line is sought this far from each harmonic, and cut down if it has HUM_RATIO times the
# power of the frequencies beside it.
HUM_WIDTH, HUM_RATIO = 1.0, 4
# A lead that holds one value for this many seconds is off or railed.
STILL_SECONDS = 0.2

# Filters.
MOST_DIMENSIONS, SAMPLES_A_DIMENSION = 1024, 12
# Whitening adds the mean of the lower half of the eigenvalues, and at least this share of a
# channel's median square, so that the empty frequencies above the band are not blown up.
LEAST_RIDGE = 5e-4
# A block of time gets a filter from the pulses in the others, so no peak can raise itself.
FEWEST_BLOCKS, BLOCK_SECONDS = 16, 4
# A far block still counts this much, so that a few false pulses cannot take over a silence.
FAR_WEIGHT = 0.02

# Detection. Heights follow Student's t with these degrees of freedom.
NOISE_FREEDOM, PULSE_FREEDOM = 10, 5
# Besides the noise, a pulse's height varies by this share.
HEIGHT_SPREAD = 0.12
# The share of the noise's local variance that comes from the whole recording's.
STEADY_SHARE = 0.05
# The noise is measured outside this share of each pulse's core.
PULSE_SHARE = 0.7
# The chance of an interval that the rhythm does not foretell, and the usual length of a pause.
ODD_INTERVAL, PAUSE_SECONDS = 0.02, 5
# These bound the work: the peaks that may be pulses for each usual interval, the least odds of
# such a peak at the best moment, and the longest interval over the train's median.
CANDIDATES, LEAST_ODDS, LONGEST_INTERVAL = 4, 1e-3, 3.2
# Reporting a pulse raises the expected F1 if its chance is over half of that F1.
LEAST_CHANCE = 0.45
FEWEST_PULSES = 5
# A pulse is this many times the median size of its output. A sine's peaks are 1.4 times.
LEAST_HEIGHT = 2.2

# The search. It looks at this many seconds at a time.
STRETCH_SECONDS = 60
# Starts are drawn from this many peaks of activity for each usual interval.
START_POOL = 3
# The fixed-point steps take these shares of the pulses that a usual train would have.
CLIMB = 0.25, 0.25, 0.5, 0.5
# A train is no new one if a known one has more than this share of its pulses, after a shift.
SAME_TRAIN = 0.3
# A train's log odds must exceed the first, plus the second for each pulse.
LEAST_EVIDENCE = 10, 0.5
# Spikes that point every way can look alike in one output. The template of a true train explains
# more than this share of what its pulses add to all the dimensions.
SAMENESS = 0.15
# A train with no steady rhythm needs this accuracy and this sameness.
IF_UNSTEADY = 0.99, 0.5
# A train of this accuracy has no part left to find.
COMPLETE = 0.97
# The parts of one heart's train coincide for under this share of the time, and their intervals
# differ by under this factor.
PARTS_OVERLAP, PARTS_RATIO = 0.3, 1.25
# A saved train is not known again in one that is this many times larger or smaller.
SIZE_RATIO = 2.5

# Waveforms. A pulse may depart from the mean in its strongest patterns and shapes.
PATTERNS, SHAPES = 4, 3
# No departure has more than this share of the mean's energy.
LARGEST_DEPARTURE = 0.1
# The noise in those departures is measured this many steps away from each pulse.
CONTROLS = -2, -1, 1, 2
# A waveform takes at most these shares of the usual interval, before and after its pulse.
CYCLE = 0.35, 0.65

# A lone heart that beats faster than this a minute could be a fetus's.
FETAL_RATE = 110

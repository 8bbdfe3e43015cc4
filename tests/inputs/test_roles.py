import tracemalloc

import numpy as np
import pytest

from simbec.inputs.roles import reasons_to_leave_out

COUNT = 12_000
ROWS = np.arange(COUNT)
LEADS = list(np.random.default_rng(0).laplace(size=(3, COUNT)))
NOISE = np.random.default_rng(1).normal(size=COUNT)
SLOW, BLANK, CLOCK = "updated more slowly than the signals", "mostly blank", "a time or counter"


def reasons(columns, names=None):
    return reasons_to_leave_out(names or [""] * len(columns), iter(columns))


def square(period):
    return np.where(ROWS % period < period / 2, 1.0, -1.0)


OTHERS = {
    "band power": (NOISE[ROWS // 26], SLOW),
    "half the rate": (NOISE[ROWS // 2], SLOW),
    "held accelerometer": ((8000 + 3 * NOISE[ROWS * 52 // 256]).round(), SLOW),
    "battery": (90.5 - 0.37 * (ROWS // 2500), SLOW),
    "blank between readings": (np.where(ROWS % 16 == 3, NOISE, np.nan), BLANK),
    "one reading": (np.where(ROWS == 7000, 0.4, np.nan), BLANK),
    "zero between readings": (np.where(ROWS % 10 == 7, 1 + NOISE / 100, 0), BLANK),
    "contact quality": (np.array([4, 2, 4, 1, 2])[ROWS // 700 % 5], "a marker"),
    "late pulses": (np.isin(ROWS, [5000, 5900, 9100]) * 3e-6, "a marker"),
    "counter": (ROWS % 16, CLOCK),
    "picked rows": (np.cumsum(1 + (ROWS // 500) ** 2), CLOCK),
    "signed counter": (ROWS % 32 * 2.0 - 32, CLOCK),
    "seconds": (ROWS // 128, CLOCK),
    "milliseconds": (ROWS % 128 * 1000 // 128, CLOCK),
    "time with a pause": (ROWS / 250 + 100 * (ROWS > 5000), CLOCK),
    "time of joined runs": (ROWS % 5000 / 250, CLOCK),
    "nothing": (NOISE * np.nan, "empty"),
    "words": (None, "text"),
}
SIGNALS = {
    "long gap": np.where(ROWS < 10_000, np.nan, NOISE),
    "many gaps": np.where(ROWS % 100 < 60, np.nan, NOISE),
    "flat": np.full(COUNT, -187500.02),
    "railed": np.where(ROWS < 11_900, 32767, 100 * NOISE).astype(np.int16),
    "coarse": (0.3 * NOISE).round(),
    "coarse and oversampled": (8 * np.sin(ROWS / 150)).round(),
    "oversampled": np.sin(ROWS / 3000),
    "drifting": ROWS / 10 + NOISE,
    "sorted": np.sort(NOISE),
    "sparse": np.where(NOISE > 2.5, LEADS[0], 0),
    "binary": NOISE > 0,
    "square": square(30),
    "sawtooth with noise": ROWS % 200 / 100 - 1 + NOISE / 100,
    "duplicate": LEADS[0],
    "re-referenced": LEADS[0] - LEADS[1],
}


@pytest.mark.parametrize("kind", OTHERS)
def test_a_column_with_no_name_is_told_by_its_behaviour(kind):
    values, reason = OTHERS[kind]
    assert reasons([*LEADS, values]) == [None, None, None, reason]


@pytest.mark.parametrize("kind", SIGNALS)
def test_an_odd_signal_is_kept(kind):
    assert reasons([*LEADS, SIGNALS[kind]]) == [None] * 4


def test_slow_columns_may_outnumber_the_signals():
    slow = [np.roll(NOISE, 100 * n)[ROWS // 26] for n in range(20)]
    assert reasons([*slow, *LEADS[:2]]) == [SLOW] * 20 + [None] * 2


RECORDINGS = {
    "held alike": [lead[ROWS // 8] for lead in LEADS],
    "blank alike": [np.where(ROWS % 4, np.nan, lead) for lead in LEADS],
    "square waves": np.array([[1, 2, 1], [2, -1, 3], [0, 0, 1]]) @ [*map(square, (14, 230, 900))],
    "a square wave in the others": [square(200), *(square(200) + lead / 2 for lead in LEADS)],
    "a sawtooth in the others": [ROWS % 90 - 45 + gain * LEADS[gain] for gain in range(3)],
    "counts": np.random.default_rng(2).poisson(np.geomspace(5, 1e-3, 30), (COUNT, 30)).T,
    "embedding": np.random.default_rng(3).normal(size=(300, 50)).astype(np.float16),
}


@pytest.mark.parametrize("kind", RECORDINGS)
def test_what_the_columns_share_is_no_reason(kind):
    assert not any(reasons(RECORDINGS[kind]))


@pytest.mark.parametrize(
    "name",
    ["EEG.Counter", "EEG.RawCq", "HSI_TP9", "GYROX", "MOT.AccX", "Sensor 1: Acc 1.X", "Right AUX"],
)
def test_a_name_tells_what_behaviour_cannot(name):
    found = reasons([*LEADS, NOISE], ["EEG.AF3", "RAW_TP9", "Cz", name])
    assert [*map(bool, found)] == [False, False, False, True]


def test_band_powers_in_every_row_are_told_by_their_site():
    found = reasons(2 * LEADS, ["Delta_TP9", "Theta_TP9", "Alpha_TP9", "delta_fur", "beta", "accA"])
    assert found == ["named as a band's power"] * 3 + [None] * 3


def test_motion_sensors_are_the_signals_where_there_are_no_others():
    names = [f"{sensor}_{axis}" for sensor in ("acc", "gyro", "mag") for axis in "xyz"]
    found = reasons([*3 * LEADS, NOISE], [*names, "Battery"])
    assert found == [None] * 9 + ["named as the device's status"]


@pytest.mark.parametrize("lead", [NOISE, NOISE.round(), NOISE[ROWS // 4], np.sin(ROWS / 50)])
def test_a_long_signal_is_judged_by_its_opening(lead):
    hours = np.tile(lead.astype(np.float32), 200)
    tracemalloc.start()
    found = reasons([hours, hours])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == [None, None]
    assert peak < len(hours)

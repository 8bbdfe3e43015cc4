"""The passes, the chain of intervals and the hum filter, against direct calculations."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal, stats

from simbec.backends.cpu.delayed import DelayedSamples
from simbec.backends.cpu.threads import ALONE
from simbec.inputs.recording import Recording
from simbec.pulses.conditioning import conditioned
from simbec.pulses.rhythm import Rhythm, pulse_chances


def copies(values, length):
    """A row for every moment at which any delayed copy is not zero."""
    padded = np.pad(values, ((length - 1, length - 1), (0, 0)))
    return np.hstack([padded[lag : len(padded) - length + 1 + lag] for lag in range(length)])


@pytest.mark.parametrize(("length", "count"), [(1, 2), (4, 1), (5, 3)])
def test_the_passes_are_those_of_the_stored_copies(generator, length, count):
    values, gains = generator.normal(size=(9000, 3)).cumsum(axis=0) / 50, generator.random(9000)
    samples, edges = DelayedSamples(values, 8, ALONE), np.array([0, 2000, 9000])
    scaled = copies(values * gains[:, None], length)
    assert_allclose(samples.covariance(length, gains), scaled.T @ scaled / 9000, 1e-4, 1e-5)

    stored = copies(values, length)[length - 1 - length // 2 :][:9000]
    filters = generator.normal(size=(2, count, 3 * length)).astype(np.float32)
    outputs = np.hstack([filters[0] @ stored[:2000].T, filters[1] @ stored[2000:].T])
    assert_allclose(samples.outputs(filters, edges), outputs, atol=1e-4)
    sums = samples.sums(np.array([0, 1999, 2000, 8999]), np.arange(1, 5), edges, 3 * length)
    assert_allclose(sums, [[1, 2] @ stored[[0, 1999]], [3, 4] @ stored[[2000, 8999]]], atol=1e-4)


def test_the_chances_are_sums_over_every_train(generator):
    times, ratios, end = np.array([4, 9, 16, 21, 30, 34, 43, 75, 86]), generator.normal(2, 2, 9), 95
    rhythm = Rhythm(np.log(11), 0.5, 0.2, 6, 28, 0.1, 0.05, 0.01)
    usual, span = 1.1 * 11, np.log(28 / 6)

    def starting(time):
        return rhythm.restart + np.exp(-((time / usual) ** 4)) / 11 / rhythm.pause

    def ending(time):
        return rhythm.pause + np.exp(-(((end - time) / usual) ** 4))

    def weight(pulses, runs_on):
        total, last = starting(pulses[0]) * ending(pulses[-1]), None
        for (before, after), linked in zip(itertools.pairwise(pulses), runs_on, strict=True):
            interval = after - before
            if not (6 <= interval <= 28 if linked else interval > 28):
                return 0
            if not linked:
                total, last = total * ending(before) * starting(after), None
                continue
            log, density = np.log(interval / 11), 1 / span
            if last is not None:
                density = 0.9 * stats.t.pdf(log, 3, 0.5 * last, 0.2) + 0.1 / span
            total, last = total * (1 - rhythm.pause) * density / interval, log
        return total

    subsets = np.array([*itertools.product([False, True], repeat=9)])[1:]
    odds = [weight(times[each], np.diff(times[each]) <= 28) for each in subsets]
    odds *= np.exp(subsets @ ratios)
    chances, evidence = pulse_chances(times, ratios, rhythm, end)
    assert_allclose(chances, odds @ subsets / (1 + odds.sum()), 1e-6)
    assert evidence == pytest.approx(np.log((1 + odds.sum()) * rhythm.pause))


def test_a_long_and_plain_train_stays_in_range():
    times = 100 * np.arange(1, 50_000)
    rhythm = Rhythm(np.log(100), 1, 0.02, 50, 300, 0.02, 1e-4, 1e-3)
    assert_allclose(pulse_chances(times, np.full(len(times), 60.0), rhythm, times[-1])[0], 1, 1e-5)


@pytest.mark.parametrize("mains", [50.2, 60])
def test_hum_goes_even_where_each_leads_noise_hides_it(generator, mains):
    noise = generator.normal(size=(20_000, 1)) + 0.01 * generator.normal(size=(20_000, 2))
    hum = np.outer(np.sin(2 * np.pi * mains / 500 * np.arange(20_000)), [0.02, -0.02])
    seen = conditioned(noise + hum, Recording(noise, rate=500), (3, 100), 1, 150)
    hertz, power = signal.welch(seen.values * seen.scales @ [1, -1], 500, nperseg=1000)
    assert power[abs(hertz - mains) < 1].max() < 2 * np.median(power[(hertz > 10) & (hertz < 40)])

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import simbec
from simbec.basics import segments
from simbec.models.base import as_equal_blocks
from simbec.models.independent import lagged
from simbec.quality.time import delayed_leakage


def test_dropped_rows_move_the_breaks_and_add_their_own():
    found = segments.breaks_without(np.array([4, 10]), np.array([0, 6, 7, 19]), 20)
    assert_array_equal(found, [3, 5, 7])


@pytest.mark.parametrize("seed", range(20))
def test_blocks_end_at_breaks_and_their_plain_mean_is_still_the_mean(seed):
    generator = np.random.default_rng(seed)
    breaks = 1000 * np.sort(generator.choice(np.arange(1, 10), 3, replace=False)) + seed
    edges = segments.block_edges(10_000, 32, breaks)
    assert set(breaks) < set(edges)
    assert np.diff(edges).min() > 0
    values = generator.normal(size=10_000)
    means = np.add.reduceat(values, edges[:-1]) / np.diff(edges)
    assert_allclose(as_equal_blocks(means, edges).mean(), values.mean())


def test_no_block_splits_a_short_epoch():
    assert not (segments.block_edges(8000, 32, np.arange(100, 8000, 100)) % 100).any()


def test_no_lag_crosses_a_break(as_samples, generator):
    z = generator.normal(size=(8000, 3))
    z[2::2] = z[1:-1:2]
    samples, rows = as_samples(z), np.arange(8000)
    assert lagged(samples, rows) is not None
    samples.breaks = np.arange(2, 8000, 2)
    assert lagged(samples, rows) is None


def test_a_copy_in_the_next_epoch_is_no_echo(as_samples, generator):
    z = generator.normal(size=(8000, 2))
    z[:, 1] = np.roll(z[:, 0], 40)
    samples = as_samples(z)
    assert delayed_leakage(samples, np.eye(2)).min() > 0.3
    samples.breaks = np.arange(40, 8000, 40)
    assert not delayed_leakage(samples, np.eye(2)).any()


@pytest.mark.parametrize(
    ("text", "onset", "duration", "breaks"),
    [
        ("EDGE boundary", 10, 0, [1280]),
        ("BAD_ACQ_SKIP", 10, 2, [1280, 1536]),
        ("Comment/EDGE boundary", 10, 0, [1280]),
        ("boundary", 10 - 0.5 / 128, 33, [1280]),
        ("New Segment/", 10, 1 / 128, [1280]),
        ("Stimulus/S  1", 10, 0, []),
    ],
)
def test_each_programs_mark_is_a_break(eeg, text, onset, duration, breaks):
    info = mne.create_info(8, 128, "eeg")
    raw = mne.io.RawArray(1e-6 * sum(eeg()).T, info, first_samp=77, verbose="error")
    raw.set_annotations(mne.Annotations(onset, duration, text))
    assert_array_equal(simbec.extract(raw, 1).breaks, breaks)

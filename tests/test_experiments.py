"""The papers' experiments, with fewer trials."""

import numpy as np
import pytest

import simbec
from experiments import five_among_hundred, nine_images, sensor_curves


def test_nine_images_come_out_in_threes(generator):
    sources = nine_images.images(generator)
    observations = nine_images.observe(sources, generator)
    groups = nine_images.in_threes(observations, nine_images.favourable(sources, observations))
    found = simbec.metrics.match(sources, np.hstack([group.sources for group in groups]))
    assert found.correlation[:7].min() > 0.99
    assert [group.index.sum() for group in groups] == pytest.approx([9.6, 4, 1.66], abs=0.08)


def test_one_call_finds_what_the_papers_algorithm_needs_several_runs_for(generator):
    trials = [five_among_hundred.draw(generator) for _ in range(15)]
    runs = [five_among_hundred.runs_needed(*trial, generator) for trial in trials]
    assert 1 < np.median(runs) <= max(runs) <= 3
    for skewed, data in trials:
        assert five_among_hundred.has_all(
            skewed, simbec.extract(data, 5, contrast="skewness").sources
        )


def test_with_dependence_the_measures_prefer_outputs_to_the_true_sources(generator):
    gains = sensor_curves.gain_from_truth(*sensor_curves.draw(True, 60, generator))
    assert (gains < 0).all()

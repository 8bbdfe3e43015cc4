"""What limits a fit is said in its result."""

import numpy as np
import pytest

import simbec
from simbec.backends import open_standardised
from simbec.cli.outputs import describe
from simbec.contrasts import LogCosh
from simbec.solvers.climbing import Stopping, climb
from simbec.solvers.lbfgs import Lbfgs
from simbec.solvers.stiefel import Objective


def test_a_search_on_a_pilot_is_noted(mixture):
    def is_noted(notes):
        return any(f"of {len(mixture.data):,} samples, so it may have missed" in n for n in notes)

    piloted = simbec.extract(mixture.data, max_memory=1e5)
    assert is_noted(piloted.notes)
    assert is_noted(describe(piloted).facts["notes"])
    assert not is_noted(simbec.extract(mixture.data).notes)


def test_a_refinement_with_frames_that_finds_no_step_has_not_converged(monkeypatch):
    generator = np.random.default_rng(0)
    sources = generator.normal(size=(8000, 3)) * generator.exponential(size=(40, 3)).repeat(200, 0)
    monkeypatch.setattr(Lbfgs, "_line_search", lambda self, point: None)
    with pytest.warns(simbec.ConvergenceWarning):
        result = simbec.extract(sources @ generator.normal(size=(3, 3)), 3, init="random")
    assert not result.converged
    assert not describe(result).facts["converged"]
    assert any("No step raises" in note for note in result.notes)


@pytest.mark.parametrize(("times_tol", "converged"), [(3, True), (100, False)])
def test_a_creeping_climb_has_converged_only_near_the_top(times_tol, converged):
    start = np.array([[0.8, 0.6]])
    with open_standardised(np.random.default_rng(0).laplace(size=(2000, 2))) as samples:
        objective = Objective(samples, LogCosh(), None)
        tol = objective.gradient_size(objective.at(start)) / times_tol
        stopping = Stopping(tol, 100, least_gain=1e-6)
        solution = climb(objective, start, stopping, lambda point: (0.0, point), "")
    assert solution.converged == converged
    assert bool(solution.advice) != converged

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import simbec

DATA = np.random.default_rng(0).laplace(size=(200, 4))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (DATA.T, r"shape \(4, 200\).*Pass X.T"),
        (DATA[:, 0], "two axes"),
        (DATA[None], "two axes"),
        (DATA[:0], "empty"),
        (DATA + 1j, "complex"),
        (DATA.astype(str), "text"),
        ("recording.csv", "text"),
        (None, "NoneType"),
        ([[1, 2], [3]], "differ in length"),
        (scipy.sparse.csr_array(DATA), "sparse"),
        (pd.DataFrame(DATA).assign(note="a"), "not numbers: .'note'"),
        (np.ones((200, 4)), "constant"),
        (DATA * 1e200, "overflow"),
        (np.broadcast_to(0.0, (10**6, 8193)), "the limit is 8,192"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_data_are_refused_with_the_cause(data, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        simbec.extract(data, 1)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("n_sources", value) for value in (0, -1, 1.5, True, "some", 5)),
        *(("contrast", value) for value in ("tanh", np.tanh)),
        *(("rank", value) for value in (0, 2.5, 5)),
        *(("mask", value) for value in ([True], np.arange(200), np.zeros(200, bool))),
        *(("weights", value) for value in ([1], [1, 2], [1, 0], [np.nan, 1])),
        *(("init", value) for value in (np.eye(4), np.ones((2, 4)), np.zeros((2, 4)), "pca")),
        *(("tol", value) for value in (0, np.nan, "tight")),
        *(("max_iter", value) for value in (0, 1.5)),
        *(("random_state", value) for value in (-1, "seed")),
        *(("channel_names", value) for value in ("abcd", [1, 2, 3, 4])),
        *(("exclude", value) for value in (np.eye(4)[:3], np.ones((2, 4)), np.ones(4))),
        ("solver", "newton"),
        ("step", 0.1),
        ("refine", "yes"),
        *(("reference", value) for value in ("Cz", np.ones(7), np.ones((200, 2)), np.eye(4))),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        simbec.extract(DATA, **{"n_sources": 2, name: value})


def test_progress_goes_to_a_function(mixture):
    messages = []
    simbec.extract(mixture.data, 3, progress=messages.append)
    assert any("gradient" in message for message in messages)

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import FastICA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import simbec
from simbec import SIMBEC

# The checks fit tiny random tables, on which it rightly warns.
tiny = pytest.mark.filterwarnings("ignore::UserWarning")


@tiny
@estimator_checks.parametrize_with_checks([SIMBEC(), SIMBEC(None), SIMBEC(2, contrast="logcosh")])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@tiny
@pytest.mark.parametrize(
    "name",
    [
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
    ],
)
def test_scikit_learns_checks_of_names(name):
    getattr(estimator_checks, name)("SIMBEC", SIMBEC())


def test_it_gives_what_extract_does_and_keeps_no_samples(mixture):
    model, result = SIMBEC(), simbec.extract(mixture.data)
    sources = model.fit_transform(mixture.data)
    assert_allclose(sources, result.sources)
    assert_allclose(
        model.inverse_transform(sources), result.keep(mixture.data, [0, 1, 2]) + result.mean
    )
    assert_allclose(model.result_.quality.sinr_db, result.quality.sinr_db)
    assert len(pickle.dumps(model)) < sources.nbytes / 5


def test_a_pipeline_keeps_labels_and_finds_a_hidden_class(mixture):
    frame = pd.DataFrame(mixture.data, columns=list("abcdefgh"), index=np.arange(5000) + 9)
    pipeline = make_pipeline(StandardScaler(), SIMBEC(), LogisticRegression()).set_output(
        transform="pandas"
    )
    search = GridSearchCV(pipeline, {"simbec__n_components": [1, 2]}, cv=2, error_score="raise")
    assert search.fit(frame, mixture.sources[:, 0] > 0).best_score_ == 1
    out = search.best_estimator_[:2].transform(frame)
    assert (list(out.columns), out.index[0]) == (["simbec0"], 9)
    assert search.best_estimator_[1].result_.channel_names == tuple("abcdefgh")


@pytest.mark.parametrize(
    ("count", "start", "size"), [(3, 0, 7), ("auto", 0, 2500), ("auto", 3000, 50)]
)
def test_partial_fit_finds_the_sources(mixture, count, start, size):
    model = SIMBEC(count).fit(mixture.data[:start]) if start else SIMBEC(count)
    blocks = np.split(mixture.data[start:], range(size, 5000 - start, max(size, 500)))
    with warnings.catch_warnings(action="ignore"):
        for block in blocks:
            model.partial_fit(block)
    assert model.n_components_ == 3
    assert (
        simbec.metrics.match(mixture.sources, model.transform(mixture.data)).correlation.min()
        > 0.99
    )


def test_noise_and_excess_give_usable_output(generator):
    noise = generator.normal(size=(2000, 4))
    assert SIMBEC().fit(noise).result_.quality.verdict == ("not significant",)
    with pytest.warns(UserWarning, match="more than the rank"):
        assert SIMBEC(9).fit_transform(noise).shape == (2000, 4)


def test_assess_tells_the_true_quality_of_a_fitted_fastica(mixture, true_db):
    peer = FastICA(random_state=0, max_iter=2000, tol=0.05).fit(mixture.data)
    outputs, figures = peer.transform(mixture.data), simbec.assess(mixture.data, peer).sinr_db
    real = simbec.metrics.match(mixture.sources, outputs).estimated
    assert_allclose(figures[real], true_db(mixture.sources, outputs[:, real]), atol=1.5)
    assert_allclose(figures, simbec.assess(mixture.data, peer.components_).sinr_db)


def test_edited_components_and_masks_count(mixture):
    model = SIMBEC(2).fit(np.ma.masked_greater(mixture.data, 6))
    assert model.result_.n_samples == (mixture.data <= 6).all(axis=1).sum() < 5000
    before = model.transform(mixture.data)
    model.components_ *= -1
    assert_allclose(model.transform(mixture.data), -before)


def test_partial_fit_keeps_the_stopping_rule_and_the_seed(mixture):
    model = simbec.SIMBEC(2, tol=0.02, max_iter=7, random_state=5).partial_fit(mixture.data)
    kept = model.result_.settings
    assert (kept["tol"], kept["max_iter"], kept["random_state"]) == (0.02, 7, 5)

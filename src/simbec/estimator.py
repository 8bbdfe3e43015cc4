"""`SIMBEC`: `extract` as a scikit-learn transformer."""

import dataclasses
import math
import warnings
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from simbec.backends import open_recording
from simbec.basics.arrays import Array
from simbec.contrasts import Contrast
from simbec.extraction import extract
from simbec.inputs.matrices import as_matrix
from simbec.inputs.request import RankError
from simbec.online import Online
from simbec.results.result import Extraction

# `extract` deals with gaps and infinities itself, so checking for them here would waste a pass.
CHECKS: dict[str, Any] = {"dtype": [np.float64, np.float32], "ensure_all_finite": False}


class SIMBEC(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Independent components, strongest first, under the names that FastICA uses.

    Args:
        n_components: A number, "auto" for those that are significant but at least one, or "all" or
            None for as many as the rank. Never a PCA cut.
        contrast: As in `extract`.
        refine: As in `extract`.
        solver: As in `extract`.
        rank: As in `extract`.
        max_iter: As in `extract`.
        tol: As in `extract`.
        random_state: As in `extract`, or a `RandomState`.
        memory: For `partial_fit`, as in `Online`. By default it forgets nothing.

    Attributes:
        components_: The filters, components x features.
        mixing_: The patterns, features x components.
        mean_: Each feature's mean.
        n_components_: How many components there are.
        n_iter_: The iterations on all the samples, at least 1.
        result_: The `Extraction`, with its `quality` but without its sources.
    """

    def __init__(
        self,
        n_components: int | Literal["all", "auto"] | None = "auto",
        *,
        contrast: str | Contrast = "negentropy",
        refine: bool = True,
        solver: str = "lbfgs",
        rank: int | None = None,
        max_iter: int = 1000,
        tol: float | None = None,
        random_state: Any = None,
        memory: float = math.inf,
    ) -> None:
        self.n_components = n_components
        self.contrast = contrast
        self.refine = refine
        self.solver = solver
        self.rank = rank
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.memory = memory

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components of samples x features."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """The same, and give their values in X."""
        data = self._checked(X, ensure_min_samples=2)
        result = self._extract(data)
        self._online: Online | None = None
        # A fitted estimator gets pickled and copied, so it must not hold on to the samples.
        self._store(dataclasses.replace(result, _quality=result.quality, _sources=None))
        result.sources.flags.writeable = True
        return result.sources

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Take in the next block of a stream, with `Online`. After `fit`, it starts from there.

        Unless `n_components` is a number, the first block settles how many there are.
        """
        fitted = hasattr(self, "result_")
        online = getattr(self, "_online", None)
        data = self._checked(X, reset=not (fitted or online))
        if online is None:
            count, init = self.n_components, self.components_ if fitted else None
            if fitted:
                count = self.n_components_
            elif count is None or isinstance(count, str):
                count = self._extract(data).n_sources
            settings = self._settings()
            del settings["refine"]
            online = Online(count, memory=self.memory, init=init, **settings)
        online.update(data)
        self._online = online
        if online.has_result:
            self._store(online.result)
        return self

    def transform(self, X: Any) -> Any:
        """The components' values in other samples."""
        check_is_fitted(self, "result_")
        # From the attributes, which users flip and reorder as they do FastICA's.
        with open_recording(self._checked(X, reset=False)) as recording:
            return recording.project(self.mean_, self.components_)

    def inverse_transform(self, X: Any) -> Any:
        """What these values of the components add to each feature, plus its mean."""
        check_is_fitted(self, "result_")
        sources = check_array(X, **CHECKS)
        if sources.shape[1] != self.n_components_:
            raise ValueError(
                f"X has {sources.shape[1]} columns for {self.n_components_} components."
            )
        return (sources @ self.mixing_.T + self.mean_).astype(sources.dtype, copy=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _checked(self, X: Any, **checks: Any) -> Array:
        # scikit-learn would drop a masked array's mask.
        data = as_matrix(X) if np.ma.isMaskedArray(X) else X
        return validate_data(self, data, **checks, **CHECKS)

    def _settings(self) -> dict[str, Any]:
        """The parameters that `extract` shares."""
        settings: dict[str, Any] = self.get_params(deep=False)
        del settings["n_components"], settings["memory"]
        if isinstance(self.random_state, np.random.RandomState):
            settings["random_state"] = self.random_state.randint(2**31)
        return settings

    def _extract(self, data: Array) -> Extraction:
        """A pipeline cannot go on with no feature, and a search over folds must survive each."""
        count, settings = self.n_components, self._settings()
        if len(data) <= data.shape[1] and self.rank is None:
            warnings.warn(
                f"X has shape {data.shape}, with too few samples to separate anything. Samples go"
                " in rows.",
                stacklevel=3,
            )
            settings["rank"] = int(np.linalg.matrix_rank(np.diff(data, axis=0))) or 1
        try:
            result = extract(data, "all" if count is None else count, **settings)
        except RankError as error:
            warnings.warn(f"{error} That many components are kept.", stacklevel=3)
            result = extract(data, "all", **settings)
        return result if result.n_sources else extract(data, 1, **settings)

    def _store(self, result: Extraction) -> None:
        names = getattr(self, "feature_names_in_", None)
        self.result_ = dataclasses.replace(
            result, channel_names=None if names is None else tuple(names)
        )
        self.components_, self.mixing_, self.mean_ = map(
            np.array, (result.filters, result.patterns, result.mean)
        )
        self.n_components_ = self._n_features_out = result.n_sources
        self.n_iter_ = max(result.n_iter, 1)

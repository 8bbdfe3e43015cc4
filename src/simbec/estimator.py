"""`SIMBEC`: `extract` as a scikit-learn transformer."""

import dataclasses
import math
import warnings
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from simbec.backends import is_on_gpu, open_recording
from simbec.basics.arrays import Matrix, to_numpy
from simbec.basics.extras import comes_from
from simbec.contrasts import Contrast
from simbec.extraction import extract
from simbec.inputs.matrices import as_matrix
from simbec.inputs.request import RankError
from simbec.online import Online
from simbec.results.result import Extraction

# `extract` deals with gaps and infinities itself, so checking for them here would waste a pass.
CHECKS: dict[str, Any] = {"dtype": [np.float64, np.float32], "ensure_all_finite": False}


class SIMBEC(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn transformer that gives independent components, strongest first.

    It runs `extract`, and has the attribute names of FastICA. It needs the `sklearn` extra. A
    tensor on a GPU is worked on there, and gives tensors there.

    Parameters
    ----------
    n_components : int, "auto", "all" or None
        How many components: a number, "auto" for those that are significant but at least one, or
        "all" or None for as many as the rank. Unlike FastICA's, it is never a PCA cut.
    contrast : str or Contrast
        The index of non-Gaussianity, as in `extract`.
    refine : bool
        Polish each component with its own density. False gives exactly uncorrelated components.
    time_structure : "auto" or False
        Use each component's spectrum and changing loudness if the order of the rows shows any.
    solver : str
        "lbfgs", "natural-gradient" or "jade", as in `extract`.
    rank : int, optional
        Keep only this many principal components of the standardised features.
    max_iter : int
        The most iterations on all the samples, for the solver and for the refinement.
    tol : float, optional
        Stop when no entry of the gradient exceeds this. The default is that of `extract`.
    random_state : int, Generator or RandomState, optional
        Seeds the subsamples and the random starts. The default is a fixed seed.
    memory : float
        For `partial_fit`, the number of samples over which a sample's weight falls by a factor of
        e. By default nothing is forgotten.

    Attributes
    ----------
    components_ : ndarray
        The filters, components x features.
    mixing_ : ndarray
        The patterns, features x components.
    mean_ : ndarray
        Each feature's mean.
    n_components_ : int
        How many components there are.
    n_iter_ : int
        How many iterations ran on all the samples, but at least 1.
    result_ : Extraction
        The whole result, without its sources. After `partial_fit` it has no `quality`.
    n_features_in_ : int
        How many features the fit saw.
    feature_names_in_ : ndarray
        The features' names. It exists only if X had names that are all strings.

    Examples
    --------
    >>> import simbec
    >>> X = simbec.datasets.mixture(["spikes", "sine"], 8).data
    >>> simbec.SIMBEC().fit(X).n_components_
    2
    """

    def __init__(
        self,
        n_components: int | Literal["all", "auto"] | None = "auto",
        *,
        contrast: str | Contrast = "negentropy",
        refine: bool = True,
        time_structure: Literal["auto", False] = "auto",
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
        self.time_structure = time_structure
        self.solver = solver
        self.rank = rank
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.memory = memory

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components of X.

        Parameters
        ----------
        X : array or DataFrame
            Samples x features. Samples with a NaN are left out.
        y : None
            It is ignored, and is there for scikit-learn's pipelines.

        Returns
        -------
        SIMBEC
            This estimator, fitted.

        Raises
        ------
        ValueError or TypeError
            If X or a parameter cannot be used, as in `extract`.

        Examples
        --------
        >>> import simbec
        >>> X = simbec.datasets.mixture(["spikes", "sine"], 8).data
        >>> simbec.SIMBEC(2).fit(X).components_.shape
        (2, 8)
        """
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Find the components of X, and give their values in it.

        Parameters
        ----------
        X : array or DataFrame
            Samples x features. Samples with a NaN are left out of the fit.
        y : None
            It is ignored, and is there for scikit-learn's pipelines.

        Returns
        -------
        ndarray
            Samples x components, with unit variance. A sample with a NaN gives NaN.

        Raises
        ------
        ValueError or TypeError
            If X or a parameter cannot be used, as in `extract`.

        Examples
        --------
        >>> import simbec
        >>> X = simbec.datasets.mixture(["spikes", "sine"], 8).data
        >>> simbec.SIMBEC(2).fit_transform(X).shape
        (20000, 2)
        """
        data = self._checked(X, ensure_min_samples=2)
        result = self._extract(data)
        self._online: Online | None = None
        # A fitted estimator gets pickled and copied, so it must not hold on to the samples.
        self._store(dataclasses.replace(result, _quality=result.quality, _sources=None))
        if isinstance(result.sources, np.ndarray):
            result.sources.flags.writeable = True
        return result.sources

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Take in the next block of a stream, as `Online` does, with no refinement.

        After `fit`, it starts from that fit's components. Otherwise, unless `n_components` is a
        number, the first block settles how many there are.

        Parameters
        ----------
        X : array or DataFrame
            The next samples x features.
        y : None
            It is ignored, and is there for scikit-learn's pipelines.

        Returns
        -------
        SIMBEC
            This estimator. It is fitted once more samples than features have arrived.

        Examples
        --------
        >>> import simbec
        >>> X = simbec.datasets.mixture(["spikes", "sine"], 8).data
        >>> model = simbec.SIMBEC(2).partial_fit(X[:5000]).partial_fit(X[5000:])
        >>> model.components_.shape
        (2, 8)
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
        """Give the components' values, `(X - mean_) @ components_.T`.

        Parameters
        ----------
        X : array or DataFrame
            Samples x features, with the features of the fit.

        Returns
        -------
        ndarray
            Samples x components. They are float32 if X is, and otherwise float64.

        Raises
        ------
        ValueError
            If the estimator is not fitted, or X has other features.

        Examples
        --------
        >>> import simbec
        >>> X = simbec.datasets.mixture(["spikes", "sine"], 8).data
        >>> simbec.SIMBEC(2).fit(X).transform(X[:100]).shape
        (100, 2)
        """
        check_is_fitted(self, "result_")
        # From the attributes, which users flip and reorder as they do FastICA's.
        with open_recording(self._checked(X, reset=False)) as recording:
            return recording.project(self.mean_, self.components_)

    def inverse_transform(self, X: Any) -> Any:
        """Map values of the components back to the features, as `X @ mixing_.T + mean_`.

        Parameters
        ----------
        X : array
            Samples x components.

        Returns
        -------
        ndarray
            Samples x features. With fewer components than the rank, it is only their part of the
            data.

        Raises
        ------
        ValueError
            If the estimator is not fitted, or X does not have a column for each component.

        Examples
        --------
        >>> import simbec
        >>> X = simbec.datasets.mixture(["spikes", "sine"], 8).data
        >>> model = simbec.SIMBEC(2)
        >>> model.inverse_transform(model.fit_transform(X)).shape
        (20000, 8)
        """
        check_is_fitted(self, "result_")
        sources = as_matrix(X) if is_on_gpu(X) else check_array(_plain(X), **CHECKS)
        if sources.shape[1] != self.n_components_:
            raise ValueError(
                f"X has {sources.shape[1]} columns for {self.n_components_} components."
            )
        if is_on_gpu(sources):
            with open_recording(sources) as recording:
                parts = recording.project(np.zeros(self.n_components_), self.mixing_)
            return parts.add_(parts.new_tensor(self.mean_))
        return (sources @ self.mixing_.T + self.mean_).astype(sources.dtype, copy=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _checked(self, X: Any, **checks: Any) -> Matrix:
        if is_on_gpu(X):
            return validate_data(self, as_matrix(X), skip_check_array=True, **checks)
        return validate_data(self, _plain(X), **checks, **CHECKS)

    def _settings(self) -> dict[str, Any]:
        """The estimator's parameters that `extract` takes under the same names."""
        settings: dict[str, Any] = self.get_params(deep=False)
        del settings["n_components"], settings["memory"]
        if isinstance(self.random_state, np.random.RandomState):
            settings["random_state"] = self.random_state.randint(2**31)
        return settings

    def _extract(self, data: Matrix) -> Extraction:
        """Run `extract`, but warn where it would refuse a small X, and give at least one component.

        A pipeline cannot go on with no feature, and cross-validation must survive every fold.
        """
        count, settings = self.n_components, self._settings()
        if len(data) <= data.shape[1] and self.rank is None:
            warnings.warn(
                f"X has shape {data.shape}, with too few samples to separate anything. Samples go"
                " in rows.",
                stacklevel=3,
            )
            settings["rank"] = int(np.linalg.matrix_rank(np.diff(to_numpy(data), axis=0))) or 1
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


def _plain(X: Any) -> Any:
    """scikit-learn would drop a masked array's mask, and refuse a tensor that has gradients."""
    if comes_from("torch", X):
        return to_numpy(X)
    return as_matrix(X) if np.ma.isMaskedArray(X) else X

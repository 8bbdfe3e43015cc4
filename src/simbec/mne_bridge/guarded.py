"""MNE's ICA, for a decomposition of which only the first components are sources.

Importing this module loads MNE.
"""

import functools
import warnings
from typing import Any

from mne.preprocessing import ICA


def _sources_only(find: Any) -> Any:
    @functools.wraps(find)
    def found(self: "GuardedICA", *arguments: Any, **settings: Any) -> Any:
        numbers, scores = find(self, *arguments, **settings)
        for label in self.labels_.keys() - {"residual"}:
            self.labels_[label] = self._without_residual(self.labels_[label])
        return self._without_residual(numbers), scores

    return found


class GuardedICA(ICA):  # type: ignore[misc]
    """A residual component mixes all that was not extracted, so removing one costs brain signal."""

    find_bads_ecg = _sources_only(ICA.find_bads_ecg)
    find_bads_eog = _sources_only(ICA.find_bads_eog)
    find_bads_muscle = _sources_only(ICA.find_bads_muscle)
    find_bads_ref = _sources_only(ICA.find_bads_ref)

    def _check_exclude(self, exclude: Any) -> list[int]:
        """MNE passes all that it is to remove through this."""
        asked = super()._check_exclude(exclude)
        if len(sources := self._without_residual(asked)) < len(asked):
            kept = sorted(int(number) for number in set(asked) - set(sources))
            message = f"Components {kept} are not separated sources, so they are kept."
            warnings.warn(f"{message} To remove more, extract more.", stacklevel=2)
        return sources

    def _without_residual(self, numbers: Any) -> list[int]:
        residual = set(self.labels_.get("residual", ()))
        return [number for number in numbers if number not in residual]

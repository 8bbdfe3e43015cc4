"""Whether a recording has an earlier fit's channels, and in the same units."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from simbec.basics.arrays import Array, Float64
from simbec.basics.segments import spread_rows

PREFIXES = {"": 1, "k": 1e3, "m": 1e-3, "u": 1e-6, "n": 1e-9, "p": 1e-12, "f": 1e-15}
PREFIXED_UNIT = re.compile(r"([kmunpf]?)([Vv]|T|T/m)")
# Recordings of two days or two people differ by less than this factor, wrong units by 100 or more.
UNIT_SLIP = 20
STRETCHES, STRETCH_LENGTH, ROWS_EACH = 32, 256, 8
FEWEST_SAMPLES = 100
# Each probed row is compared with another in its stretch, and with one half the recording away.
_GRID = np.arange(STRETCHES * ROWS_EACH).reshape(STRETCHES, ROWS_EACH)
PARTNERS = np.array([np.roll(_GRID, 1, 1).ravel(), np.roll(_GRID, STRETCHES // 2, 0).ravel()])


def find_channels(fitted: Sequence[str], given: Sequence[str], holder: object = "X") -> list[int]:
    """Where each channel of a fit is among those given. `holder` is what a message calls them."""
    if list(fitted) == list(given):
        return list(range(len(given)))
    counts, wanted = Counter(given), Counter(fitted)
    if missing := [name for name in fitted if name not in counts]:
        raise ValueError(f"{holder} lacks these channels of the fit: {missing}.")
    if repeated := [name for name in fitted if counts[name] > 1 or wanted[name] > 1]:
        raise ValueError(
            f"The name {repeated[0]!r} is used more than once, so the channels of {holder} cannot"
            " be matched by name. Give the fit's channels alone, and in the fit's order."
        )
    numbers = {name: number for number, name in enumerate(given)}
    return [numbers[name] for name in fitted]


def check_not_bad(fitted: Sequence[str], bad: Sequence[str], holder: object = "X") -> None:
    if spoilt := [name for name in fitted if name in bad]:
        raise ValueError(
            f"These channels of the fit are marked bad in {holder}, and would spoil the others:"
            f" {spoilt}. Interpolate them, or fit without them."
        )


def conversion(fitted: Sequence[str] | None, given: Sequence[str] | None) -> Float64 | None:
    """Each channel's factor from the fit's unit to the given one, or None if none is needed."""
    if not (fitted and given) or fitted == given:
        return None
    return np.array([*map(_factor, fitted, given)])


def _factor(*units: str) -> float:
    old, new = (PREFIXED_UNIT.fullmatch(re.sub("[µμ]", "u", unit.strip())) for unit in units)
    if old and new and old[2].upper() == new[2].upper():
        return PREFIXES[old[1]] / PREFIXES[new[1]]
    return 1.0


def typical_sizes(peek: Callable[[Array], Float64], n_samples: int) -> Float64:
    """2 x channels: how far each strays within a short stretch, and over the whole recording.

    Neither is swayed by a few glitches, and the first is not swayed by drift.
    """
    values = peek(_probed_rows(n_samples))
    changes = np.empty((2, values.shape[1], len(values)))
    with np.errstate(all="ignore"):
        np.abs(values.T - values[PARTNERS].mT, out=changes)
    changes.sort()
    upper = 9 * np.isfinite(changes).sum(axis=2) // 10
    return changes[np.arange(2)[:, None], np.arange(values.shape[1]), upper]


@functools.lru_cache(maxsize=4)
def _probed_rows(n_samples: int) -> Array:
    length = min(STRETCH_LENGTH, n_samples)
    starts = np.arange(STRETCHES) * (n_samples - length) // (STRETCHES - 1)
    return (starts[:, None] + spread_rows(np.array([0, length]), ROWS_EACH)).ravel()


def check_sizes(fitted: Float64, given: Float64, is_excerpt: bool) -> None:
    """Refuse a recording whose `typical_sizes` show that its units differ from the fit's.

    A short excerpt is allowed to be small, since it may be of a quiet passage.
    """
    if ((given < UNIT_SLIP * fitted) & (UNIT_SLIP * given > fitted)).all():
        return
    if not (known := ((fitted > 0) & (given > 0) & np.isfinite(given)).all(axis=0)).any():
        return
    ratios = np.median(given[:, known] / fitted[:, known], axis=1)
    if ratios.min() > UNIT_SLIP or (ratios.max() < 1 / UNIT_SLIP and not is_excerpt):
        raise ValueError(
            f"The channels are about {ratios[0]:.1g} times their size in the fit, so their units"
            " must differ from the model's. Rescale them, fit on this recording, or pass"
            " force=True."
        )

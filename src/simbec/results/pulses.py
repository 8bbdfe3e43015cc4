"""`Pulses`: the trains of a recording, with all that a user can do with them."""

import dataclasses
import hashlib
import json
import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from simbec.basics import __version__
from simbec.basics.arrays import Array, Float64, to_numpy
from simbec.basics.console import Status, Summary, listed
from simbec.basics.segments import spread_rows
from simbec.files.writing import drafting_one
from simbec.inputs import channels, matrices
from simbec.inputs.recording import Recording, as_recording
from simbec.pulses import tuning
from simbec.pulses.presets import PRESETS, checked_kind
from simbec.report import Trains
from simbec.results.storage import PULSE_FORMAT, opened

WhichTrains = int | str | Iterable[int | str]
VERSION = 1
PER_PULSE = "times", "rates", "chances"
ARRAYS = "accuracy", "silhouette", "pnr_db", "waveforms", "waveform_times", "breaks"
DESCRIBED = "kind", "labels", "rate", "n_samples", "channel_names", "units", "_notes", "_digest"
DIGEST_ROWS = 512
# A train with a lower accuracy than this gets a note.
DOUBTFUL = 0.9


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Pulses:
    """The trains of pulses that were found in a recording of N channels.

    `extract_pulses` and `load` make these; do not build one yourself. It prints as a table, and
    `result["fetus"]` gives a train's times by its label.

    Attributes
    ----------
    labels : tuple of str
        "mother", "fetus" and, for a twin, "fetus 2"; or "heart"; or "unit 1", "unit 2" and so on,
        from the largest.
    times : tuple of ndarray
        For each train, the sample numbers at which its waveform is strongest, such as the R peaks.
    rates : tuple of ndarray
        At each pulse, the rate since the one before: beats a minute, or firings a second. It is
        NaN at the first, and after a pause, a gap or a break.
    chances : tuple of ndarray
        The chance that each pulse is a true one.
    accuracy : ndarray
        Each train's expected F1 against its true pulses, within 50 ms for a heart and 1 ms for a
        motor unit. It is estimated without the truth.
    silhouette : ndarray
        For a motor unit, how far its pulses stand from its output's other peaks, up to 1. It is
        NaN for a heart.
    pnr_db : ndarray
        For a motor unit, the pulse-to-noise ratio. It is NaN for a heart.
    waveforms : ndarray
        Trains x offsets x N: the mean of what a pulse adds to each channel, in the channel's unit.
    waveform_times : ndarray
        Those offsets, in seconds from the pulse.
    kind : str
        The kind that was asked for.
    rate : float
        The recording's samples a second.
    n_samples : int
        The recording's length.
    breaks : ndarray
        The numbers of the samples that follow a join or a pause.
    channel_names : tuple of str or None
        The channels' names, if they had any.
    units : tuple of str or None
        The channels' units, if the recording stated them.

    Examples
    --------
    >>> import simbec
    >>> X, rate, _ = simbec.datasets.abdomen(30, per_minute=(70, 140))
    >>> round(len(simbec.extract_pulses(X, rate)["fetus"]), -1)
    70
    """

    labels: tuple[str, ...]
    times: tuple[Array, ...]
    rates: tuple[Float64, ...]
    chances: tuple[Float64, ...]
    accuracy: Float64
    silhouette: Float64
    pnr_db: Float64
    waveforms: Float64
    waveform_times: Float64
    kind: str
    rate: float
    n_samples: int
    breaks: Array
    channel_names: tuple[str, ...] | None
    units: tuple[str, ...] | None
    _notes: tuple[str, ...]
    _digest: str
    """A hash of some rows, by which the recording that these times belong to is known again."""

    def __post_init__(self) -> None:
        each_pulse = (array for name in PER_PULSE for array in getattr(self, name))
        for array in *each_pulse, *(getattr(self, name) for name in ARRAYS[:-1]):
            array.flags.writeable = False

    def __getitem__(self, which: int | str) -> Array:
        (number,) = self._numbers([which])
        return self.times[number]

    def __iter__(self) -> Any:
        return iter(self.labels)

    def __repr__(self) -> str:
        return self._summary().text()

    def _repr_html_(self) -> str:
        return self._summary().html()

    @property
    def notes(self) -> tuple[str, ...]:
        """What was left out, what was not found, and which trains are doubtful."""
        notes, found = list(self._notes), [name for name in self.labels if len(self[name])]
        if absent := [name for name in self.labels if name not in found]:
            notes.append(f"Not found in this recording: {listed(absent)}.")
        elif not found:
            notes.append(f"No {'heartbeat' if self._is_heart else 'motor unit'} was found.")
        elif found == ["mother"]:
            notes.append("No fetal beat was found. It may be too weak in these leads to be seen.")
            if self._usual_rates[0] > tuning.FETAL_RATE:
                notes.append(
                    "The one heart is fast enough to be a fetus's. It is called the mother's, since"
                    " leads on the abdomen always hold hers."
                )
        if doubtful := [self.labels[n] for n in np.flatnonzero(self.accuracy < DOUBTFUL)]:
            notes.append(f"Many pulses may be missing or wrong in: {listed(doubtful)}.")
        return tuple(notes)

    def find(self, X: Any, rate: float | None = None, *, breaks: Any = None) -> "Pulses":
        """Find these same trains in another recording, by their waveforms.

        The electrodes must not have moved.

        Parameters
        ----------
        X : array, DataFrame or Raw
            Samples x channels, in the same units. Named channels are matched by name, and stated
            units are converted.
        rate : float, optional
            The samples a second of X, if it differs from this result's and X does not state it.
        breaks : sequence of int, optional
            The samples of X that follow a join or a pause.

        Returns
        -------
        Pulses
            A result with the same labels. A train that is absent has no times and a NaN accuracy.

        Raises
        ------
        ValueError
            If X lacks a channel, or is too short.

        Examples
        --------
        >>> import simbec
        >>> X, rate, _ = simbec.datasets.abdomen(40)
        >>> later = simbec.extract_pulses(X[:10000], rate).find(X[10000:])
        >>> later.labels, bool(later.accuracy.min() > 0.95)
        (('mother', 'fetus'), True)
        """
        from simbec.pulses.decomposing import Known

        recording = self._recording(X, rate, breaks)
        factors = channels.conversion(self.units, recording.units)
        waveforms = self.waveforms if factors is None else self.waveforms * factors
        return pulses_in(recording, self.kind, Known(self.labels, waveforms, self.waveform_times))

    def remove(self, X: Any, which: WhichTrains, *, rate: float | None = None) -> Any:
        """Give the recording without some trains.

        It subtracts each pulse's waveform and nothing else, so no dimension is lost, and drift, hum
        and gaps stay as they were.

        Parameters
        ----------
        X : array, DataFrame or Raw
            Samples x channels. It is not changed. In another recording than this result's, the
            trains are first sought as by `find`.
        which : str, int or a sequence of them
            The trains' labels, or their numbers from 0.
        rate : float, optional
            The samples a second of X, as in `find`.

        Returns
        -------
        array, DataFrame or Raw
            A copy of X, with the channels that the search did not use as they were.

        Raises
        ------
        ValueError
            If there is no such train, or it cannot be found in X.

        Examples
        --------
        >>> import simbec
        >>> X, rate, _ = simbec.datasets.abdomen()
        >>> simbec.extract_pulses(X, rate).remove(X, "mother").shape
        (15000, 4)
        """
        return self._rebuilt(X, which, rate, removing=True)

    def keep(self, X: Any, which: WhichTrains, *, rate: float | None = None) -> Any:
        """Give what some trains add to each channel, which is `X - remove(X, which)`.

        Each pulse is the train's mean waveform, plus as much of its own departure from that as
        stands above the noise. So a weak train's pulses all look alike.

        Parameters
        ----------
        X : array, DataFrame or Raw
            Samples x channels, as for `remove`.
        which : str, int or a sequence of them
            The trains' labels, or their numbers from 0.
        rate : float, optional
            The samples a second of X, as in `find`.

        Returns
        -------
        array, DataFrame or Raw
            An object like X, in the channels' own units. It is zero in a long gap.

        Raises
        ------
        ValueError
            If there is no such train, or it cannot be found in X.

        Examples
        --------
        >>> import simbec
        >>> X, rate, _ = simbec.datasets.abdomen()
        >>> simbec.extract_pulses(X, rate).keep(X, "fetus").shape
        (15000, 4)
        """
        return self._rebuilt(X, which, rate, removing=False)

    def report(
        self, path: str | os.PathLike[str], *, title: str = "simbec pulses", overwrite: bool = False
    ) -> None:
        """Write one HTML page with a raster, and each train's rate and waveforms.

        Parameters
        ----------
        path : str or path
            Where to write the page, which needs no other file and no network.
        title : str
            The page's heading.
        overwrite : bool
            Replace an existing file.

        Raises
        ------
        FileExistsError
            If the file exists and `overwrite` is False.

        Examples
        --------
        >>> import simbec
        >>> X, rate, _ = simbec.datasets.abdomen()
        >>> simbec.extract_pulses(X, rate).report("beats.html")
        """
        # Jinja and Matplotlib are slow to load.
        from simbec.report.pulses import render

        names = matrices.channel_labels(self.channel_names, self.waveforms.shape[2])
        fields = {name: getattr(self, name) for name in Trains._fields if hasattr(self, name)}
        trains = Trains(**fields, channels=names, is_heart=self._is_heart)
        with drafting_one(path, overwrite) as draft:
            draft.write_text(render(title, self._summary(), trains), "utf-8", "replace")

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the result to a file for `simbec.load`. The file is written whole or not at all.

        Parameters
        ----------
        path : str or path
            Where to write it. It is a NumPy .npz archive, whatever its name.
        overwrite : bool
            Replace an existing file.

        Raises
        ------
        FileExistsError
            If the file exists and `overwrite` is False.

        Examples
        --------
        >>> import simbec
        >>> X, rate, _ = simbec.datasets.abdomen()
        >>> simbec.extract_pulses(X, rate).save("beats.npz")
        >>> simbec.load("beats.npz").labels
        ('mother', 'fetus')
        """
        description = {"format": PULSE_FORMAT, "version": VERSION, "simbec": __version__}
        description |= {name.lstrip("_"): getattr(self, name) for name in DESCRIBED}
        arrays = {name: getattr(self, name) for name in ARRAYS}
        for name in PER_PULSE:
            arrays |= {f"{name}_{n}": each for n, each in enumerate(getattr(self, name))}
        with drafting_one(path, overwrite) as draft, draft.open("wb") as file:
            np.savez(file, description=np.array(json.dumps(description)), **arrays)

    @property
    def _is_heart(self) -> bool:
        return PRESETS[self.kind].is_heart

    @property
    def _usual_rates(self) -> list[float]:
        known = [each[np.isfinite(each)] for each in self.rates]
        return [float(np.median(each)) if len(each) else np.nan for each in known]

    def _columns(self) -> dict[str, Any]:
        """A row for each train."""
        columns: dict[str, Any] = {"label": self.labels, "pulses": [*map(len, self.times)]}
        columns["per_minute" if self._is_heart else "per_second"] = self._usual_rates
        fields = {} if self._is_heart else {"silhouette": self.silhouette, "pnr_db": self.pnr_db}
        return columns | {"accuracy": self.accuracy} | fields

    def _summary(self) -> Summary:
        formats = {"label": "s", "pulses": ",d", "accuracy": ".3f", "silhouette": ".2f"}
        cells = {
            name.replace("_db", " dB").replace("per_", "a ").replace("pnr", "PNR"): [
                format(value, formats.get(name, ".1f")).replace("nan", "") for value in values
            ]
            for name, values in self._columns().items()
        }
        count = len(self.labels)
        title = (
            f"{count} train{'s' * (count != 1)} of pulses in {self.waveforms.shape[2]} channels of"
            f" {self.n_samples / self.rate:,.1f} s."
        )
        return Summary.of(title, cells, self.notes, "train")

    def _numbers(self, which: WhichTrains) -> list[int]:
        numbers = set()
        for each in [which] if isinstance(which, str) or not isinstance(which, Iterable) else which:
            if isinstance(each, str) and each in self.labels:
                numbers.add(self.labels.index(each))
            elif isinstance(each, int | np.integer) and 0 <= each < len(self.labels):
                numbers.add(int(each))
            else:
                there = f"they are {listed(self.labels)}" if self.labels else "none was found"
                raise ValueError(f"There is no train {each!r}; {there}.")
        return sorted(numbers)

    def _recording(self, X: Any, rate: float | None, breaks: Any = None) -> Recording:
        fitted = self.channel_names, self.waveforms.shape[2]
        recording = as_recording(X, fitted, rate=rate, breaks=breaks)
        return recording._replace(rate=recording.rate or self.rate)

    def _contribution(self, recording: Recording, which: WhichTrains) -> Float64:
        from simbec.pulses.decomposing import contribution

        numbers, is_own = self._numbers(which), _digest(recording) == self._digest
        recording = recording.broken_at(self.breaks) if is_own else recording
        times = self.times if is_own else self.find(recording).times
        if absent := [self.labels[number] for number in numbers if not len(times[number])]:
            raise ValueError(
                f"This recording does not show the waveforms of: {listed(absent)}. If the"
                " electrodes have moved or the units differ, extract its own pulses."
            )
        return contribution(recording, self.kind, times, numbers)

    def _rebuilt(self, X: Any, which: WhichTrains, rate: float | None, removing: bool) -> Any:
        recording = self._recording(X, rate)
        data, values = to_numpy(recording.data), self._contribution(recording, which)
        values = np.subtract(data, values, out=values) if removing else values
        values = values.astype(np.float32) if data.dtype == np.float32 else values
        return matrices.with_channels(X, self.channel_names, values)


def _digest(recording: Recording) -> str:
    n_samples = recording.data.shape[0]
    rows = recording.peek(spread_rows(np.array([0, n_samples]), DIGEST_ROWS)[0])
    return hashlib.sha256(np.nan_to_num(np.append(rows, n_samples)).astype("<f8").data).hexdigest()


def pulses_in(recording: Recording, kind: str, wanted: Any, status: Status | None = None) -> Pulses:
    """`wanted` is as in `decompose`."""
    # It loads Numba and SciPy's algebra.
    from simbec.pulses.decomposing import decompose

    fields = decompose(recording, kind, wanted, status)
    fields |= {"rate": recording.rate, "n_samples": recording.data.shape[0]}
    fields |= {"channel_names": recording.names, "units": recording.units}
    return Pulses(**fields, kind=kind, breaks=recording.breaks, _digest=_digest(recording))


def read_pulses(path: str | os.PathLike[str]) -> Pulses:
    with opened(path, PULSE_FORMAT, VERSION) as (arrays, description):
        fields = {name: description[name.lstrip("_")] for name in DESCRIBED}
        fields = {
            name: tuple(each) if isinstance(each, list) else each for name, each in fields.items()
        }
        fields |= {name: arrays[name] for name in ARRAYS}
        count = len(fields["labels"])
        fields |= {name: tuple(arrays[f"{name}_{n}"] for n in range(count)) for name in PER_PULSE}
        checked_kind(fields["kind"])
        if fields["waveforms"].shape[:-1] != (count, len(fields["waveform_times"])):
            raise ValueError("the shapes of its arrays disagree")
        return Pulses(**fields)

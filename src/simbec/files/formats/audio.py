"""Sound: one file of several channels, or several mono files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile

from simbec.arrays import Array
from simbec.files.base import Clean, Hints, RecordingFile, without_gaps

# A lossy codec overshoots the peaks that it is given.
LOSSY_PEAK = 0.8
SOURCE_PEAK = 0.8
# The Vorbis encoder crashes on a few million frames at once.
FRAMES_AT_ONCE = 65_536


def holds_several_channels(path: Path) -> bool:
    try:
        return bool(soundfile.info(path).channels > 1)
    except soundfile.LibsndfileError:
        return False


class AudioFiles(RecordingFile):
    kind = "audio"
    audio = exact_rate = True

    def __init__(self, paths: Sequence[Path], hints: Hints) -> None:
        super().__init__(paths)
        sounds, rates = zip(*(soundfile.read(path, always_2d=True) for path in paths), strict=True)
        if len(set(rates)) > 1:
            listed = ", ".join(
                f"{path.name} {rate} Hz" for path, rate in zip(paths, rates, strict=True)
            )
            raise ValueError(f"their sampling rates differ ({listed})")
        self.rate, self.lengths = float(rates[0]), [len(sound) for sound in sounds]
        longest = max(self.lengths)
        padded = [
            np.pad(each, ((0, longest - len(each)), (0, 0)), constant_values=np.nan)
            for each in sounds
        ]
        self.values = np.hstack(padded)
        self._number(self.values.shape[1], "channel")
        if len(paths) > 1:
            self.names = [path.stem for path in paths]
        if min(self.lengths) < longest:
            self.notes.append(
                "The files differ in length, so the ends of the shorter ones are gaps."
            )

    def read(self, places: list[int]) -> Array:
        return self.values[:, places]

    def write_cleaned(self, path: Path, places: list[int], clean: Clean) -> None:
        values = self.values.copy()
        values[:, places] = clean(self.read(places))
        values = without_gaps(values)
        exact = all(soundfile.info(each).format not in ("OGG", "MP3") for each in self.paths)
        # One gain for all the channels keeps their balance.
        if (excess := abs(values).max() / (1 if exact else LOSSY_PEAK)) > 1:
            values /= excess
            self.notes.append(
                f"The cleaned sound is {20 * np.log10(excess):.1f} dB down, so as not to clip."
            )
        if len(self.paths) == 1:
            _write_like(self.path, path, values)
            return
        for place, (original, length) in enumerate(zip(self.paths, self.lengths, strict=True)):
            _write_like(original, self._part(path, place), values[:length, place : place + 1])

    def write_sources(self, path: Path, sources: Array) -> None:
        sources = without_gaps(sources)
        sources = SOURCE_PEAK * sources / abs(sources).max(axis=0).clip(1e-30)
        if len(self.paths) == 1:
            _write_like(self.path, path, sources)
            return
        for number, source in enumerate(sources.T):
            _write_like(self.path, path.with_stem(f"source-{number}"), source[:, None])


def _write_like(original: Path, path: Path, values: Array) -> None:
    with soundfile.SoundFile(original) as model:
        settings = model.samplerate, values.shape[1], model.subtype, model.endian, model.format
        tags = model.copy_metadata()
    with soundfile.SoundFile(path, "w", *settings) as file:
        for name, text in tags.items():
            setattr(file, name, text)
        for start in range(0, len(values), FRAMES_AT_ONCE):
            file.write(values[start : start + FRAMES_AT_ONCE])

"""Sound: one file of several channels, or several mono files."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from simbec.basics.arrays import Array
from simbec.files.base import Clean, Hints, RecordingFile

# A lossy codec overshoots the peaks that it is given.
LOSSY_PEAK = 0.8
SOURCE_PEAK = 0.8
# The Vorbis encoder crashes on a few million frames at once.
FRAMES_AT_ONCE = 65_536
LOSSY_FORMATS, LOSSY_ENDINGS = ("OGG", "MP3"), (".ogg", ".oga", ".mp3")
FLOATS = ("FLOAT", "DOUBLE")
WHOLE_NUMBERS = re.compile(r"(?:PCM|ALAC|DWVW)_[SU]?(\d+)")
LARGEST_WAV_BYTES = 2**32 - 2**20
# libsndfile reads what there is of a file, and says only in its log that more was promised.
SAMPLE_BYTES = re.compile(r"^ *(?:data|SSND) : (\d+) \(should be (\d+)\)", re.MULTILINE)
NO_END = re.compile(r"lacks an end-of-stream|does not match value from 'ds64'")
# A program that writes to a pipe cannot go back to fill in the size.
UNKNOWN_SIZES = (0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF)


class Encoding(NamedTuple):
    subtype: str
    endian: str
    format: str

    @property
    def bits(self) -> int | None:
        """The bits a sample, if the samples are integers that are stored without loss."""
        return int(found[1]) if (found := WHOLE_NUMBERS.fullmatch(self.subtype)) else None

    @property
    def is_lossy(self) -> bool:
        return not (self.bits or self.subtype in FLOATS)

    def lossless(self) -> "Encoding":
        """This encoding, or if it is lossy, floats, which hold all that any decoder gives."""
        container = "WAV" if self.format in LOSSY_FORMATS else self.format
        return Encoding("FLOAT", "FILE", container) if self.is_lossy else self

    def excess(self, values: Array) -> float:
        """The values' peak over the most that this encoding can hold. Above 1, they would clip."""
        if self.subtype in FLOATS:
            return 0
        if not self.bits:
            return abs(values).max() / LOSSY_PEAK
        return max(values.max() / (1 - 2.0 ** (1 - self.bits)), -values.min())


class Sound(NamedTuple):
    path: Path
    length: int
    rate: int
    encoding: Encoding
    tags: dict[str, str]

    @property
    def suffix(self) -> str:
        """The ending of a lossless copy of this file."""
        return ".wav" if self.encoding.format in LOSSY_FORMATS else self.path.suffix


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
        self.sounds, samples = zip(*map(self._read, paths), strict=True)
        if len({sound.rate for sound in self.sounds}) > 1:
            rates = ", ".join(f"{sound.path.name} {sound.rate} Hz" for sound in self.sounds)
            raise ValueError(f"their sampling rates differ ({rates})")
        self.rate, longest = float(self.sounds[0].rate), max(map(len, samples))
        padded = [
            np.pad(each, ((0, longest - len(each)), (0, 0)), constant_values=np.nan)
            for each in samples
        ]
        self.values = np.hstack(padded)
        self._number(self.values.shape[1], "channel")
        if len(paths) > 1:
            self.names = [path.stem for path in paths]
        if min(map(len, samples)) < longest:
            self.notes.append(
                "The files differ in length, so the ends of the shorter ones are gaps."
            )

    def read(self, picks: list[int]) -> Array:
        return self.values[:, picks]

    def output_name(self, stem: str) -> str:
        return stem + self.sounds[0].suffix

    def endings(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([self.sounds[0].suffix, self.suffix]))

    def write_cleaned(self, path: Path, picks: list[int], clean: Clean) -> None:
        values = self.values.copy()
        values[:, picks] = clean(self.read(picks))
        if len(self.sounds) == 1:
            targets, parts = [path], [values]
        else:
            targets = self._parts(path, [sound.suffix for sound in self.sounds])
            parts = [values[: sound.length, [pick]] for pick, sound in enumerate(self.sounds)]
        encodings = [*map(self._encoding, self.sounds, targets)]
        parts = [
            part if encoding.subtype in FLOATS else self._without_gaps(part, target)
            for part, encoding, target in zip(parts, encodings, targets, strict=True)
        ]
        # One gain for all the channels keeps their balance.
        if (excess := max(map(Encoding.excess, encodings, parts))) > 1:
            parts = [part / excess for part in parts]
            self.notes.append(
                f"The cleaned sound is {20 * np.log10(excess):.2g} dB down, so as not to clip."
            )
        for sound, target, part, encoding in zip(
            self.sounds, targets, parts, encodings, strict=True
        ):
            _write(target, part, sound.rate, encoding, sound.tags)

    def write_sources(self, path: Path, sources: Array) -> None:
        sources = self._without_gaps(sources, path if len(self.sounds) == 1 else None)
        sources = SOURCE_PEAK * sources / abs(sources).max(axis=0).clip(1e-30)
        settings = self.sounds[0].rate, self.sounds[0].encoding.lossless()
        if len(self.sounds) == 1:
            _write(path, sources, *settings, tags={})
            return
        for number, source in enumerate(sources.T):
            _write(path.with_stem(f"source-{number}"), source[:, None], *settings, tags={})

    def _read(self, path: Path) -> tuple[Sound, Array]:
        with soundfile.SoundFile(path) as file:
            samples = file.read(file.frames, always_2d=True)
            encoding, log = Encoding(file.subtype, file.endian, file.format), file.extra_info
            sound = Sound(path, len(samples), file.samplerate, encoding, file.copy_metadata())
            promised = file.frames
        if not len(samples):
            raise ValueError(f"{path.name} is empty, or cut short before its first sample")
        sizes = SAMPLE_BYTES.search(log)
        if sizes and int(sizes[2]) < int(sizes[1]) not in UNKNOWN_SIZES:
            self._note_cut_short(path, int(sizes[2]), int(sizes[1]), "bytes of sound")
        # The length of an MP3 may be only an estimate.
        elif len(samples) < 0.98 * promised:
            self._note_cut_short(path, len(samples), promised, "samples")
        elif NO_END.search(log):
            self.notes.append(f"{path.name} seems to be cut short, since it lacks its end.")
        return sound, samples

    def _encoding(self, sound: Sound, path: Path) -> Encoding:
        if sound.encoding.is_lossy and path.suffix.lower() in LOSSY_ENDINGS:
            self._note_lossy(path, ".wav")
            return sound.encoding
        return sound.encoding.lossless()


def _write(path: Path, values: Array, rate: int, encoding: Encoding, tags: dict[str, str]) -> None:
    if encoding == ("FLOAT", "FILE", "WAV") and 4 * values.size > LARGEST_WAV_BYTES:
        encoding = encoding._replace(format="RF64")
    with soundfile.SoundFile(path, "w", rate, values.shape[1], *encoding) as file:
        for name, text in tags.items():
            setattr(file, name, text)
        for start in range(0, len(values), FRAMES_AT_ONCE):
            block = values[start : start + FRAMES_AT_ONCE]
            if bits := encoding.bits:
                # libsndfile rounds down, and in some encodings scales by one step less.
                block = np.rint(block * 2 ** (bits - 1)).astype(np.int32) << (32 - bits)
            file.write(block)

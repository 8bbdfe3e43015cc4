"""A set of images, each a channel, or one image whose bands or pages are the channels."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from simbec.basics.arrays import Array
from simbec.files.base import Clean, Hints, stored_as
from simbec.files.formats.matrices import MatrixFile, channel_axis
from simbec.files.formats.pictures import JPEG, Picture, Tiff, write_png

TIFF = (".tif", ".tiff")


def holds_several_channels(path: Path) -> bool:
    """Whether one image is a recording by itself. A photograph's colours do not count."""
    try:
        return path.suffix.lower() in TIFF and not Tiff(path).is_photograph
    except (OSError, ValueError, IndexError, RuntimeError):
        return False


class ImageFiles(MatrixFile):
    kind = "images"

    def __init__(self, paths: Sequence[Path], hints: Hints) -> None:
        super().__init__(paths)
        self.pictures = [(Tiff if each.suffix.lower() in TIFF else Picture)(each) for each in paths]
        first = self.pictures[0]
        self.is_set = len(paths) > 1 or first.pixels.ndim == 4
        if self.is_set:
            self._hold_set()
        else:
            cube = np.atleast_3d(first.pixels)
            axis = channel_axis(cube.shape, Hints(channel_axis=hints.channel_axis), first.band_axis)
            self._hold(cube, axis)
            self.epoch_length, self.image_shape = None, self.outer
            self.gaps = np.atleast_3d(_gaps(first))
            if first.has_alpha and axis == first.band_axis:
                self.reasons[-1] = "transparency"
        for picture in self.pictures:
            name = picture.path.name
            if picture.is_cut_short:
                self.notes.append(f"{name} is cut short, so its later pages are missing.")
            if picture.n_frames > 1:
                self.notes.append(
                    f"Only the first of the {picture.n_frames} images in {name} is used."
                )

    def output_name(self, stem: str) -> str:
        return stem + self.pictures[0].lossless_suffix

    def endings(self) -> tuple[str, ...]:
        lossy = JPEG if self.suffix.lower() in JPEG else ()
        return tuple(dict.fromkeys([self.pictures[0].lossless_suffix, self.suffix, *lossy]))

    def write_cleaned(self, path: Path, picks: list[int], clean: Clean) -> None:
        cleaned, first = self._cleaned(picks, clean(self.read(picks))), self.pictures[0]
        if not self.is_set:
            self._write(path, first, cleaned.reshape(first.pixels.shape))
            return
        wholes = [picture.pixels.astype(cleaned.dtype) for picture in self.pictures]
        for channel, values in zip(self._channels(wholes), cleaned.T, strict=True):
            channel[...] = values.reshape(channel.shape)
        suffixes = [picture.lossless_suffix for picture in self.pictures]
        targets = self._parts(path, suffixes) if len(wholes) > 1 else [path]
        for target, picture, whole in zip(targets, self.pictures, wholes, strict=True):
            self._write(target, picture, whole)

    def write_sources(self, path: Path, sources: Array) -> None:
        """Write the sources' values to one TIFF, or for other formats a scaled PNG for each."""
        maps = sources.T.reshape(-1, *(self.image_shape or self.outer))
        if isinstance(first := self.pictures[0], Tiff):
            first.write_maps(path, maps)
            return
        for number, values in enumerate(maps):
            low, high = np.nanmin(values), np.nanmax(values)
            shades = stored_as(255 * (values - low) / (high - low or 1), np.dtype(np.uint8))
            if (gaps := np.isnan(np.atleast_3d(values)).any(axis=2)).any():
                shades = np.dstack([shades, np.where(gaps, 0, 255).astype(np.uint8)])
            write_png(path.with_name(f"source-{number}.png"), shades)

    def _hold_set(self) -> None:
        channels = self._channels([picture.pixels for picture in self.pictures])
        for path, channel in zip(self.paths, channels, strict=False):
            if channel.shape != channels[0].shape:
                raise ValueError(
                    f"{path} has shape {channel.shape}, and the first {channels[0].shape}"
                )
        gaps = self._channels([*map(_gaps, self.pictures)])
        matrix, self.gaps = (
            np.stack([each.ravel() for each in arrays], axis=1) for arrays in (channels, gaps)
        )
        self._hold(matrix, 1)
        self.image_shape = channels[0].shape
        if len(self.paths) > 1:
            self.names = [path.stem for path in self.paths]

    def _channels(self, arrays: list[Array]) -> list[Array]:
        """Views of the grey or colour planes of each image, or each page of a TIFF in colour."""
        pairs = zip(arrays, self.pictures, strict=True)
        opaque = [array[..., :-1] if picture.has_alpha else array for array, picture in pairs]
        pages = [page for array in opaque for page in (array if array.ndim == 4 else [array])]
        return [page[..., 0] if page.shape[2:] == (1,) else page for page in pages]

    def _write(self, path: Path, picture: Picture, values: Array) -> None:
        old, fill = picture.pixels, picture.fill
        blank = np.isnan(values)
        if fill is not None:
            values = np.where(blank, fill, values)
        if old.dtype.kind == "f":
            picture.write(path, values.astype(old.dtype))
            return
        values = self._without_gaps(values, path)
        stored = stored_as(values.clip(None, picture.white or np.inf), old.dtype)
        beyond = np.count_nonzero(abs(stored - values) > 0.5)
        if beyond and isinstance(picture, Tiff) and not picture.has_alpha:
            stored = values.astype(np.promote_types(old.dtype, np.float32))
            self.notes.append(f"{path.name} holds floats, since its values outgrew {old.dtype}.")
        elif beyond:
            self.notes.append(f"In {path.name}, {beyond:,} values were beyond black or white.")
        if fill is not None and (lost := (stored == fill) & (old != fill) & ~blank).any():
            stored[lost] = fill - 1 if fill > 0 else fill + 1
            self.notes.append(
                f"In {path.name}, {lost.sum():,} values are moved by one from the no-data value."
            )
        if path.suffix.lower() in JPEG:
            self._note_lossy(path, ".png")
        picture.write(path, stored)


def _gaps(picture: Picture) -> Array:
    """A mask of the pixels that hold the no-data value, or are wholly transparent."""
    pixels = picture.pixels
    gaps = np.zeros(pixels.shape, bool) if picture.fill is None else pixels == picture.fill
    # Views with the bands last.
    bands_first = pixels.ndim == 3 and picture.band_axis == 0
    view, bands = (np.moveaxis(each, 0, 2) if bands_first else each for each in (gaps, pixels))
    if picture.has_alpha:
        view[bands[..., -1] == 0] = True
    if picture.hidden is not None and picture.hidden.shape == view.shape[:2]:
        view[picture.hidden] = True
    return gaps

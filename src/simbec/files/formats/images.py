"""A set of images, each a channel, or one image whose bands or pages are the channels."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from PIL import Image, ImageOps

from simbec.arrays import Array
from simbec.files.base import Clean, Hints, stored_as, without_gaps
from simbec.files.formats.matrices import MatrixFile

TIFF = (".tif", ".tiff")


def holds_several_channels(path: Path) -> bool:
    """Colour planes do not count, since a set of photographs is one recording."""
    try:
        shape = _read(path).shape
    except (OSError, ValueError):
        return False
    return shape[2:] not in ((), (2,), (3,), (4,))


class ImageFiles(MatrixFile):
    kind = "images"

    def __init__(self, paths: Sequence[Path], hints: Hints) -> None:
        super().__init__(paths)
        self.images = [*map(_read, paths)]
        if len(paths) == 1:
            image = np.atleast_3d(self.images[0])
            self._hold(image, replace(hints, channel_axis=self._band_axis(hints)))
            self.epoch_length, self.image_shape = None, self.outer
            if self.suffix.lower() not in TIFF and image.shape[2] in (2, 4):
                self.reasons[-1] = "transparency"
            return
        pictures = [_opaque(image) for image in self.images]
        for path, picture in zip(paths, pictures, strict=True):
            if picture.shape != pictures[0].shape:
                raise ValueError(
                    f"{path} has shape {picture.shape}, and the first {pictures[0].shape}"
                )
        self._hold(np.stack([picture.ravel() for picture in pictures], axis=1), Hints())
        self.names, self.image_shape = [path.stem for path in paths], pictures[0].shape

    def write_cleaned(self, path: Path, places: list[int], clean: Clean) -> None:
        cleaned = self._cleaned(places, clean(self.read(places)))
        if len(self.paths) == 1:
            self._write(path, cleaned.reshape(self.images[0].shape), self.images[0].dtype)
            return
        for place, image in enumerate(self.images):
            whole = image.astype(float)
            picture = _opaque(whole)
            picture[...] = cleaned[:, place].reshape(picture.shape)
            self._write(self._part(path, place), whole, image.dtype)

    def write_sources(self, path: Path, sources: Array) -> None:
        """TIFF holds their values. Other formats get a picture each, from black to white."""
        pictures = sources.T.reshape(-1, *(self.image_shape or self.outer))
        if self.suffix.lower() in TIFF:
            tifffile.imwrite(path, pictures.astype(np.float32), photometric="minisblack")
            return
        for number, picture in enumerate(map(without_gaps, pictures)):
            shades = 255 * (picture - picture.min()) / (np.ptp(picture) or 1)
            _write_picture(path.with_name(f"source-{number}.png"), shades.round().astype(np.uint8))

    def _band_axis(self, hints: Hints) -> int:
        if hints.channel_axis is not None or self.suffix.lower() not in TIFF:
            return 2 if hints.channel_axis is None else hints.channel_axis
        with tifffile.TiffFile(self.path) as file:
            axes = file.series[0].axes
        # A cube saved without a word on its axes looks like pages of height x width.
        if axes[0] == "Q" and len(axes) == 3 and self.images[0].shape[0] == self.images[0].shape[1]:
            return 2
        return 2 if axes.startswith("YX") else 0

    def _write(self, path: Path, values: Array, dtype: np.dtype) -> None:
        stored = stored_as(values, dtype)
        beyond = 0 if dtype.kind == "f" else np.count_nonzero(abs(stored - values) > 1)
        if path.suffix.lower() in TIFF:
            colour = len(self.paths) > 1 or self.axis == 2
            kind = "rgb" if colour and values.shape[2:] in ((3,), (4,)) else "minisblack"
            layout = "contig" if colour and values.ndim == 3 else None
            stored = values.astype(np.float32) if beyond else stored
            tifffile.imwrite(path, stored, photometric=kind, planarconfig=layout)
            return
        _write_picture(path, stored)
        if beyond:
            self.notes.append(f"In {path.name}, {beyond:,} values were beyond black or white.")


def _read(path: Path) -> Array:
    if path.suffix.lower() in TIFF:
        return tifffile.imread(path)
    with Image.open(path) as opened:
        # Pillow would cut 16-bit colour to 8 bits.
        if opened.format == "PNG":
            return imagecodecs.png_decode(path.read_bytes())
        image = ImageOps.exif_transpose(opened)
        return np.array(image.convert("RGB") if image.mode in ("P", "CMYK", "1") else image)


def _write_picture(path: Path, pixels: Array) -> None:
    if path.suffix.lower() == ".png":
        path.write_bytes(imagecodecs.png_encode(np.ascontiguousarray(pixels)))
    else:
        Image.fromarray(pixels).save(path, quality=95, lossless=True)


def _opaque(image: Array) -> Array:
    """A view of the grey or colour planes."""
    if image.shape[2:] == (2,):
        return image[..., 0]
    return image[..., :3] if image.ndim == 3 else image

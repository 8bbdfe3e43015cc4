"""One image file, with its pages, its transparency and a TIFF's place on the map."""

import re
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from PIL import Image, ImageOps, PngImagePlugin
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from simbec.basics.arrays import Array

JPEG = (".jpg", ".jpeg")
KEPT_FIELDS = ("exif", "icc_profile", "dpi")
# The kind, the width, the height and the value of white, with comments anywhere between.
NETPBM_HEADER = re.compile(rb"P([2356])" + 3 * rb"(?:\s|#[^\r\n]*[\r\n])+(\d+)" + rb"\s")

ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
NO_DATA, GDAL_METADATA, ORIENTATION, ASCII = 42113, 42112, 274, 2
# Scale, tie points, transformation, the three tags of GeoTIFF's keys, and rational polynomials.
GEOMETRY = (ORIENTATION, 33550, 33922, 34264, 34735, 34736, 34737, 50844)
# Document, make, model, page name, date, artist, computer and copyright.
TEXTS = (269, 271, 272, 285, 306, 315, 316, 33432)


class Picture:
    pixels: Array
    """Height x width, and perhaps x bands. Only a TIFF can have other axes."""
    has_alpha: bool
    """Whether the last band is transparency."""
    band_axis = 2
    is_photograph = True
    """Whether its bands, if any, are colours, so that it can be one channel of a set."""
    fill: float | None = None
    """The value that stands for no data."""
    white: int | None = None
    """The value of white, if that is not the largest of the pixels' type."""
    hidden: Array | None = None
    """Height x width: the pixels that a separate mask makes transparent."""
    n_frames = 1
    is_cut_short = False

    def __init__(self, path: Path) -> None:
        self.path = path
        self.fields: dict[str, Any] = {}
        with Image.open(path) as opened:
            self.n_frames = getattr(opened, "n_frames", 1)
            # Pillow would cut 16-bit colour to 8 bits, and rescale other depths.
            if opened.format == "PNG":
                self.pixels = imagecodecs.png_decode(path.read_bytes())
                self.fields = _png_fields(opened.info)
            elif opened.format == "PPM" and (header := NETPBM_HEADER.match(path.read_bytes())):
                self.pixels, self.white = _netpbm_pixels(header), int(header[4])
                self.fields = {"header": header[0]}
            else:
                image = ImageOps.exif_transpose(opened)
                self.fields = {name: image.info[name] for name in KEPT_FIELDS if name in image.info}
                if image.mode in ("P", "CMYK", "1"):
                    image = image.convert("RGB")
                    self.fields.pop("icc_profile", None)
                self.pixels = np.array(image)
        self.has_alpha = self.pixels.shape[2:] in ((2,), (4,))

    @property
    def lossless_suffix(self) -> str:
        return ".png" if self.path.suffix.lower() in JPEG else self.path.suffix

    def write(self, path: Path, pixels: Array) -> None:
        """Write other pixels with this picture's header."""
        if "header" in self.fields:
            header = self.fields["header"].replace(b"P2", b"P5", 1).replace(b"P3", b"P6", 1)
            path.write_bytes(header + pixels.astype(pixels.dtype.newbyteorder(">")).tobytes())
        elif path.suffix.lower() == ".png" and (pixels.itemsize > 1 or not self.fields):
            write_png(path, pixels)
        else:
            Image.fromarray(pixels).save(path, quality=95, lossless=True, exact=True, **self.fields)


def write_png(path: Path, pixels: Array) -> None:
    path.write_bytes(imagecodecs.png_encode(np.ascontiguousarray(pixels)))


def _png_fields(info: dict[Any, Any]) -> dict[str, Any]:
    fields = {name: info[name] for name in KEPT_FIELDS if name in info}
    for name, text in info.items():
        if isinstance(text, str):
            fields.setdefault("pnginfo", PngImagePlugin.PngInfo()).add_text(name, text)
    return fields


def _netpbm_pixels(header: re.Match[bytes]) -> Array:
    kind, width, height, white = map(int, header.groups())
    shape = (height, width, 3) if kind in (3, 6) else (height, width)
    dtype, body = np.dtype(np.uint16 if white > 255 else np.uint8), header.string[header.end() :]
    if kind < 5:
        values = np.array(re.sub(rb"#[^\r\n]*", b"", body).split()).astype(dtype)
    else:
        values = np.frombuffer(body, dtype.newbyteorder(">"), len(body) // dtype.itemsize)
    if values.size < np.prod(shape):
        raise ValueError("it is cut short before its last pixel")
    return values[: np.prod(shape)].astype(dtype).reshape(shape)


class Tiff(Picture):
    def __init__(self, path: Path) -> None:
        self.path = path
        with tifffile.TiffFile(path) as file:
            page, series = file.series[0].keyframe, file.series[0]
            # Each page is a series of its own if it was written by itself.
            alike = [each for each in file.series if _is_like(each, series)]
            pixels, axes = series.asarray(), series.axes
            if len(alike) > 1:
                pixels = np.stack([pixels, *(each.asarray() for each in alike[1:])])
                axes = f"I{axes}"
            others = [each.keyframe for each in file.series if each not in alike]
            size = page.imagelength, page.imagewidth
            masks = [each for each in others if each.is_mask and each.shape == size]
            self.hidden = masks[0].asarray() == 0 if masks else None
            self.n_frames = 1 + sum(not (each.is_mask or each.is_reduced) for each in others)
            # tifffile gives the pages that there are, though the last points to another.
            file.filehandle.seek(file.pages.next_page_offset)
            self.is_cut_short = any(file.filehandle.read(file.tiff.offsetsize))
            # The tags are copied as bytes, so what is written must have their byte order.
            self.tags, self.byte_order = _tags(page), file.byteorder
            self.fields = _fields(page, file.is_shaped)
            self.fill = _no_data(page, pixels.dtype)
            self.has_alpha = bool(page.extrasamples) and page.extrasamples[-1] in ALPHAS
        self.stored_shape = pixels.shape
        is_colour = self.fields["photometric"] == PHOTOMETRIC.RGB
        self.is_photograph = axes == "YX" or (axes == "YXS" and (is_colour or self.has_alpha))
        # A cube saved without a word on its axes looks like pages of height x width.
        is_square = axes[0] == "Q" and pixels.ndim == 3 and pixels.shape[0] == pixels.shape[1]
        self.band_axis = 2 if axes.startswith("YX") or is_square else 0
        if pixels.ndim > 3:
            pixels = pixels.reshape(-1, *pixels.shape[-3 if axes.endswith("S") else -2 :])
            self.has_alpha = self.has_alpha and pixels.ndim == 4
        self.pixels = pixels

    def write(self, path: Path, pixels: Array) -> None:
        fields = dict(self.fields)
        if pixels.dtype != self.pixels.dtype:
            # These fields describe the old type of pixel.
            fields |= {"colormap": None, "description": None, "metadata": {}}
            if fields["photometric"] == PHOTOMETRIC.PALETTE:
                fields["photometric"] = PHOTOMETRIC.MINISBLACK
        with tifffile.TiffWriter(path, bigtiff=_is_big(pixels), byteorder=self.byte_order) as file:
            file.write(pixels.reshape(self.stored_shape), extratags=self.tags, **fields)
            if self.hidden is not None:
                file.write(~self.hidden, subfiletype=4, photometric="mask", metadata=None)

    def write_maps(self, path: Path, maps: Array) -> None:
        """Write other values with this image's georeferencing, but none of its text tags."""
        tags = [tag for tag in self.tags if tag[0] in GEOMETRY]
        tags += [(NO_DATA, ASCII, 0, "nan", True)] if np.isnan(maps).any() else []
        tifffile.imwrite(
            path,
            maps.astype(np.float32),
            photometric="minisblack",
            extratags=tags,
            byteorder=self.byte_order,
        )


def _is_like(series: Any, first: Any) -> bool:
    same = (series.shape, series.dtype) == (first.shape, first.dtype)
    return series is first or (same and not series.keyframe.is_mask)


def _is_big(pixels: Array) -> bool:
    """Whether the pixels need a BigTIFF, since a plain TIFF's offsets have 32 bits."""
    return pixels.nbytes > 2**32 - 2**25


def _tags(page: Any) -> list[tuple[Any, ...]]:
    kept = (tag for tag in page.tags if tag.code in (*GEOMETRY, *TEXTS, NO_DATA, GDAL_METADATA))
    return [tag.astuple() for tag in kept]


def _fields(page: Any, is_shaped: bool) -> dict[str, Any]:
    """The arguments with which tifffile writes a page like this one."""
    # Decoding has turned a JPEG's colours into RGB.
    is_jpeg = page.photometric == PHOTOMETRIC.YCBCR and page.compression != 1
    description = None if is_shaped else page.description.encode() or None
    return {
        "photometric": PHOTOMETRIC.RGB if is_jpeg else page.photometric,
        "planarconfig": page.planarconfig if page.samplesperpixel > 1 else None,
        "extrasamples": page.extrasamples or None,
        "colormap": page.colormap if page.photometric == PHOTOMETRIC.PALETTE else None,
        "resolution": page.resolution,
        "resolutionunit": page.resolutionunit,
        "iccprofile": page.iccprofile,
        "description": description,
        "metadata": None if description else {},
    }


def _no_data(page: Any, dtype: np.dtype) -> float | None:
    if (text := page.tags.valueof(NO_DATA)) is None:
        return None
    value = float(text.replace(",", "."))
    if dtype.kind == "f":
        # The text may have fewer digits than the lowest float, which is the usual choice.
        limit = float(np.finfo(dtype).max)
        is_limit = np.isfinite(value) and abs(value) > (1 - 1e-5) * limit
        return float(np.copysign(limit, value) if is_limit else dtype.type(value))
    fits = dtype.kind in "iu" and np.iinfo(dtype).min <= value <= np.iinfo(dtype).max
    return value if fits else None

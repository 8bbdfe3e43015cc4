"""One image file in a format other than TIFF."""

import re
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL import Image, ImageOps, PngImagePlugin

from simbec.arrays import Array

JPEG = (".jpg", ".jpeg")
KEPT_FIELDS = ("exif", "icc_profile", "dpi")
# The kind, the width, the height and the value of white, with comments anywhere between.
NETPBM_HEADER = re.compile(rb"P([2356])" + 3 * rb"(?:\s|#[^\r\n]*[\r\n])+(\d+)" + rb"\s")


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
    """The greatest value, if that is not its type's."""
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
        """With this one's header."""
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

import os
from pathlib import Path

import imagecodecs
import imageio.v3 as imageio
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import simbec
from tests.files.helpers import (
    assert_cleaned,
    assert_is_the_source,
    contents,
    cut,
    opened,
    rewritten,
    samples,
    sources_of,
    untouched,
)

pytestmark = pytest.mark.usefixtures("workplace")

GEOGRAPHY = [
    (33550, "d", 3, (30.0, 30.0, 0.0)),
    (34735, "H", 4, (1, 1, 0, 0)),
    (34737, "s", 0, "WGS 84|"),
]


@pytest.fixture
def photograph(generator):
    return generator.integers(1, 256, (20, 30, 3), dtype=np.uint8)


@pytest.mark.parametrize("shape", [(50, 100), (50, 25, 4)], ids=["grey", "colour"])
def test_a_set_of_images_is_one_recording(both, workplace, mixture, shape):
    count = 3750 if len(shape) == 3 else 5000
    (workplace / "set").mkdir()
    for number, values in enumerate(128 + 6 * mixture.data[:count].T):
        picture = np.full(shape, 200, np.uint8)
        picture[..., : 3 if len(shape) == 3 else None].flat = values.round().clip(0, 255)
        imageio.imwrite(f"set/{number}.png", picture)
    both("set")
    cleaned = imageio.imread("out/cleaned-3.png")
    if len(shape) == 3:
        assert (cleaned[..., 3] == 200).all()
        cleaned = cleaned[..., :3]
    stored = (128 + 6 * mixture.data[:count]).round().clip(0, 255)
    assert_allclose(cleaned.ravel(), simbec.load("out/model.npz").remove(stored, 0)[:, 3], atol=0.5)
    source = imageio.imread("found/source-0.png").ravel()
    assert abs(np.corrcoef(source, mixture.sources[:count, 0])[0, 1]) > 0.9


@pytest.mark.parametrize("bands_first", [True, False])
def test_a_tiff_cube_keeps_its_axes(both, mixture, truth, bands_first):
    cube = mixture.data.reshape(50, 100, 8).astype(np.float32)
    layout = {} if bands_first else {"planarconfig": "contig"}
    tifffile.imwrite(
        "in.tif",
        np.moveaxis(cube, 2, 0) if bands_first else cube,
        photometric="minisblack",
        **layout,
    )
    both("in.tif")
    cleaned = tifffile.imread("out/cleaned.tif")
    assert_cleaned((np.moveaxis(cleaned, 0, 2) if bands_first else cleaned).reshape(-1, 8), truth)
    assert_is_the_source(tifffile.imread("found/sources.tif")[0], mixture)


def test_sixteen_bit_colour_keeps_its_depth(command, workplace, generator):
    pixels = generator.integers(2**16, size=(20, 30, 3), dtype=np.uint16)
    (workplace / "in.png").write_bytes(imagecodecs.png_encode(pixels))
    untouched(command, "in.png", "out.png")
    assert_array_equal(imagecodecs.png_decode((workplace / "out.png").read_bytes()), pixels)


@pytest.mark.parametrize(("planar", "order"), [("contig", "<"), ("separate", ">")])
@pytest.mark.parametrize(
    ("dtype", "text"), [("i2", "-9999"), ("u2", "0"), ("f4", "-3.40282e+38"), ("f4", "nan")]
)
def test_no_data_pixels_are_gaps_and_are_restored(generator, dtype, text, planar, order):
    cube = generator.integers(100, 200, (20, 30, 5)).astype(dtype)
    cube[:4] = cube[9, 9, 2] = np.finfo("f4").min if "e" in text else float(text)
    gaps = ~(cube >= 100)
    tags = [*GEOGRAPHY, (42113, "s", 0, text), (315, "s", 0, "SECRET")]
    stored = cube if planar == "contig" else np.moveaxis(cube, 2, 0)
    tifffile.imwrite(
        "in.tif",
        stored,
        photometric="minisblack",
        planarconfig=planar,
        byteorder=order,
        extratags=tags,
        metadata=None,
    )
    assert_array_equal(np.isnan(samples("in.tif")), gaps.reshape(-1, 5))
    cleaned, _ = rewritten("in.tif", lambda values: values + 1)
    assert_array_equal(
        tifffile.imread(cleaned), np.where(stored >= 100, stored + 1, stored), strict=True
    )
    with tifffile.TiffFile(cleaned) as file:
        assert [file.pages[0].tags[tag[0]].value for tag in tags] == [tag[3] for tag in tags]
    found = sources_of("in.tif")
    assert b"SECRET" not in found.read_bytes()
    with tifffile.TiffFile(found) as file:
        assert file.pages[0].tags[33550].value == (30, 30, 0)
        assert np.isnan(file.asarray()[:, :4]).all()


def test_a_cleaned_value_never_turns_into_no_data(photograph):
    tifffile.imwrite("in.tif", photograph, extratags=[(42113, "s", 0, "0")])
    path, notes = rewritten("in.tif", lambda values: values - 1)
    assert_array_equal(tifffile.imread(path), (photograph - 1).clip(1))
    assert "no-data" in notes


@pytest.mark.parametrize("name", ["in.png", "in.webp", "in.tif", "mask.tif"])
def test_transparent_pixels_are_gaps_and_stay(photograph, name):
    alpha = np.full((20, 30), 255, np.uint8)
    alpha[:5] = 0
    if name == "mask.tif":
        with tifffile.TiffWriter(name) as file:
            file.write(photograph, metadata=None)
            file.write(alpha > 0, subfiletype=4, photometric="mask", metadata=None)
    else:
        Image.fromarray(np.dstack([photograph, alpha])).save(name, lossless=True, exact=True)
    path, _ = rewritten(name, lambda values: values - 1)
    assert_array_equal(
        samples(path), np.where(alpha[..., None], photograph - 1, np.nan).reshape(-1, 3)
    )
    with Image.open(path) as image:
        assert_array_equal(np.array(image)[:5, :, :3], photograph[:5])


@pytest.mark.parametrize("shape", [(20, 30), (20, 30, 3)], ids=["grey", "colour"])
def test_a_tiff_written_page_by_page_gives_every_page(generator, shape):
    pages = generator.integers(256, size=(4, *shape), dtype=np.uint8)
    for page in pages:
        tifffile.imwrite("in.tif", page, append=True)
    assert_array_equal(samples("in.tif"), pages.reshape(4, -1).T)
    assert_array_equal(tifffile.imread(rewritten("in.tif")[0]), pages)


def test_a_tiff_that_outgrows_its_type_says_so(photograph):
    tifffile.imwrite("in.tif", photograph)
    path, notes = rewritten("in.tif", lambda values: values + 100.0)
    assert_array_equal(tifffile.imread(path), photograph + 100.0)
    assert "holds floats" in notes


@pytest.mark.parametrize("ending", ["jpg", "webp", "png"])
def test_a_photograph_keeps_its_pixels_and_only_the_copy_its_exif(photograph, ending):
    exif = Image.Exif()
    exif[315] = "SECRET"
    Image.fromarray(photograph).save(name := f"in.{ending}", exif=exif)
    path, notes = rewritten(name)
    assert_array_equal(samples(path), samples(name))
    with Image.open(path) as image:
        assert (image.getexif()[315], notes) == ("SECRET", "")
    assert b"SECRET" not in contents(sources_of(name).parent)


def test_a_jpeg_may_be_asked_for_and_is_noted(photograph):
    Image.fromarray(photograph).save("in.jpg")
    assert opened("in.jpg").endings() == (".png", ".jpg", ".jpeg")
    path, notes = rewritten("in.jpg", name="out.jpg")
    assert path.read_bytes().startswith(b"\xff\xd8")
    assert "again with loss" in notes


@pytest.mark.parametrize("white", [100, 4095, 65_535])
@pytest.mark.parametrize(("name", "kind", "bands"), [("in.ppm", 6, 3), ("in.pgm", 5, 1)])
def test_netpbm_keeps_its_bits(generator, name, kind, bands, white):
    pixels = generator.integers(white + 1, size=(600, bands)).astype(">u2" if white > 255 else "u1")
    Path(name).write_bytes(b"P%d\n# a note\n30 20\n%d\n" % (kind, white) + pixels.tobytes())
    assert_array_equal(samples(name), pixels)
    assert rewritten(name)[0].read_bytes() == Path(name).read_bytes()


@pytest.mark.parametrize("ending", ["png", "jpg", "tif", "bmp", "webp", "ppm"])
def test_an_image_cut_short_says_so(photograph, ending):
    Image.fromarray(photograph).save(name := f"in.{ending}")
    with pytest.raises(ValueError, match="cut short"):
        opened(cut(name, 0.7))


@pytest.mark.parametrize("layout", [{"imagej": True}, {"ome": True}])
def test_a_microscopes_stack_keeps_its_axes(generator, layout):
    stack = generator.integers(999, size=(2, 5, 20, 30), dtype=np.uint16)
    tifffile.imwrite("in.tif", stack, metadata={"axes": "TCYX"}, **layout)
    assert_array_equal(samples("in.tif"), stack.reshape(10, -1).T)
    with tifffile.TiffFile(rewritten("in.tif")[0]) as file:
        assert file.series[0].axes == "TCYX"
        assert_array_equal(file.asarray(), stack)


def test_a_stack_cut_short_says_so(generator):
    for page in generator.integers(256, size=(4, 20, 30), dtype=np.uint8):
        tifffile.imwrite("in.tif", page, append=True)
    with tifffile.TiffFile("in.tif") as file:
        end = file.pages[3].offset
    os.truncate("in.tif", end)
    assert "cut short" in opened("in.tif").notes[0]

import matplotlib.pyplot as plt
import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose

import simbec
from simbec.report.panels import TRACE_BINS, envelope, spectrum
from simbec.report.scalp import find_scalp


@pytest.mark.parametrize("length", [3, 499, 501, 1_000_003])
def test_no_spike_is_hidden_wherever_it_lies(length, generator):
    for place in 0, length - 1, *generator.integers(length, size=5):
        values = np.zeros(length)
        values[place - 1], values[place] = np.nan, -9
        band = envelope(values, None)
        assert (np.nanmin(band.low), len(band.x) <= TRACE_BINS) == (-9, True)
        assert 0 <= place - band.x[np.nanargmin(band.low)] <= length / TRACE_BINS + 1


def test_the_spectrum_peaks_at_a_tone():
    band = spectrum(np.sin(2 * np.pi * 50 * np.arange(9000) / 256), 256).bands[-1]
    assert band.x[band.high.argmax()] == 50


@pytest.mark.parametrize(
    ("name", "across", "down"), [("Fp1.", 0.38, 0.05), ("T8..", 0.96, 0.5), ("Oz..", 0.5, 0.96)]
)
def test_a_map_shows_a_channel_where_it_is_on_the_head(name, across, down):
    montage = mne.channels.make_standard_montage("biosemi32")
    names = [each.ljust(4, ".") for each in montage.ch_names]
    picture = find_scalp(None, None, names).picture(
        np.array([float(each == name) for each in names])
    )
    redness = picture.pixels[..., 3] * (255.0 - picture.pixels[..., 2])
    row, column = np.unravel_index(redness.argmax(), redness.shape)
    assert_allclose(np.array([column, row]) / len(redness), [across, down], atol=0.1)


def test_spreadsheet_columns_are_no_electrodes():
    assert find_scalp(None, None, [f"C{number}" for number in range(1, 7)]) is None


def test_the_plot_has_the_reports_panels(mixture):
    plt.switch_backend("agg")
    result = simbec.extract(mixture.data, channel_names=[f"$\\bad{n}$" for n in range(8)])
    figure = result.plot(mixture.data, [0, 2], remove=0, rate=100)
    figure.canvas.draw()
    titles = [axes.get_title("left").split()[:1] for axes in figure.axes]
    plt.close(figure)
    assert (titles.count(["All,"]), titles.count(["Spectrum"]), titles.count(["Pattern,"])) == (
        6,
        2,
        2,
    )


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"remove": 0}, "pass the recording as X"),
        ({"audio": True}, "rate"),
        ({"image_shape": (7, 7)}, "5,000 samples or 8 channels"),
        ({"positions": np.ones((3, 2))}, "expected"),
    ],
)
def test_a_bad_setting_is_named_and_nothing_is_written(mixture, tmp_path, settings, cause):
    with pytest.raises(ValueError, match=cause):
        simbec.extract(mixture.data).report(tmp_path / "page.html", **settings)
    assert not list(tmp_path.iterdir())


def test_the_page_does_not_grow_with_the_recording(mixture, tmp_path):
    result = simbec.extract(mixture.data)
    result.report(tmp_path / "hour.html", np.tile(mixture.data, (200, 1)), remove=0, rate=250)
    assert (tmp_path / "hour.html").stat().st_size < 200_000
    with pytest.raises(FileExistsError):
        result.report(tmp_path / "hour.html")


@pytest.mark.parametrize("rate", [0.4, 384_000])
def test_odd_rates_and_values_still_give_a_page(mixture, tmp_path, rate):
    result, data = simbec.extract(mixture.data), mixture.data.copy()
    data[9, 2] = np.inf
    for number, X in enumerate([data, data[:1]]):
        result.report(tmp_path / f"{number}.html", X, remove=0, rate=rate, audio=True)
        assert (tmp_path / f"{number}.html").read_text().count("<audio") == 3 + 8

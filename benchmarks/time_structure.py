"""What the use of time costs, what `band` finds, and what noise passes for a source."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import linalg, signal, stats

import simbec
from benchmarks import size, truths
from benchmarks.arrays import Float64
from benchmarks.cases import RECORDINGS, cropped, patches
from benchmarks.scoreboard import recordings
from benchmarks.timing import print_header, print_row, race, shape_label

ALPHA = (8, 13)
# Channels, samples, trials.
NOISE_SIZES = ((3, 20_000, 20), (8, 2500, 20), (32, 10_000, 10), (64, 20_000, 5))


def filtered(poles: list[float]) -> Callable[[Float64], Float64]:
    return partial(signal.lfilter, [1], poles, axis=0)


NOISES: dict[str, Callable[[Float64], Float64]] = {
    "AR(0.9)": filtered([1, -0.9]),
    "AR(0.99)": filtered([1, -0.99]),
    "1/f": lambda white: (
        np.fft.irfft(np.fft.rfft(white.T) / np.arange(1, len(white) // 2 + 2) ** 0.5).T
    ),
    "8 to 12 Hz of 250": partial(
        signal.sosfilt, signal.butter(4, [8, 12], "band", fs=250, output="sos"), axis=0
    ),
    "a swelling gain": lambda white: white * np.linspace(-0.8, 1, len(white))[:, None],
    "a random walk": filtered([1, -1]),
    "a narrow line in white": lambda white: (
        white + 0.15 * filtered([1, -0.724, 0.998])(white[::-1])
    ),
}


def inputs(seed: int) -> Iterator[tuple[str, Float64]]:
    generator = np.random.default_rng(seed)
    yield "image patches", cropped(patches(6, 50_000, seed))
    sources = truths.varied(generator, size.channels(16), size.samples(20_000))
    yield "mixed families", truths.mixed(sources, generator)
    if RECORDINGS.exists():
        yield "voices", truths.mixed(truths.speech(generator, 5), generator)
        yield "fetal ECG*", cropped(recordings.physionet("cinc2013/a06").band(3, 80).data)
        yield "EMG", cropped(recordings.thigh()[0].data)
        for name in "eeglab_data", "S003R01*", "S001R07*":
            yield f"EEG {name}", cropped(recordings.scalp(name.rstrip("*")).data)
        runs = [recordings.scalp(f"S001R0{run}").data for run in range(3, 9)]
        yield "EEG, six runs*", cropped(np.vstack(runs))


def costs(seed: int) -> None:
    print_header(
        "Seconds, their ratio to those with time_structure=False, and the sources of each",
        *("Input", "Shape", '"auto"', '"all"', "3"),
    )
    ratios = []
    for name, data in inputs(seed):
        cells = []
        for count in "auto", "all", 3:
            fit = partial(simbec.extract, data, count)
            fits = {"timed": fit, "plain": partial(fit, time_structure=False)}
            timed, plain = race(fits, rounds=3, calls=1, budget=2).values()
            ratios.append(timed.seconds / plain.seconds)
            counts = f", {timed[1].n_sources} and {plain[1].n_sources}" * (count == "auto")
            cells.append(f"{timed.seconds:.3g} ({ratios[-1]:.1f}){counts}")
        print_row(name, shape_label(*data.shape[::-1]), *cells)
    means = stats.gmean(np.reshape(ratios, (-1, 3)))
    print_row("Geometric mean", "", *(f"({each:.1f})" for each in means))


def alpha() -> None:
    print_header(
        "The largest share of a source's power from 8 to 13 Hz",
        *("Recording", "The best filter", "band=(8, 13)", "Defaults", "time_structure=False"),
    )
    for name in "S003R02", "eeglab_data", "S001R07*":
        data, rate, *_ = recordings.scalp(name.rstrip("*")).cropped()
        spectrum = np.fft.rfft(data - data.mean(axis=0), axis=0)
        hertz = np.fft.rfftfreq(len(data), 1 / rate)
        inside, whole = (
            (each.conj().T @ each).real
            for each in (spectrum[(hertz >= ALPHA[0]) & (hertz <= ALPHA[1])], spectrum)
        )
        shares = [linalg.eigh(inside, whole)[0][-1]]
        for settings in {"band": ALPHA, "rate": rate}, {}, {"time_structure": False}:
            filters = simbec.extract(data, **settings).filters
            each = np.vecdot(filters @ inside, filters) / np.vecdot(filters @ whole, filters)
            shares.append(each.max(initial=0))
        print_row(name, *(f"{share:.3f}" for share in shares))


def noise(seed: int) -> None:
    sizes = [(*size.shape(*shape), size.repeats(trials)) for *shape, trials in NOISE_SIZES]
    print_header(
        "Trials in which Gaussian noise with one spectrum gave any source",
        "Noise",
        *(f"{shape_label(*shape)}, of {trials}" for *shape, trials in sizes),
    )
    for name, colour in NOISES.items():
        cells = []
        for n_channels, length, trials in sizes:
            draws = (np.random.default_rng([seed, 1, trial]) for trial in range(trials))
            noises = (colour(each.normal(size=(2 * length, n_channels)))[length:] for each in draws)
            cells.append(sum(simbec.extract(each).n_sources > 0 for each in noises))
        print_row(name, *cells)


def run(seed: int) -> None:
    with warnings.catch_warnings(action="ignore"):
        costs(seed)
        if RECORDINGS.exists():
            alpha()
        noise(seed)

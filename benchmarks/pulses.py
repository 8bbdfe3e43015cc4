"""How the time and the memory of a search for pulses grow, and what noise alone gives."""

import time
import tracemalloc
from functools import partial

import numpy as np
from scipy import signal

import simbec
from benchmarks import size
from benchmarks.timing import print_header, print_row


def run(seed: int) -> None:
    print_header(
        "Pulses: growth with length",
        *(
            "Kind",
            "Seconds recorded",
            "Trains",
            "Search, s",
            "Peak over the input",
            "find, s",
            "remove, s",
        ),
    )
    grid = partial(
        simbec.datasets.emg_grid, n_units=size.either(60, 3), grid=size.either((13, 5), (4, 2))
    )
    for kind, make, shortest in (
        ("fetal-ecg", partial(simbec.datasets.abdomen, rate=1000), 60),
        ("motor-units", grid, 30),
    ):
        for seconds in size.either((shortest, 10 * shortest), (6,)):
            data, rate, _ = make(seconds, random_state=seed)
            search = partial(simbec.extract_pulses, data, rate, kind)
            tracemalloc.start()
            result = search()
            peak = tracemalloc.get_traced_memory()[1] / data.nbytes
            tracemalloc.stop()
            times = []
            for job in search, partial(result.find, data), partial(result.remove, data, 0):
                start = time.perf_counter()
                job()
                times.append(f"{time.perf_counter() - start:.2f}")
            print_row(kind, seconds, len(result.labels), times[0], f"{peak:.1f}", *times[1:])

    print_header("Pulses: noise alone", "Noise", "Recordings", "Those with a train")
    generator = np.random.default_rng(seed)
    shapes = [
        ("fetal-ecg", 500, 5000, 2),
        ("fetal-ecg", 500, 5000, 24),
        ("fetal-ecg", 1000, 60_000, 4),
    ]
    shapes += [("motor-units", 2048, 10_000, 8), ("motor-units", 2048, 20_000, 64)]
    shapes = size.either(4 * shapes, shapes[:1])
    for name, noise in NOISES.items():
        results = [
            simbec.extract_pulses(noise(generator, shape, rate), rate, kind)
            for kind, rate, *shape in shapes
        ]
        print_row(name, len(results), sum(bool(each.labels) for each in results))


def _coloured(generator: np.random.Generator, shape: list[int], rate: float) -> np.ndarray:
    slow = signal.lfilter([1], [1, -0.95], generator.normal(size=shape), axis=0)
    hum = 10 * np.sin(2 * np.pi * 49.9 / rate * np.arange(shape[0]))[:, None]
    return (slow + hum) @ generator.normal(size=(shape[1], shape[1]))


def _bursts(generator: np.random.Generator, shape: list[int], rate: float) -> np.ndarray:
    return generator.normal(size=shape) * np.exp(np.sin(7 / rate * np.arange(shape[0])))[:, None]


def _spikes(generator: np.random.Generator, shape: list[int], rate: float) -> np.ndarray:
    return generator.normal(size=shape) * np.where(
        generator.random((shape[0], 1)) < 8 / rate, 20, 1
    )


NOISES = {
    "White": lambda generator, shape, rate: generator.normal(size=shape),
    "Coloured and mixed, with hum": _coloured,
    "Heavy-tailed": lambda generator, shape, rate: generator.standard_t(3, shape),
    "In regular bursts": _bursts,
    "With spikes of random patterns": _spikes,
}

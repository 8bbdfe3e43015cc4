"""A pass and a fit on Dask worker processes, and from them a model of a large cluster."""

from functools import partial

import dask.array
import numpy as np
from distributed import Client, LocalCluster, wait
from threadpoolctl import threadpool_limits

import simbec
from benchmarks import size
from benchmarks.cases import FAMILIES
from benchmarks.timing import print_header, print_row, race, shape_label
from simbec import datasets
from simbec.backends import Tanh, open_recording

N_CHANNELS, N_SAMPLES, BLOCKS = 64, 4_000_000, 8
MODEL_WORKERS, MODEL_SAMPLES = 100, 1_000_000_000


def pass_seconds(data: np.ndarray | dask.array.Array) -> float:
    identity = np.eye(data.shape[1])
    with open_recording(data) as recording:
        samples = recording.whiten(np.zeros(len(identity)), identity, False)
        one_pass = partial(samples.averages, identity, Tanh(0), False)
        return race({"": one_pass}, rounds=3, calls=3)[""].seconds


def fit(data: object) -> tuple[float, simbec.Extraction]:
    return race({"": partial(simbec.extract, data, 8)}, rounds=2)[""]


def run(seed: int) -> None:
    n_channels, n_samples = size.shape(N_CHANNELS, N_SAMPLES)
    blocks = size.either(BLOCKS, 2)
    print_header(
        f"{shape_label(n_channels, n_samples)} in {blocks} blocks, with one thread a worker",
        *("Where", "A pass, ms", "An empty pass, ms", "Top 8, seconds", "Least correlation"),
    )
    data = datasets.mixture(FAMILIES, n_channels, n_samples, random_state=seed).data.astype(
        np.float32
    )
    with threadpool_limits(1):
        alone, (seconds, truth) = pass_seconds(data), fit(data)
    print_row("one process", f"{1000 * alone:.0f}", "", f"{seconds:.1f}", "")
    for n_workers in size.either((1, 2), (1,)):
        settings = {
            "threads_per_worker": 1,
            "host": "127.0.0.1",
            "dashboard_address": "127.0.0.1:0",
        }
        with (
            LocalCluster(n_workers=n_workers, silence_logs=50, **settings) as cluster,
            Client(cluster) as client,
        ):
            parts = client.scatter(np.array_split(data, blocks))
            shape = n_samples // blocks, n_channels
            spread = dask.array.vstack(
                [dask.array.from_delayed(dask.delayed(each), shape, np.float32) for each in parts]
            )
            wait(spread := spread.persist())
            full, empty = pass_seconds(spread), pass_seconds(spread[:: n_samples // 400])
            seconds, result = fit(spread)
        likeness = simbec.metrics.match(result.transform(data), truth.sources).correlation.min()
        print_row(
            f"{n_workers} worker{'s' * (n_workers > 1)}",
            *(f"{1000 * full:.0f}", f"{1000 * empty:.0f}", f"{seconds:.1f}", f"{likeness:.6f}"),
        )

    # The scheduler handles tasks one at a time, so its share grows with the number of blocks.
    work, scheduling = (
        alone * MODEL_SAMPLES / n_samples / MODEL_WORKERS,
        empty / blocks * MODEL_WORKERS,
    )
    print(
        f"\nA model, not a measurement: {MODEL_WORKERS} such workers, each with one block of"
        f" {shape_label(n_channels, MODEL_SAMPLES)} in all, take {work:.1f} s a pass for the work"
        f" and {scheduling:.2f} s for scheduling."
    )

"""A GPU: against fastica-torch, against the host's own cores, and against the floor of a pass."""

import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

import numpy as np

import simbec
from benchmarks import size
from benchmarks.cases import FAMILIES
from benchmarks.peers import judge
from benchmarks.scoreboard import recordings, wide
from benchmarks.timing import Timed, milliseconds, print_header, print_row, race, shape_label
from simbec.backends import Tanh, algebra, open_recording

LONG, WIDE = (1_000_000, 64), (2_000_000, 768)
# The sources are compared with the truth on this many samples.
RATED = 100_000
EEG_RUNS = [f"S001R0{number}" for number in range(3, 9)]
FIRST_FIT = """
import time, simbec, torch
X = torch.tensor(simbec.datasets.mixture(["spikes", "sine"], 64).data, device="{}")
for _ in range(2):
    start = time.perf_counter()
    simbec.extract(X)
    print(time.perf_counter() - start)
"""


class Card:
    """Inputs and timing on one device."""

    def __init__(self, device: str, seed: int) -> None:
        self.torch, self.device, self.seed = __import__("torch"), device, seed

    def timed(self, *tools: Callable[[], Any], calls: int = 1) -> list[Timed]:
        """An idle card is slow to wake, so a short job needs several `calls` in a row."""

        def finished(tool: Callable[[], Any]) -> Any:
            result = tool()
            getattr(self.torch, self.device).synchronize()
            return result

        runs = {str(number): partial(finished, tool) for number, tool in enumerate(tools)}
        return [*race(runs, rounds=2, calls=calls, budget=4).values()]

    def mixture(self, shape: tuple[int, int], count: int) -> tuple[Any, Any]:
        """`count` sources in Gaussian noise. Each is a shuffle of one draw from its family."""
        torch, (n_samples, n_channels) = self.torch, size.either(shape, (size.TOY_SAMPLES, 24))
        drawn = simbec.datasets.mixture(FAMILIES, n_samples=n_samples, random_state=self.seed)
        families = torch.tensor(drawn.sources.T, dtype=torch.float32, device=self.device)
        torch.manual_seed(self.seed)
        hidden = torch.randn((n_channels, n_samples), device=self.device)
        for number, row in enumerate(hidden[:count]):
            row[:] = families[number % len(families), torch.randperm(n_samples, device=self.device)]
        mixing = torch.linalg.qr(torch.randn((n_channels,) * 2, device=self.device)).Q
        return hidden.T @ mixing, hidden[:count].T.clone()

    def real_inputs(self) -> Iterator[tuple[str, Any]]:
        """Those that can be had here."""
        loaders = {
            "EEG": lambda: np.vstack([recordings.scalp(run).cropped().data for run in EEG_RUNS])
        }
        for model in wide.TENSORS:
            load = size.either(wide.embedding, wide.stand_in)
            loaders[model.partition("/")[2]] = partial(load, model)
        for name, load in loaders.items():
            with suppress(recordings.AbsentError):
                yield name, self.torch.tensor(np.float32(load()), device=self.device)


def label(name: str, X: Any) -> str:
    return f"{name}, {shape_label(*X.shape[::-1])}"


def against_fastica(card: Card) -> None:
    from fastica_torch import FastICA

    def peer(X: Any, precision: str) -> tuple[Any, int]:
        matmul, model = (
            card.torch.backends.cuda.matmul,
            FastICA(whiten_solver="eigh", random_state=0),
        )
        before, matmul.fp32_precision = matmul.fp32_precision, precision
        sources = model.fit_transform(X)
        matmul.fp32_precision = before
        return sources, model.n_iter_

    def cell(seconds: float, sources: Any) -> str:
        gradient, contrast = judge(sources, card.torch)
        return f"{seconds:.3f} s, {contrast:.3f}, {gradient:.0e}"

    def row(name: str, X: Any) -> None:
        fit = partial(simbec.extract, X, "all", contrast="logcosh", refine=False)
        seconds, sources = card.timed(lambda: fit().sources, calls=3)[0]
        cells, ratios = [cell(seconds, sources)], []
        for precision in "ieee", "tf32":
            time, (sources, steps) = card.timed(partial(peer, X, precision), calls=3)[0]
            cells.append(f"{cell(time, sources)}, {steps} steps")
            ratios.append(time / seconds)
        print_row(label(name, X), *cells, f"{min(ratios):.1f}")

    tools = "simbec", "fastica-torch", "fastica-torch, TF32"
    print_header("All the sources by log cosh", "Input", *tools, "Times as fast")
    for name, X in card.real_inputs():
        row(name, X)
    for shape in LONG, (10 * LONG[0], LONG[1]):
        row("generated", card.mixture(shape, shape[1])[0])


def default_fits(card: Card) -> None:
    def row(name: str, X: Any, count: Any, on_host: bool, truth: Any = None) -> None:
        array = X.cpu().numpy()
        fits = [
            partial(simbec.extract, X, count),
            partial(simbec.extract, array, count, device=card.device),
            *[partial(simbec.extract, array, count)] * on_host,
        ]
        times = card.timed(*fits, calls=1 if X.numel() > 10**8 else 2)
        cells = [f"{time:.2f} s, {fit.index.sum():.2f}" for time, fit in times]
        if truth is not None:
            ratios = simbec.metrics.interference_ratio(
                truth[:RATED], times[0].result.sources[:RATED]
            )
            cells[0] += f", worst {-10 * np.log10(ratios.max()):.1f} dB"
        print_row(label(name, X), count, *cells, *[""] * (not on_host))

    places = "A tensor", 'An array, `device="cuda"`', "An array, on the host"
    print_header("Default settings", "Input", "Sources", *places)
    for name, X in card.real_inputs():
        if name != "EEG":
            row(name, X, 16, True)
        # The host would take minutes over a whole embedding.
        row(name, X, "all", name == "EEG")
    for shape in LONG, WIDE:
        X, sources = card.mixture(shape, 16)
        row("generated", X, 16, True, sources)
    X, sources = card.mixture(WIDE, WIDE[1])
    row("generated", X, "all", False, sources)


def passes(card: Card) -> None:
    print_header("One pass, in ms", "Input", "Outputs", "simbec", "One read", "Its two products")
    for shape in LONG, WIDE:
        X = card.mixture(shape, 0)[0]
        for count in 16, X.shape[1]:
            filters = np.linalg.qr(np.random.default_rng(0).normal(size=(X.shape[1], count))).Q
            W = X.new_tensor(filters)
            with open_recording(X) as recording:
                samples = recording.whiten(np.zeros(len(W)), np.eye(len(W)), False)
                one_pass = partial(samples.averages, algebra.placed(filters.T), Tanh(0.6), False)
                times = card.timed(one_pass, X.sum, lambda X=X, W=W: (X @ W).T @ X, calls=10)
            print_row(label("generated", X), count, *(milliseconds(each.seconds) for each in times))


def first_fits(card: Card) -> None:
    print_header("A small fit in a new process, in seconds", "Triton's cache", "First", "Second")
    with tempfile.TemporaryDirectory() as folder:
        words = [sys.executable, "-c", FIRST_FIT.format(card.device)]
        for cache in size.either(("empty", "filled"), ("empty",)):
            text = subprocess.check_output(words, env=os.environ | {"TRITON_CACHE_DIR": folder})
            print_row(cache, *(f"{float(seconds):.2f}" for seconds in text.split()))


def run(seed: int) -> None:
    torch = find_spec("torch") and __import__("torch")
    has_gpu = bool(torch and torch.cuda.is_available())
    # At the toy size the same code runs on the CPU, to show that it works.
    if not (has_gpu or (torch and size.is_toy())):
        print("\nSkipped the GPU, since PyTorch is missing or sees none.")
        return
    name = torch.cuda.get_device_name() if has_gpu else "a rehearsal on the CPU"
    print(
        f"\nOn {name}, with torch {torch.__version__} and fastica-torch {version('fastica-torch')}"
    )
    with warnings.catch_warnings(action="ignore"):
        for table in against_fastica, default_fits, passes, first_fits:
            table(Card("cuda" if has_gpu else "cpu", seed))

"""A GPU with the data already on it: against fastica-torch, and against the floor of a pass."""

import warnings
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

import simbec
from benchmarks import size
from benchmarks.cases import FAMILIES
from benchmarks.peers import judge
from benchmarks.timing import print_header, print_row, race, shape_label
from simbec import datasets
from simbec.backends import Tanh, open_recording

SHAPES = (1_000_000, 64), (2_000_000, 768)


def run(seed: int) -> None:
    # At the toy size the same code runs on the CPU, to show that it works.
    rehearsal = size.is_toy()
    torch = find_spec("torch") and __import__("torch")
    if not (torch and (rehearsal or torch.cuda.is_available())):
        print("\nSkipped the GPU, since PyTorch is missing or sees none.")
        return
    from fastica_torch import FastICA

    device = "cpu" if rehearsal else "cuda"

    def timed(**tools: Callable[[], Any]) -> list[Any]:
        def finished(tool: Callable[[], Any]) -> Any:
            result = tool()
            getattr(torch, device).synchronize()
            return result

        with warnings.catch_warnings(action="ignore"):
            return [
                *race(
                    {name: partial(finished, tool) for name, tool in tools.items()},
                    rounds=4,
                    budget=60,
                ).values()
            ]

    def mixed(shape: tuple[int, int], count: int) -> tuple[Any, np.ndarray]:
        families = [FAMILIES[number % len(FAMILIES)] for number in range(8)]
        draws = (
            datasets.mixture(families, n_samples=shape[0], random_state=[seed, n])
            for n in range(count // 8)
        )
        sources = np.hstack([each.sources.astype(np.float32) for each in draws])
        torch.manual_seed(seed)
        hidden = torch.randn(shape, device=device)
        hidden[:, :count] = torch.from_numpy(sources)
        return hidden @ torch.linalg.qr(torch.randn(shape[1], shape[1], device=device)).Q, sources

    name = "a rehearsal on the CPU" if rehearsal else torch.cuda.get_device_name()
    print_header(f"On {name}", "Shape", "Job", "simbec, seconds", "Against", "Seconds", "Quality")
    for shape in size.either(SHAPES, [(size.TOY_SAMPLES, 32)]):
        label, (X, _) = shape_label(*shape[::-1]), mixed(shape, shape[1])
        ours, peer = timed(
            ours=lambda X=X: simbec.extract(X, "all", contrast="logcosh", refine=False).sources,
            peer=lambda X=X: FastICA(whiten_solver="eigh", random_state=0).fit_transform(X),
        )
        gradients = ", ".join(
            f"{judge(each.result.cpu().numpy()).gradient:.0e}" for each in (ours, peer)
        )
        print_row(
            label,
            "all, log cosh",
            f"{ours.seconds:.3f}",
            "fastica-torch",
            f"{peer.seconds:.3f}",
            f"gradients {gradients}",
        )

        for count in 16, shape[1]:
            filters, W = (
                np.eye(shape[1])[:count],
                torch.eye(shape[1], device=device)[:, :count].contiguous(),
            )
            with open_recording(X) as recording:
                samples = recording.whiten(np.zeros(shape[1]), np.eye(shape[1]), False)
                ours, *floors = timed(
                    ours=partial(samples.averages, filters, Tanh(0.6), False),
                    products=lambda X=X, W=W: (X @ W).T @ X,
                    read=X.sum,
                )
            floor = max(each.seconds for each in floors)
            print_row(
                label,
                f"a pass with {count}",
                f"{ours.seconds:.4f}",
                "its floor",
                f"{floor:.4f}",
                "",
            )

        X, sources = mixed(shape, 16)
        (top,) = timed(ours=partial(simbec.extract, X, 16))
        worst = simbec.metrics.interference_ratio(sources, top.result.sources.cpu().numpy()).max()
        print_row(
            label,
            "top 16, defaults",
            f"{top.seconds:.3f}",
            "",
            "",
            f"worst {-10 * np.log10(worst):.1f} dB",
        )

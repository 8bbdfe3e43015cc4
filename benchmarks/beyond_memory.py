"""The top sources of an 8 GB file, through the function and the command."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

import simbec
from benchmarks import size
from benchmarks.cases import FAMILIES
from benchmarks.timing import print_header, print_row, shape_label
from simbec import datasets

SHAPES = (2_604_000, 768), (31_250_000, 64)
BLOCK_VALUES = 50_000_000
COUNTING = """
import sys, numpy, simbec
from simbec.backends.cpu.recording import CpuRecording
from simbec.backends.parts.recording import StreamedRecording

data, rows = numpy.load(sys.argv[1], mmap_mode="r"), []
opened, peek = CpuRecording.__init__, StreamedRecording.peek

def counted_open(self, block, *others):
    if numpy.may_share_memory(block, data) and len(others) == 1:
        rows.append(len(block))
    opened(self, block, *others)

CpuRecording.__init__ = counted_open
StreamedRecording.peek = lambda self, some: rows.append(len(some)) or peek(self, some)
simbec.extract(data, 8, out=sys.argv[2])
print(sum(rows) / len(data))
"""


def write_mixture(path: Path, shape: tuple[int, int], seed: int) -> np.ndarray:
    """Eight sources among Gaussian noise. It gives their true filters."""
    generator = np.random.default_rng(seed)
    mixing = generator.standard_normal((shape[1],) * 2, np.float32)
    data = np.lib.format.open_memmap(path, "w+", np.float32, shape)
    for start in range(0, shape[0], rows := BLOCK_VALUES // shape[1]):
        hidden = generator.standard_normal(data[start : start + rows].shape, np.float32)
        hidden[:, :8] = datasets.mixture(
            FAMILIES, n_samples=len(hidden), random_state=generator
        ).sources
        data[start : start + rows] = hidden @ mixing
    data.flush()
    return np.linalg.inv(mixing.astype(float))[:, :8]


def watched(*words: object) -> tuple[float, float, str]:
    """Seconds, the peak of private memory in GB, and what it printed."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, *map(str, words)], stdout=subprocess.PIPE, text=True)
    while process.poll() is None:
        memory = process.memory_info()
        peak = max(peak, memory.rss - memory.shared)
        time.sleep(0.01)
    if process.returncode:
        raise SystemExit(process.returncode)
    return time.perf_counter() - start, peak / 1e9, process.communicate()[0]


def run(seed: int) -> None:
    print_header(
        "The top 8 of an 8 GB float32 file",
        *("Shape", "Through", "Seconds", "Private memory, GB", "Full reads", "Worst source, dB"),
    )
    for shape in size.either(SHAPES, [(size.TOY_SAMPLES, 16)]):
        with tempfile.TemporaryDirectory() as name:
            path, folder = Path(name) / "data.npy", Path(name)
            filters = write_mixture(path, shape, seed)
            truth = np.load(path, mmap_mode="r")[:200_000] @ filters
            for through, words, sources in (
                ("`extract`", ["-c", COUNTING, path, folder / "out.npy"], "out.npy"),
                (
                    "the command",
                    ["-m", "simbec", "extract", path, "-n", 8, "-o", folder, "--json"],
                    "sources.npy",
                ),
            ):
                seconds, peak, printed = watched(*words)
                found = np.load(folder / sources, mmap_mode="r")[:200_000]
                worst = -10 * np.log10(simbec.metrics.interference_ratio(truth, found).max())
                reads = f"{count:.1f}" if isinstance(count := json.loads(printed), float) else ""
                label = shape_label(*shape[::-1])
                print_row(label, through, f"{seconds:.0f}", f"{peak:.2f}", reads, f"{worst:.1f}")

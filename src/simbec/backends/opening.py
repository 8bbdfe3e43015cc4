"""Choosing the back end for an array."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np

from simbec.backends.base import BYTES_PER_VALUE, RawSamples, WhitenedSamples
from simbec.backends.kinds import is_on_disk
from simbec.basics.arrays import Array, Matrix, to_numpy
from simbec.basics.extras import comes_from, require

USUAL_MEMORY_FOR_FILES = 6e8
# Torch's own operations are several times slower there than the compiled kernels.
NUMBA_DEVICES = ("cpu",)


class Placement(NamedTuple):
    """Where the user wants the work done. These are parameters of `extract`."""

    device: Any = None
    max_memory: float | None = None
    out: Any = None
    """Makes the array that outputs are written to, from their shape and type."""

    def device_for(self, data: Matrix) -> Any:
        """The device that was asked for, or else a tensor's own."""
        return data.device if self.device is None and comes_from("torch", data) else self.device


@contextmanager
def open_recording(data: Matrix, placement: Placement | None = None) -> Iterator[RawSamples]:
    """Put an array behind its back end for the length of one job.

    Each back end is loaded only here, since each takes longer to load than all the rest.
    """
    placement = placement or Placement()
    with ExitStack() as stack:
        if comes_from("dask", data):
            yield _on_cluster(stack, data, placement)
        elif placement.device is not None or comes_from("torch", data):
            yield _with_torch(stack, data, placement)
        else:
            yield _on_cpu(stack, data, placement)


@contextmanager
def open_standardised(outputs: Array) -> Iterator[WhitenedSamples]:
    """Open columns as whitened samples, with each only brought to zero mean and unit variance."""
    with open_recording(outputs) as recording:
        mean, covariance = recording.scatter()
        yield recording.whiten(mean, covariance.diagonal() ** -0.5, True)


def for_each_channel(task: Callable[[int], object], n_channels: int, n_samples: int) -> None:
    """Share out work on whole channels that costs about as much as moving them."""
    from simbec.backends.cpu.threads import MOVE_WORK, team

    with team() as threads:
        numbers = range(n_channels)
        threads.run(lambda some: [*map(task, numbers[some])], n_channels, 1 + n_samples * MOVE_WORK)


def is_on_gpu(data: Any) -> bool:
    return comes_from("torch", data) and data.device.type not in NUMBA_DEVICES


def memory_budget(data: Matrix, max_memory: float | None) -> float:
    """The bytes that a working copy of the data may take."""
    return max_memory or (USUAL_MEMORY_FOR_FILES if is_on_disk(data) else math.inf)


def _on_cpu(stack: ExitStack, data: Matrix, placement: Placement) -> RawSamples:
    from simbec.backends.cpu.recording import CpuRecording
    from simbec.backends.cpu.threads import team

    threads = stack.enter_context(team())
    budget = memory_budget(data, placement.max_memory)
    return _whole_or_streamed(
        data, lambda block: CpuRecording(to_numpy(block), threads), budget, placement
    )


def _with_torch(stack: ExitStack, data: Matrix, placement: Placement) -> RawSamples:
    is_tensor = comes_from("torch", data)
    device = placement.device_for(data)
    if str(device) in NUMBA_DEVICES and not is_tensor:
        return _on_cpu(stack, data, placement)
    require("torch", f"device={device!r}")
    from simbec.backends.cpu.threads import team
    from simbec.backends.torch import devices
    from simbec.backends.torch.recording import GivingBack, TorchRecording
    from simbec.backends.torch.transfers import moved

    device = devices.checked_device(device)
    recording: RawSamples
    if device.type in NUMBA_DEVICES:
        recording = _on_cpu(stack, to_numpy(data), placement)
    else:
        stack.enter_context(devices.working_on(device))
        # Only small matrices are left to the host. On those, the threads of NumPy's BLAS and of
        # SciPy's would spend their time waiting for each other.
        stack.enter_context(team())
        budget = min(placement.max_memory or math.inf, devices.room_for(data, device))
        recording = _whole_or_streamed(
            data, lambda block: TorchRecording(moved(block, device)), budget, placement
        )
    return recording if placement.out else GivingBack(recording, data)


def _whole_or_streamed(
    data: Matrix, opener: Any, budget: float, placement: Placement
) -> RawSamples:
    fits = BYTES_PER_VALUE * math.prod(data.shape) <= budget
    if fits and not placement.out:
        recording: RawSamples = opener(data if isinstance(data, np.ndarray) else data[:])
        return recording
    from simbec.backends.parts.recording import StreamedRecording

    return StreamedRecording.of(data, opener, None if fits else budget, placement.out)


def _on_cluster(stack: ExitStack, data: Matrix, placement: Placement) -> RawSamples:
    if given := [name for name, value in placement._asdict().items() if value is not None]:
        raise ValueError(
            f"A Dask array runs on its scheduler and gives lazy results, so it takes no {given[0]}."
        )
    from simbec.backends.cpu.threads import team
    from simbec.backends.parts.cluster import DaskRecording

    # BLAS's idle threads would spin on cores that local workers need.
    stack.enter_context(team())
    return DaskRecording.of(data)

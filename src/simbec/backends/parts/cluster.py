"""A Dask array, worked on where its blocks are."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any

import dask
import numpy as np

from simbec.backends.base import Footprint, RawSamples, output_type
from simbec.backends.cpu.recording import CpuRecording
from simbec.backends.cpu.samples import CpuSamples
from simbec.backends.cpu.threads import ALONE, team
from simbec.backends.parts.recording import PartedRecording
from simbec.backends.parts.samples import Calls, Pool, pooled
from simbec.basics.arrays import Array, Matrix, with_gaps

# A task costs the scheduler about as long as a pass over this many values takes.
SMALL_VALUES = 2_000_000
FEW_PARTS = 8
POOLED_AT_ONCE = 16


@dataclass(frozen=True)
class Tasks:
    """`Parts` that are Dask tasks."""

    items: list[Any]
    """A `dask.delayed` for each part."""
    sizes: Array
    width: int

    def map(self, calls: Calls) -> list[Any]:
        return list(dask.compute(*self._called(calls), optimize_graph=False))

    def reduce(self, calls: Calls, weights: Array, pool: Pool) -> Any:
        """Pool most results on the workers, so that the client's work does not grow with them."""
        results: list[Any] = list(zip(weights.tolist(), self._called(calls), strict=True))
        while len(results) > POOLED_AT_ONCE:
            groups = (
                results[n : n + POOLED_AT_ONCE] for n in range(0, len(results), POOLED_AT_ONCE)
            )
            results = [dask.delayed(pooled)(pool, *group) for group in groups]
        return pooled(pool, *dask.compute(*results, optimize_graph=False))[1]

    def derive(self, calls: Calls, sizes: Array, *, keep: bool) -> "Tasks":
        items = self._called(calls)
        # The search makes hundreds of passes over its smallest subsamples.
        if (
            keep
            and len(items) > 1
            and sizes.sum() < min(self.sizes.sum(), SMALL_VALUES / self.width)
        ):
            items, sizes = [dask.delayed(_joined)(*items)], sizes.sum(keepdims=True)
        # A scheduler remembers how it made what it keeps, and makes it again if a worker dies.
        return Tasks(
            list(dask.persist(*items, optimize_graph=False)) if keep else items, sizes, self.width
        )

    def _called(self, calls: Calls) -> list[Any]:
        # A call that all the parts share is sent once.
        shared = {id(call): call for call in calls.values()}
        sent = {key: dask.delayed(_Sealed(call), traverse=False) for key, call in shared.items()}
        return [dask.delayed(_run)(sent[id(call)], self.items[n]) for n, call in calls.items()]


@dataclass(frozen=True)
class DaskRecording(PartedRecording):
    @classmethod
    def of(cls, data: Matrix) -> "DaskRecording":
        n_samples, n_channels = data.shape
        if len(data.chunks[1]) > 1:
            long = max(data.chunks[0]) * n_channels > 16 * SMALL_VALUES
            data = data.rechunk({0: "auto", 1: -1} if long else {1: -1})
        rows = min(SMALL_VALUES // n_channels, -(-n_samples // FEW_PARTS))
        joined = data.rechunk({0: rows}) if data.numblocks[0] > 2 * n_samples / rows else data
        pairs = zip(joined.to_delayed().ravel(), joined.chunks[0], strict=True)
        blocks, sizes = zip(*((block, size) for block, size in pairs if size), strict=True)
        items = [dask.delayed(_opened)(block) for block in blocks]
        return cls(data, Tasks(items, np.array(sizes), n_channels), np.empty(0, int))

    @property
    def footprint(self) -> Footprint:
        """What a fit holds locally. Only a fit asks, so an unusable cluster is refused here."""
        return Footprint(0 if _has_cluster(self.data) else self.n_samples, 0)

    def _assemble(self, call: Callable[[int, RawSamples], Matrix], width: int) -> Matrix:
        dtype = output_type(self.dtype)
        if len(self.dropped):
            return np.vstack([*self._each_part(call)])
        return self.data.map_blocks(
            partial(_applied, _Sealed(call), width),
            chunks=(self.data.chunks[0], (width,)),
            meta=np.empty((0, 0), dtype),
        )


@dataclass(frozen=True)
class _Sealed:
    """A wrapper that stops Dask from taking a callable for a task and running it."""

    call: Callable[..., Any]


def _has_cluster(data: Matrix) -> bool:
    try:
        scheduler = dask.base.get_scheduler(collections=[data])
    except (RuntimeError, ValueError) as error:
        raise ValueError(
            f"Dask has no scheduler to run on ({error}). Start or join a cluster first:"
            " distributed.Client(), or distributed.Client(address)."
        ) from error
    client = getattr(scheduler, "__self__", None)
    if not hasattr(client, "nthreads"):
        return False
    if not (client.status == "running" and client.nthreads()):  # type: ignore[union-attr]
        raise ValueError(
            "The Dask cluster has no worker, so the fit would wait for ever. Start some, and call"
            " client.wait_for_workers(1)."
        )
    return True


def _opened(block: Array) -> CpuRecording:
    return CpuRecording(with_gaps(block), ALONE)


def _run(sealed: _Sealed, part: Any) -> Any:
    # The worker's own threads share out the parts, so BLAS must not start more.
    with team():
        return sealed.call(part)


def _applied(sealed: _Sealed, width: int, block: Array, block_info: Any = None) -> Array:
    if not len(block):
        return np.empty((0, width), output_type(block.dtype))
    first_row = block_info[0]["array-location"][0][0]
    return _run(_Sealed(partial(sealed.call, first_row)), _opened(block))


def _joined(*parts: CpuSamples) -> CpuSamples:
    z, norms = (np.concatenate([*map(attrgetter(name), parts)]) for name in ("z", "squared_norms"))
    return CpuSamples(z, norms, ALONE)

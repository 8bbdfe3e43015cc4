"""The toy size, at which the tests run every benchmark. Its figures mean nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

Value = TypeVar("Value")
TOY_CHANNELS, TOY_SAMPLES = 8, 2000
_is_toy = False


@contextmanager
def toy(wanted: bool) -> Iterator[None]:
    global _is_toy
    before, _is_toy = _is_toy, wanted
    try:
        yield
    finally:
        _is_toy = before


def is_toy() -> bool:
    return _is_toy


def either(full: Value, toy: Value) -> Value:
    return toy if _is_toy else full


def channels(count: int) -> int:
    return either(count, min(count, TOY_CHANNELS))


def samples(count: int) -> int:
    return either(count, min(count, TOY_SAMPLES))


def shape(n_channels: int, n_samples: int) -> tuple[int, int]:
    return channels(n_channels), samples(n_samples)


def shapes(*every: tuple[int, int]) -> list[tuple[int, int]]:
    """Those that come to the same toy shape run once."""
    return list(dict.fromkeys(shape(*each) for each in every))


def repeats(count: int) -> int:
    return either(count, 1)

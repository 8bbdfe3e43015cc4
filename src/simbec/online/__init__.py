"""Following the sources of a stream."""

from simbec.online.stream import Online

__all__ = ["Online"]

"""Extraction from blocks of samples that arrive one at a time."""

from simbec.online.stream import Online

__all__ = ["Online"]

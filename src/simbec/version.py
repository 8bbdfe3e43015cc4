"""The release, which the build reads and each model records."""

__version__ = "0.4.0"

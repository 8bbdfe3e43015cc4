"""What every other layer uses: array types, optional libraries, segments and plain text."""

__version__ = "0.6.0"
